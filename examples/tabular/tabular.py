"""Linear regression, and a classifier with dropout, early stopping and k-fold validation."""

import numpy as np
from sklearn import datasets, linear_model, metrics, model_selection, neural_network
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dlc
from common import HERE, Library, Stopwatch, picture, require, show

x, x_test, y, y_test = model_selection.train_test_split(
    *datasets.load_diabetes(return_X_y=True), random_state=0
)
regression, ours, theirs = Library("regression.dl"), Stopwatch(), Stopwatch()
with ours:
    predicted = regression.predict(x_test, regression.fit(x, y))
with theirs:
    expected = linear_model.LinearRegression().fit(x, y).predict(x_test)
show("regression: dlc", f"R² {metrics.r2_score(y_test, predicted):.4f}", ours)
show("regression: scikit-learn", f"R² {metrics.r2_score(y_test, expected):.4f}", theirs)
require(np.allclose(predicted, expected), "the predictions of scikit-learn")

x, y = datasets.load_breast_cancer(return_X_y=True)
folds = list(model_selection.StratifiedKFold(5, shuffle=True, random_state=0).split(x, y))
trainers = [dlc.Trainer(HERE / "classifier.dl") for _ in folds]
chances, rival, ours, theirs = np.zeros(len(y)), np.zeros(len(y)), Stopwatch(), Stopwatch()
with ours:
    for trainer, (train, test) in zip(trainers, folds, strict=True):
        trainer.fit(x[train], y[train], progress=False)
        chances[test] = trainer.predict(x[test].astype(np.float32))["chances"][:, 1]
with theirs:
    for train, test in folds:
        network = neural_network.MLPClassifier(64, max_iter=1000, random_state=0)
        fitted = make_pipeline(StandardScaler(), network).fit(x[train], y[train])
        rival[test] = fitted.predict_proba(x[test])[:, 1]
for name, scores, watch in ("dlc", chances, ours), ("scikit-learn", rival, theirs):
    area = metrics.roc_auc_score(y, scores)
    show(f"classifier: {name}", f"{np.mean((scores > 0.5) == y):.1%} right, AUC {area:.3f}", watch)

with picture(2) as (left, right):
    for name, scores in ("dlc", chances), ("scikit-learn", rival):
        metrics.RocCurveDisplay.from_predictions(y, scores, name=name, ax=left)
    metrics.ConfusionMatrixDisplay.from_predictions(
        y, chances > 0.5, display_labels=["malignant", "benign"], colorbar=False, ax=right
    )
require(np.mean((chances > 0.5) == y) >= np.mean((rival > 0.5) == y) - 0.01, "within 1 point")
