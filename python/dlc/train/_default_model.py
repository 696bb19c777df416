"""What `dlc train` fits to a table if it is given no model.

That is a regularized linear model, which is hard to beat on a small table. A network learns
to correct it, and is kept only if it is clearly better on rows that neither has seen.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import onnx
from onnx import TensorProto

from dlc_runtime._arrays import Array, Arrays

from .._files import temporary_folder
from .._variants import Variants
from ._features import Builder, add_features
from ._optimizers import Adam, AdamW, Optimizer
from ._trainer import Trainer

WIDTH, PATIENCE, LEAST_ROWS_FOR_NETWORK = 128, 10, 100
FLOAT = TensorProto.FLOAT


def add_layers(builder: Builder, x: str, weights: Arrays, prefix: str) -> str:
    for layer in range(sum(name.startswith(prefix) for name in weights) // 2):
        names = [f"{prefix}.{layer}.{part}" for part in ("weight", "bias")]
        x = builder.add("Relu", x) if layer else x
        x = builder.add("Gemm", x, *(builder.add_weight(name, weights[name]) for name in names))
    return x


@dataclass
class Fitter:
    """`classes` is empty for a regression."""

    classes: list[str]
    seed: int
    threads: int | None
    most_epochs: int
    held_out_share: float
    say: Callable[[str, str], None]

    def _make_trainer(self, prefix: str, widths: list[int], optimizer: Optimizer) -> Trainer:
        """Of layers that start at zero in sum, and are added to the input `base`."""
        random, weights = np.random.default_rng(self.seed), {}
        widths = [*widths, len(self.classes) or 1]
        for layer, shape in enumerate(pairwise(widths)):
            spread = math.sqrt(2 / shape[0]) if layer < len(widths) - 2 else 0
            weights[f"{prefix}.{layer}.weight"] = random.normal(0, spread, shape).astype(np.float32)
            weights[f"{prefix}.{layer}.bias"] = np.zeros(shape[1], np.float32)
        builder = Builder()
        y = add_layers(builder, builder.add_input("x", FLOAT, widths[0]), weights, prefix)
        builder.add("Add", y, builder.add_input("base", FLOAT, widths[-1]), name="y")
        with temporary_folder() as folder:
            onnx.save(builder.finish(y=(FLOAT, ["rows", widths[-1]])), folder / "model.onnx")
            loss = "cross_entropy" if self.classes else "mse"
            return Trainer(
                folder / "model.onnx", loss, optimizer, seed=self.seed, threads=self.threads
            )

    def _fit_linear(self, x: Array, y: Array, rows: Array) -> tuple[Arrays, Array]:
        """With scikit-learn's default penalties. Gives its weights, and its scores for `x`."""
        decay = (1 if len(self.classes) > 2 else 2) / len(rows)
        trainer = self._make_trainer(
            "linear", [x.shape[1]], Adam(0.05, weight_decays={"*.weight": decay})
        )
        base = np.zeros((len(x), len(self.classes) or 1), np.float32)
        epochs = max(math.ceil(1500 / math.ceil(len(rows) / 2048)), 5)
        trainer.fit(
            {"x": x[rows], "base": base[rows]},
            y[rows],
            epochs=epochs,
            batch_size=2048,
            schedule="cosine",
            progress=False,
        )
        return trainer.parameters(), trainer.predict({"x": x, "base": base})["y"]

    def _measure(self, scores: Array, y: Array) -> Array:
        """Each row's loss."""
        if not self.classes:
            return (scores[:, 0] - y) ** 2  # type: ignore[no-any-return]
        return np.logaddexp.reduce(scores, 1) - scores[np.arange(len(y)), y]  # type: ignore[no-any-return]

    def _fit(self, features: Array, all_features: Array, y: Array) -> Arrays:
        rows = np.random.default_rng(self.seed).permutation(len(y))
        weights, base = self._fit_linear(features, y, rows)
        held_out, kept = np.split(rows, [round(self.held_out_share * len(y))])
        if len(y) < LEAST_ROWS_FOR_NETWORK or len(held_out) < 2 or not len(kept):
            self.say("model", "linear, since there are few rows")
            return weights

        def take(part: Array, scores: Array) -> tuple[Arrays, Array]:
            return {"x": all_features[part], "base": scores[part]}, y[part]

        network = self._make_trainer("network", [all_features.shape[1], WIDTH, WIDTH], AdamW(2e-3))
        first, trial = network._read(), self._fit_linear(features, y, kept)[1]
        size = int(np.clip(len(y) // 50, 32, 512))
        history = network.fit(
            *take(kept, trial),
            epochs=self.most_epochs,
            batch_size=size,
            validation=take(held_out, trial),
            patience=PATIENCE,
            metrics=[],
            progress=False,
        )
        plain = self._measure(trial[held_out], y[held_out])
        gains = plain - self._measure(network.predict(take(held_out, trial)[0])["y"], y[held_out])
        losses = f"held-out loss {plain.mean():.4g} without, and {(plain - gains).mean():.4g} with"
        if gains.mean() <= 2.5 * gains.std() / math.sqrt(len(gains)):
            self.say("model", f"linear, since a network is not clearly better ({losses})")
            return weights

        self.say("model", f"linear, and a network of two hidden layers ({losses})")
        network._write(first)
        epochs = 1 + int(np.argmin([figures["val_loss"] for figures in history]))
        network.fit(
            *take(rows, base),
            epochs=epochs + epochs // 2,
            batch_size=size,
            schedule="cosine",
            progress=False,
        )
        return weights | network.parameters()

    def fit(self, inputs: Arrays, target: Array) -> onnx.ModelProto:
        """The model takes the same raw inputs."""
        builder = Builder()
        add_features(builder, inputs)
        preparing = builder.finish()
        preparing.graph.output.extend(
            onnx.ValueInfoProto(name=n) for n in ("features", "all_features")
        )
        features = Variants(preparing, {"threads": self.threads}).run(inputs)

        mean, deviation = (0.0, 1.0) if self.classes else (target.mean(), target.std() or 1.0)
        y = target if self.classes else ((target - mean) / deviation).astype(np.float32)
        weights = self._fit(features["features"], features["all_features"], y)
        scores = add_layers(builder, "features", weights, "linear")
        if len(weights) > 2:
            scores = builder.add(
                "Add", scores, add_layers(builder, "all_features", weights, "network")
            )

        if not self.classes:
            wide = builder.add("Cast", builder.add("Squeeze", scores, [1]), to=TensorProto.DOUBLE)
            builder.add("Add", builder.add("Mul", wide, deviation), mean, name="prediction")
            return builder.finish(prediction=(TensorProto.DOUBLE, ["rows"]))
        builder.add("Softmax", scores, axis=1, name="probabilities")
        best = builder.add("ArgMax", scores, axis=1, keepdims=0)
        builder.add("Gather", np.array(self.classes, object), best, name="label")
        return builder.finish(
            probabilities=(FLOAT, ["rows", len(self.classes)]), label=(TensorProto.STRING, ["rows"])
        )
