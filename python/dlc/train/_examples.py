"""Whole arrays, with a row for each example, and the batches that are cut from them."""

import copy
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from dlc_runtime import DataError
from dlc_runtime._arrays import Array, Arrays, TensorInfo, check_names

from ._core import Stepper, convert, fit_target
from ._names import Inputs

Step = tuple[Arrays, Array | None, int]
"""A rank's inputs and target, and the size of the whole batch."""


class Examples:
    def __init__(
        self,
        trainer: Stepper,
        inputs: Inputs,
        target: Any,
        batch_size: int | None,
        is_own_batch: bool = False,
    ) -> None:
        """With `is_own_batch` they are one batch, and no other rank has them."""
        self.trainer, self.is_own_batch = trainer, is_own_batch
        trainer._start(target)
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

        first = trainer.inputs[0].shape[0]
        self.fixed_size = first if isinstance(first, int) else None
        """The only batch size that the model takes, if there is one."""
        whole = self.fixed_size * trainer._parts_per_batch if self.fixed_size else 32
        self.batch_size = whole if batch_size is None else batch_size
        if self.fixed_size and self.batch_size != whole:
            raise DataError(
                f"the model's batch size is fixed at {first}; export it with a dynamic first axis"
            )
        if self.batch_size < 1:
            raise DataError("the batch size must be positive")
        if not len(self.rows):
            raise DataError("there are no examples")

    def split(self, share: float) -> tuple["Examples", "Examples"]:
        """Holds out a random share, since files are often sorted by class."""
        if not 0 < share < 1:
            raise DataError(f"the share for validation is {share}, and must be between 0 and 1")
        order = np.random.default_rng(self.trainer.seed).permutation(self.rows)
        if not 0 < (count := round(share * len(order))) < len(order):
            raise DataError(f"{len(order)} examples are too few to hold out a share of {share}")
        held_out, kept = copy.copy(self), copy.copy(self)
        held_out.rows, kept.rows = map(np.sort, np.split(order, [count]))
        return kept, held_out

    def cut(self) -> list[Array]:
        size = self.batch_size // self.trainer.accumulate or 1
        size = self.fixed_size or len(self.rows) if self.is_own_batch else size
        return np.split(self.rows, range(size, len(self.rows), size))

    def take_own(self, rows: Array) -> Array:
        return rows if self.is_own_batch else self.trainer.ranks.take_part(rows)

    def list_parts(self) -> Iterator["Examples"]:
        yield self

    def describe_order(self, shuffle: bool) -> dict[str, object]:
        """What the batches follow from."""
        return {"examples": len(self.rows), "batch size": self.batch_size, "shuffle": shuffle}

    def count_steps(self) -> int:
        return len(self.batch_ends)

    def list_steps(self, epoch: int, start: int, shuffle: bool) -> Iterator[Step]:
        rows = self.rows
        if shuffle:
            rows = np.random.default_rng([self.trainer.seed, epoch]).permutation(rows)
        for batch in np.split(rows, self.batch_ends)[start:-1]:
            with self.trainer.ranks.failing_together():
                inputs, target = self.take(self.take_own(batch))
            yield inputs, target, len(batch)

    @cached_property
    def batch_ends(self) -> list[int]:
        """Where each batch of an epoch ends."""
        count, size = len(self.rows), self.batch_size
        ends = list(range(size, count + 1, size))
        if self.fixed_size and not ends:
            raise DataError(f"{count} examples are too few for a batch")
        if self.fixed_size or count % size == 0:
            return ends
        # Batch norm refuses a single example, which then joins the batch before it.
        parts = np.array_split(self.rows[: count % size], self.trainer._parts_per_batch)
        can_step = all(self.trainer._can_step_on(*self.take(part)) for part in parts if len(part))
        return [*(ends if can_step else ends[:-1]), count]

    def take(self, rows: Array) -> tuple[Arrays, Array | None]:
        """In the model's types."""
        inputs = {
            info.name: convert(self.inputs[info.name][rows], info.dtype, f"input {info.name!r}")
            for info in self.trainer.inputs
        }
        return inputs, None if self.target is None else self.target[rows]

    def find_checksum(self) -> int:
        """Of what the model is given, and of the classes that its labels stand for."""
        checksum = zlib.crc32(ascii(self.trainer.classes).encode())
        for inputs, target in map(self.take, self.cut()):
            for array in [*inputs.values(), *([] if target is None else [target])]:
                checksum = zlib.crc32(array.tobytes(), checksum)
        return checksum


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
