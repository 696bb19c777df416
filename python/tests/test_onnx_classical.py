"""Models of scikit-learn, as skl2onnx writes them, against scikit-learn itself."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_agrees, build, compile_model
from skl2onnx import to_onnx
from sklearn import (
    datasets,
    ensemble,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline
from support import command

import dlc

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore")]

RAW, CLASSES = datasets.load_wine(return_X_y=True)
X = preprocessing.scale(RAW).astype(np.float32)
TRAIN, TEST = X[::2], X[1::2]
KERNELS = ["linear", "poly", "rbf", "sigmoid"]


def compile_fitted(estimator, targets, samples=TRAIN, **options):
    estimator.fit(samples, targets[::2])
    return compile_model(to_onnx(estimator, samples[:1], **options))


@pytest.mark.parametrize("labels", [[3, 7, -1], [5, 2, 2]], ids=["three", "two"])
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(),
        tree.DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(15, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=10, random_state=0),
        naive_bayes.GaussianNB(),
        neighbors.KNeighborsClassifier(),
        neural_network.MLPClassifier([8], max_iter=20, random_state=0),
        *(svm.SVC(kernel=kind, coef0=0.3, probability=True, random_state=0) for kind in KERNELS),
    ],
    ids=repr,
)
def test_classifier(estimator, labels):
    model = compile_fitted(estimator, np.array(labels)[CLASSES])
    predicted, probabilities = model.run({"X": TEST}).values()
    np.testing.assert_array_equal(predicted, estimator.predict(TEST))
    np.testing.assert_allclose(probabilities, estimator.predict_proba(TEST), atol=2e-5)
    assert model.outputs[1].labels == tuple(map(str, estimator.classes_))
    assert [len(array) for array in model.run({"X": TEST[:0]}).values()] == [0, 0]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator", [svm.LinearSVC(), *(svm.SVC(kernel=kind) for kind in KERNELS)], ids=repr
)
def test_classifier_without_probabilities(estimator, classes):
    estimator.fit(TRAIN, CLASSES[::2] % classes)
    options = {"zipmap": False} if isinstance(estimator, svm.SVC) else None
    model = assert_agrees(to_onnx(estimator, TRAIN[:1], options=options), {"X": TEST})
    np.testing.assert_array_equal(model.run({"X": TEST})["label"], estimator.predict(TEST))


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.Ridge(),
        ensemble.ExtraTreesRegressor(9, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=10, random_state=0),
        *(svm.SVR(kernel=kind) for kind in KERNELS),
        svm.OneClassSVM(),
    ],
    ids=repr,
)
def test_regressor(estimator):
    predicted, *_ = compile_fitted(estimator, RAW[:, 0]).run({"X": TEST}).values()
    np.testing.assert_allclose(predicted.ravel(), estimator.predict(TEST), 1e-4, 1e-4)


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.StandardScaler(),
        preprocessing.MinMaxScaler(),
        preprocessing.RobustScaler(),
        preprocessing.Binarizer(threshold=2.5),
        preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
        *(preprocessing.Normalizer(norm) for norm in ("l1", "l2", "max")),
    ],
    ids=repr,
)
def test_preprocessing_after_imputing(step):
    samples = RAW.astype(np.float32)
    samples[::5, ::3] = np.nan
    pipeline = make_pipeline(impute.SimpleImputer(), step)
    (result,) = compile_fitted(pipeline, CLASSES, samples[::2]).run({"X": samples[1::2]}).values()
    np.testing.assert_allclose(result, pipeline.transform(samples[1::2]), 1e-4, 1e-5)


def test_named_classes_are_numbers_with_labels():
    names = np.array(["Barolo", "Grignolino */ é", "Barbera"])
    estimator = linear_model.LogisticRegression()
    model = compile_fitted(estimator, names[CLASSES])
    predicted, _ = model.run({"X": TEST}).values()
    assert model.outputs[0].labels == model.outputs[1].labels == tuple(sorted(names))
    assert [model.outputs[0].labels[i] for i in predicted] == list(estimator.predict(TEST))
    assert "for the classes Barbera, Barolo" in command("info", "model.onnx")


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
@pytest.mark.parametrize("threshold", [1.0, -np.inf, np.inf])
@pytest.mark.parametrize("missing", [0, 1])
def test_tree_tests_at_their_thresholds(mode, threshold, missing):
    model = build("float[n, 1] x", "", ["y"])
    model.graph.node.append(
        onnx.helper.make_node(
            "TreeEnsembleRegressor",
            ["x"],
            ["y"],
            domain="ai.onnx.ml",
            n_targets=1,
            nodes_treeids=[0, 0, 0],
            nodes_nodeids=[0, 1, 2],
            nodes_featureids=[0, 0, 0],
            nodes_modes=[f"BRANCH_{mode}", "LEAF", "LEAF"],
            nodes_values=[threshold, 0.0, 0.0],
            nodes_truenodeids=[1, 0, 0],
            nodes_falsenodeids=[2, 0, 0],
            nodes_missing_value_tracks_true=[missing, 0, 0],
            target_treeids=[0, 0],
            target_nodeids=[1, 2],
            target_ids=[0, 0],
            target_weights=[1.0, 2.0],
        )
    )
    x = np.float32([1 - 2**-24, 1, 1 + 2**-23, -np.inf, np.inf, 3e38, np.nan])
    assert_agrees(model, {"x": x[:, None]})


def test_encoders():
    nodes = """
        a = ai.onnx.ml.LabelEncoder<keys_int64s=[4, -1], values_floats=[0.5, 2.0], default_float=9.0>(x)
        b = ai.onnx.ml.OneHotEncoder<cats_int64s=[4, 7, -1]>(x)
        c = ai.onnx.ml.FeatureVectorizer<inputdimensions=[1, 3]>(x, x)"""  # noqa: E501
    assert_agrees(build("int64[n, 2] x", nodes, list("abc")), {"x": [[4, 0], [7, -1]]})


@pytest.mark.parametrize("names", [["low", "high", "mid"], [7, 3, 5]])
def test_a_session_gives_names_and_maps(names):
    estimator = linear_model.LogisticRegression().fit(TRAIN, np.array(names)[CLASSES[::2]])
    model = to_onnx(estimator, TRAIN[:1]).SerializeToString()
    labels, maps = dlc.InferenceSession(model).run(None, {"X": TEST})
    assert labels.tolist() == estimator.predict(TEST).tolist()
    expected = dict(zip(estimator.classes_.tolist(), estimator.predict_proba(TEST)[0], strict=True))
    assert (len(maps), maps[0]) == (len(TEST), pytest.approx(expected, abs=1e-5))
