"""Whole arrays, with a row for each example, and the batches that are cut from them."""

import copy
from typing import Any

import numpy as np

from ._arrays import Array, Arrays, TensorInfo, check_names
from ._errors import DataError
from ._trainer import Inputs, Trainer, convert, fit_target


class Examples:
    def __init__(
        self, trainer: Trainer, inputs: Inputs, target: Any, batch_size: int | None
    ) -> None:
        self.trainer = trainer
        named = trainer._name(inputs)
        check_names(named, trainer.inputs)
        self.inputs = {info.name: shape_rows(named[info.name], info) for info in trainer.inputs}
        if (target is None) != (trainer.target is None):
            needs = "a" if trainer.target else "no"
            raise DataError(f"the loss {trainer.loss!r} takes {needs} target")
        self.target = trainer.target and fit_target(np.atleast_1d(target), trainer.target)

        counts = {f"input {name!r}": len(array) for name, array in self.inputs.items()}
        if self.target is not None:
            counts["the target"] = len(self.target)
        if len(set(counts.values())) != 1:
            told = ", ".join(f"{what} has {count}" for what, count in counts.items())
            raise DataError(f"the arrays need a row for each example, but {told}")
        self.rows: Array = np.arange(max(counts.values()))

        fixed = trainer.inputs[0].shape[0]
        self.is_fixed = isinstance(fixed, int)
        whole = int(fixed) * trainer.ranks.count if self.is_fixed else 32
        self.batch_size = whole if batch_size is None else batch_size
        if self.is_fixed and self.batch_size != whole:
            raise DataError(
                f"the model's batch size is fixed at {fixed}; export it with a dynamic first axis"
            )
        if self.batch_size < 1:
            raise DataError("the batch size must be positive")
        self._check_count()

    def _check_count(self) -> None:
        if not self.cut(self.rows):
            raise DataError(f"{len(self.rows)} examples are too few for a batch")

    def split(self, share: float) -> tuple["Examples", "Examples"]:
        """Holds out a random share, since files are often sorted by class."""
        if not 0 < share < 1:
            raise DataError(f"the share for validation is {share}, and must be between 0 and 1")
        order = np.random.default_rng(self.trainer.seed).permutation(self.rows)
        held_out, kept = copy.copy(self), copy.copy(self)
        held_out.rows, kept.rows = map(np.sort, np.split(order, [round(share * len(order))]))
        kept._check_count()
        held_out._check_count()
        return kept, held_out

    def cut(self, rows: Array) -> list[Array]:
        """If the model's batch size is fixed, what is left over is left out."""
        end = len(rows) - (len(rows) % self.batch_size if self.is_fixed else 0)
        return [rows[start : start + self.batch_size] for start in range(0, end, self.batch_size)]

    def take(self, batch: Array) -> tuple[Arrays, Array | None]:
        """This rank's part of a batch, in the model's types."""
        rows = self.trainer.ranks.take_part(batch) if self.trainer.ranks.count > 1 else batch
        inputs = {
            info.name: convert(self.inputs[info.name][rows], info.dtype, f"input {info.name!r}")
            for info in self.trainer.inputs
        }
        return inputs, None if self.target is None else self.target[rows]


def shape_rows(value: Any, info: TensorInfo) -> Array:
    """Gives rows the input's shape where that moves nothing: if they are flat, or lack a 1."""
    array = np.asarray(value)
    if array.ndim == 0 or not info.shape:
        raise DataError(f"input {info.name!r} needs an axis for the examples")
    row, wanted = array.shape[1:], info.shape[1:]
    sizes = [size for size in wanted if isinstance(size, int)]
    if len(sizes) < len(wanted):
        return array
    has, needs = ([size for size in shape if size != 1] for shape in (row, sizes))
    if has != needs and not (min(len(has), len(needs)) == 1 and np.prod(has) == np.prod(needs)):
        raise DataError(f"each example is {list(row)}, but input {info.name!r} takes {sizes}")
    return array.reshape(len(array), *sizes)
