"""Small models from skl2onnx."""

import warnings
from typing import Any

import numpy as np
import onnx
import pandas as pd
from saving import exporting, normal
from skl2onnx import to_onnx
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.utils import all_estimators

NAMES = """
    AdaBoostClassifier AdaBoostRegressor ARDRegression BaggingClassifier BaggingRegressor
    BayesianGaussianMixture BernoulliNB Binarizer CalibratedClassifierCV CategoricalNB ComplementNB
    DecisionTreeClassifier ExtraTreesRegressor GaussianMixture GaussianNB GaussianProcessRegressor
    GaussianRandomProjection GradientBoostingClassifier IsolationForest
    KBinsDiscretizer KernelPCA KMeans KNeighborsClassifier KNeighborsRegressor KNNImputer
    LinearDiscriminantAnalysis LinearSVC LocalOutlierFactor LogisticRegression MLPClassifier
    MultinomialNB Normalizer NuSVR OneClassSVM PCA PLSRegression PoissonRegressor PolynomialFeatures
    PowerTransformer QuadraticDiscriminantAnalysis QuantileTransformer RadiusNeighborsRegressor
    RandomForestClassifier RidgeClassifier RobustScaler SGDClassifier
    SimpleImputer SVC TruncatedSVD
"""
X = abs(normal(120, 5))
Y = X @ abs(normal(5))
CLASSES = np.array(["low", "middle", "high"])[np.digitize(Y, np.quantile(Y, [0.3, 0.6]))]


def export_estimators() -> None:
    estimators = dict(all_estimators())
    for name in NAMES.split():
        with exporting(f"sklearn-{name}", [[abs(normal(rows, 5))] for rows in (9, 1)]) as path:
            estimator = estimators[name]()
            wanted = {
                "random_state": 0,
                "n_components": 2,
                "novelty": True,
                "radius": 3,
                "encode": "onehot-dense",
            }
            estimator.set_params(**{k: v for k, v in wanted.items() if k in estimator.get_params()})
            estimator.fit(X, CLASSES if is_classifier(estimator) else Y)
            onnx.save(to_onnx(estimator, X[:1], target_opset={"": 21, "ai.onnx.ml": 3}), path)


def export_pipelines() -> None:
    words = np.random.default_rng(0).choice(["oak", "ash", "elm", "yew"], (2, len(X)))
    table = pd.DataFrame({"a": words[0], "b": words[1], "c": X[:, 0]}).astype(
        {"a": object, "b": object}
    )
    sample = [table[[name]].to_numpy()[:9] for name in table]
    encoders: dict[str, Any] = {
        "one_hot": OneHotEncoder(handle_unknown="ignore"),
        "drop_first": OneHotEncoder(drop="first"),
        "ordinal": OrdinalEncoder(),
        "target": TargetEncoder(target_type="continuous"),
    }
    for name, encoder in encoders.items():
        with exporting(f"sklearn-{name}", [sample, [column[:1] for column in sample]]) as path:
            columns = make_column_transformer((encoder, ["a", "b"]), (StandardScaler(), ["c"]))
            last, target = (Ridge(), Y) if name == "target" else (LogisticRegression(), CLASSES)
            onnx.save(to_onnx(make_pipeline(columns, last).fit(table, target), table[:1]), path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    export_estimators()
    export_pipelines()
