"""Races trained tree ensembles against ONNX Runtime, and against their own libraries."""

import argparse
import statistics
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble

import dlc
from engines import TOLERANCE, onnxruntime_runner, race, relative_error

FEATURES, TRAINING_ROWS = 30, 20_000
CATEGORICAL = {0: 12, 1: 40, 2: 200}
Rows = NDArray[np.float32]


def draw_table(count: int, is_messy: bool) -> tuple[Rows, NDArray[np.float64]]:
    """A messy one has categories and missing values."""
    random = np.random.default_rng(count)
    x = random.standard_normal((count, FEATURES), np.float32)
    y = np.sin(2 * x[:, 3:13] * x[:, 13:23]).sum(1) + x[:, 3:] @ np.linspace(1, 0, FEATURES - 3)
    if is_messy:
        for column, categories in CATEGORICAL.items():
            x[:, column] = random.integers(0, categories, count)
            y += 3 * np.cos(x[:, column] ** 2)
        x[:, 3:][random.random((count, FEATURES - 3)) < 0.1] = np.nan
    return x, y


def list_models(threads: int) -> Iterator[tuple[str, Any, int]]:
    """Each with its number of classes, or 0 for a regression."""
    light: dict[str, Any] = {"n_estimators": 300, "n_jobs": threads, "verbose": -1}
    yield "LightGBM, regression", lightgbm.LGBMRegressor(**light), 0
    yield "LightGBM, messy, 2 classes", lightgbm.LGBMClassifier(**light), 2
    yield "LightGBM, messy, 255 leaves", lightgbm.LGBMRegressor(num_leaves=255, **light), 0
    yield "XGBoost, regression", xgboost.XGBRegressor(n_estimators=300, n_jobs=threads), 0
    yield "XGBoost, 5 classes", xgboost.XGBClassifier(n_estimators=100, n_jobs=threads), 5
    forest = {"n_estimators": 100, "max_features": "sqrt", "n_jobs": threads, "random_state": 0}
    yield "Random forest, 3 classes", ensemble.RandomForestClassifier(**forest), 3
    yield "Extra trees, regression", ensemble.ExtraTreesRegressor(max_depth=12, **forest), 0


def train(estimator: Any, classes: int, is_messy: bool) -> onnx.ModelProto:
    x, y = draw_table(TRAINING_ROWS, is_messy)
    targets = y.argsort().argsort() * classes // len(y) if classes else y
    estimator.fit(x, targets, **({"categorical_feature": list(CATEGORICAL)} if is_messy else {}))
    types = [("X", FloatTensorType([None, FEATURES]))]
    converters: dict[str, Callable[[], onnx.ModelProto]] = {
        "lightgbm": lambda: onnxmltools.convert_lightgbm(estimator, "g", types, zipmap=False),
        "xgboost": lambda: onnxmltools.convert_xgboost(estimator, "g", types),
        "sklearn": lambda: to_onnx(estimator, x[:1], options={"zipmap": False} if classes else {}),
    }
    return converters[type(estimator).__module__.partition(".")[0]]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the models")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'Times in µs':<30}{'Rows':>6}{'dlc':>10}{'ORT':>10}{'predict':>10}{'Over ORT':>10}")
    speeds = []
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, estimator, classes) in enumerate(list_models(arguments.threads)):
            path = Path(arguments.keep or folder, f"{number}.onnx")
            onnx.save(train(estimator, classes, "messy" in name), path)
            model = dlc.compile(path, cache=False, threads=arguments.threads)
            for rows in 1, 10_000:
                x, _ = draw_table(rows, "messy" in name)
                runners: dict[str, Any] = {
                    "dlc": partial(model.run, {"X": x}),
                    "peer": onnxruntime_runner(path, {"X": x}, arguments.threads),
                    "own": partial(estimator.predict_proba if classes else estimator.predict, x),
                }
                # A label can go either way at a tie, so the scores are compared.
                scores = [*runners["dlc"]().values()][-1:], runners["peer"]()[-1:]
                if (error := relative_error(*scores)) > TOLERANCE:
                    raise SystemExit(f"{name}: the results differ by {error:.1e}")
                times = race(runners, arguments.rounds, round_seconds=0.05, pause_seconds=0.1)
                speeds.append(times["peer"] / times["dlc"])
                cells = "".join(f"{seconds * 1e6:10.1f}" for seconds in times.values())
                print(f"{name:<30}{rows:6}{cells}{speeds[-1]:9.2f}x", flush=True)
    print(f"Geometric mean {statistics.geometric_mean(speeds):.2f}x, lowest {min(speeds):.2f}x")


if __name__ == "__main__":
    main()
