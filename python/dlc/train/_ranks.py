"""The processes that train one model together. Without MPI there is one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from dlc_runtime import Error
from dlc_runtime._arrays import Array, Arrays, TensorInfo

T = TypeVar("T")


class Ranks:
    def __init__(self, communicator: Any) -> None:
        self._world = communicator
        self.rank: int = communicator.Get_rank() if communicator else 0
        self.count: int = communicator.Get_size() if communicator else 1

    def take_part(self, rows: Array) -> Array:
        return np.array_split(rows, self.count)[self.rank] if self.count > 1 else rows

    def share(self, value: T) -> T:
        """The first rank's value."""
        return self._world.bcast(value) if self.count > 1 else value

    def add_up(self, values: Array) -> Array:
        if self.count == 1:
            return values
        total = np.empty_like(values)
        self._world.Allreduce(values, total)
        return total

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """Raises one rank's error in all, since the others would wait for it for ever."""
        own = None
        try:
            yield
        except (Error, OSError) as error:
            if self.count == 1:
                raise
            own = error
        if self.count > 1 and self.add_up(np.array([float(own is not None)]))[0]:
            raise next(filter(None, self._world.allgather(own)))

    def average(self, own: Arrays | None, weight: float, tensors: Sequence[TensorInfo]) -> Arrays:
        """The weighted mean of each array, in one exchange. A rank with no weight has none."""
        shapes = [[int(size) for size in tensor.shape] for tensor in tensors]
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
        dtype = np.result_type(*(tensor.dtype for tensor in tensors[:-1]))
        total = self.add_up(np.array([float(weight)]))[0]
        flat = np.full(ends[-1], 0 if total else np.nan, dtype)
        if own is not None:
            np.concatenate([own[tensor.name].ravel() for tensor in tensors], out=flat)
            flat *= dtype.type(weight / total)
        parts = np.split(self.add_up(flat), ends[:-1])
        return {
            tensor.name: part.reshape(shape).astype(tensor.dtype, copy=False)
            for tensor, shape, part in zip(tensors, shapes, parts, strict=True)
        }
