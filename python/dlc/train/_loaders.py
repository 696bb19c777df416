"""Batches that something else cuts and shuffles, such as PyTorch's DataLoader."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from dlc_runtime import DataError

from ._core import Stepper
from ._examples import Examples, Step

TARGET_KEYS = "labels", "label", "target"


def is_loader(inputs: Any) -> bool:
    is_data = isinstance(inputs, Mapping | list | tuple) or hasattr(inputs, "__array__")
    return hasattr(inputs, "__iter__") and not is_data


class Loader:
    """A batch is the inputs and then the target; or a mapping, with the target under "labels"."""

    def __init__(self, trainer: Stepper, batches: Any) -> None:
        try:
            self.count = len(batches)
        except TypeError:
            raise DataError("a loader needs a length, on which the schedule depends") from None
        if not self.count:
            raise DataError("there are no examples")
        self.trainer, self.batches = trainer, batches
        if trainer._unexported:
            next(self.list_parts())

    def _read(self, batch: Any) -> Examples:
        target, takes_target = None, self.trainer._takes_target()
        if isinstance(batch, Mapping):
            if takes_target:
                target = next((batch[key] for key in TARGET_KEYS if key in batch), None)
            parts = [batch]
        else:
            parts = list(batch) if isinstance(batch, list | tuple) else [batch]
            target = parts.pop() if takes_target and len(parts) > 1 else None
        self.trainer._start(target)

        names = [info.name for info in self.trainer.inputs]
        if isinstance(parts[0], Mapping):
            # Leaving out a mask would change the result.
            inputs = {k: v for k, v in parts[0].items() if k in names or k not in TARGET_KEYS}
        elif len(parts) == len(names):
            inputs = dict(zip(names, parts, strict=True))
        else:
            raise DataError(f"a batch has {len(parts)} inputs, but the model takes {names}")
        return Examples(self.trainer, inputs, target, None, is_own_batch=True)

    def list_parts(self) -> Iterator[Examples]:
        return map(self._read, self.batches)

    def describe_order(self, shuffle: bool) -> dict[str, object]:
        return {"batches": self.count}

    def find_checksum(self) -> int:
        """It may give other batches each time, so their number must do."""
        return self.count

    def count_steps(self) -> int:
        return self.count

    def list_steps(self, epoch: int, start: int, shuffle: bool) -> Iterator[Step]:
        for batch in map(self._read, islice(self.batches, start, None)):
            yield *batch.take(batch.rows), len(batch.rows)


Batches = Examples | Loader
