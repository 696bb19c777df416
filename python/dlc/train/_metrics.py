"""Measures a model on examples."""

from collections.abc import Sequence

import numpy as np

from dlc_runtime import DataError
from dlc_runtime._arrays import Array, Arrays

from ._examples import Examples
from ._loaders import Batches
from ._names import IGNORED_LABEL, LOSS, TARGET, Metric


def make_accuracy(examples: Examples) -> Metric:
    loss, axis, targets = examples.trainer.loss, examples.trainer.class_axis, examples.target
    if targets is None or (loss == "mse" and not np.isin(targets, (0, 1)).all()):
        raise DataError(f"the loss {loss!r} has no classes here, and so no accuracy")
    if loss == "cross_entropy" and examples.trainer._has_soft_labels:
        return lambda y, target: np.mean(y.argmax(axis) == target.argmax(axis))
    if loss == "output":
        raise DataError("with a loss of the model's own, give the metric as a function")
    if loss == "cross_entropy":
        return lambda y, target: np.mean((y.argmax(axis) == target)[target != IGNORED_LABEL])
    if loss == "mse" and targets.ndim > 1 and targets.shape[-1] > 1 and all_one_hot(targets):
        return lambda y, target: np.mean(y.argmax(-1) == target.argmax(-1))
    threshold = 0 if loss.endswith("with_logits") else 0.5
    return lambda y, target: np.mean((y > threshold) == (target > 0.5))


def all_one_hot(targets: Array) -> bool:
    return bool((targets.sum(-1) == 1).all())


def make_mae(examples: Examples) -> Metric:
    if (loss := examples.trainer.loss) not in ("mse", "binary_cross_entropy"):
        raise DataError(
            f"with the loss {loss!r} the output is no estimate of a target, as mae needs"
        )
    return lambda y, target: np.mean(np.abs(y - target))


def find_metrics(examples: Examples, given: Sequence[str | Metric] | None) -> dict[str, Metric]:
    makers = {"accuracy": make_accuracy, "mae": make_mae}
    if given is None:
        given = {"mse": ["mae"], "output": []}.get(examples.trainer.loss, ["accuracy"])
    found: dict[str, Metric] = {}
    for position, metric in enumerate([given] if isinstance(given, str) else given, 1):
        if isinstance(metric, str):
            if metric not in makers:
                raise DataError(f"there is no metric {metric!r}, only {' and '.join(makers)}")
            name, function = metric, makers[metric](examples)
        else:
            name, function = getattr(metric, "__name__", "metric"), metric
        found[f"{name}_{position}" if name in found or name == "loss" else name] = function
    return found


def sum_over(examples: Examples, rows: Array, metrics: dict[str, Metric]) -> Array:
    """The number of terms in these rows' loss, and that times the loss and times each metric."""
    trainer = examples.trainer
    feeds = trainer._feed(*examples.take(rows))
    if not (count := trainer._count_terms(feeds)):
        return np.zeros(2 + len(metrics))

    def evaluate(feeds: Arrays) -> tuple[float, Array]:
        terms, outputs = trainer._count_terms(feeds), trainer._call("evaluate", feeds)
        return terms * float(outputs[LOSS]) if terms else 0, outputs[trainer.outputs[0].name]

    if (size := examples.fixed_size) and size > len(rows):
        # Copies of the last example fill the batch up, and their loss is taken off again.
        padded, copies = np.pad(rows, (0, size - len(rows)), "edge"), np.full(size, rows[-1])
        loss, output = evaluate(trainer._feed(*examples.take(padded)))
        loss -= evaluate(trainer._feed(*examples.take(copies)))[0] * (1 - len(rows) / size)
        output = output[: len(rows)] if output.ndim else output
    else:
        loss, output = evaluate(feeds)
    values = [float(metric(output, feeds.get(TARGET, output))) for metric in metrics.values()]
    return np.array([count, loss, *(count * value for value in values)])


def score(batches: Batches, given: Sequence[str | Metric] | None) -> dict[str, float]:
    """Batches count as much as they have terms in the loss."""
    ranks, metrics = batches.trainer.ranks, find_metrics(next(batches.list_parts()), given)
    totals = np.zeros(2 + len(metrics))
    with ranks.failing_together():
        for examples in batches.list_parts():
            for batch in examples.cut():
                totals += sum_over(examples, examples.take_own(batch), metrics)
    count, *sums = ranks.add_up(totals)
    if not count:
        raise DataError(f"every label is {IGNORED_LABEL}, so there is nothing to measure")
    return {
        name: float(total / count) for name, total in zip(["loss", *metrics], sums, strict=True)
    }
