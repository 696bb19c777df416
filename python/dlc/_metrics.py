"""Measures a model on examples."""

from collections.abc import Sequence

import numpy as np

from ._arrays import Array
from ._errors import DataError
from ._examples import Examples
from ._trainer import IGNORED_LABEL, LOSS, TARGET, Metric


def find_metrics(loss: str, given: Sequence[str | Metric] | None) -> dict[str, Metric]:
    def accuracy(output: Array, target: Array) -> float:
        if loss != "cross_entropy":
            threshold = 0 if loss.endswith("with_logits") else 0.5
            return float(np.mean((output > threshold) == (target > 0.5)))
        guesses = output.argmax(-1 if output.ndim <= 3 else 1)
        return float(np.mean((guesses == target)[target != IGNORED_LABEL]))

    def mae(output: Array, target: Array) -> float:
        return float(np.mean(np.abs(output - target)))

    known: dict[str, Metric] = {"accuracy": accuracy, "mae": mae}
    if given is None:
        given = {"mse": ["mae"], "output": []}.get(loss, ["accuracy"])
    found = {}
    for metric in [given] if isinstance(given, str) else given:
        if isinstance(metric, str) and metric not in known:
            raise DataError(f"there is no metric {metric!r}, only {' and '.join(known)}")
        function = known[metric] if isinstance(metric, str) else metric
        found[function.__name__] = function
    return found


def score(examples: Examples, metrics: Sequence[str | Metric] | None) -> dict[str, float]:
    """Batches count as much as they have terms in the loss."""
    trainer = examples.trainer
    functions = find_metrics(trainer.loss, metrics)
    totals = np.zeros(2 + len(functions))
    with trainer.ranks.failing_together():
        for batch in examples.cut(examples.rows):
            feeds = trainer._feed(*examples.take(batch))
            if count := trainer._count_terms(feeds):
                outputs = trainer._call("evaluate", feeds)
                first = outputs[trainer.outputs[0].name]
                values = [
                    function(first, feeds.get(TARGET, first)) for function in functions.values()
                ]
                totals += count * np.array([1, outputs[LOSS], *values])
    count, *sums = trainer.ranks.add_up(totals)
    return {
        name: float(total / count) for name, total in zip(["loss", *functions], sums, strict=True)
    }
