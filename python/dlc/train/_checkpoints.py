"""A checkpoint of `fit`: the one that the C API writes, and how far the run has come."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.numpy

from dlc_runtime import DataError
from dlc_runtime._arrays import Arrays

from .._compiler import run_compiler
from .._files import replacing, temporary_folder
from ._notes import DataNotes

BEST = "dlc.best."


@dataclass
class Progress:
    settings: dict[str, Any]
    """What the batches follow from."""
    history: list[dict[str, float]] = field(default_factory=list)
    batch: int = 0
    loss: float = 0
    """Summed over this epoch's examples so far."""
    examples: int = 0
    best: Arrays = field(default_factory=dict)


@contextmanager
def open_tensors(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise DataError(f"{path}: this is no whole safetensors file: {error}") from None


def write_tensors(path: Path, tensors: Arrays, metadata: dict[str, str]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(tensors, metadata))


def read_metadata(path: Path) -> dict[str, str]:
    with open_tensors(path) as file:
        return file.metadata() or {}


def write_weights(path: Path, weights: Arrays, notes: DataNotes) -> None:
    write_tensors(path, weights, {"dlc_weights_format": "1"} | notes.format())


def read_first_weights(model: Path, options: list[str], names: Collection[str]) -> Arrays:
    """What a .dl file gives these weights."""
    with temporary_folder() as folder:
        run_compiler(model, path := folder / "weights.safetensors", options)
        with open_tensors(path) as file:
            return {name: file.get_tensor(name) for name in names}


def write_checkpoint(path: Path, state: Arrays, progress: Progress, notes: DataNotes) -> None:
    numbers = {key: value for key, value in vars(progress).items() if key != "best"}
    metadata = {"dlc_checkpoint_format": "1", "dlc_progress": json.dumps(numbers)}
    best = {BEST + name: array for name, array in progress.best.items()}
    write_tensors(path, state | best, metadata | notes.format())


def read_progress(path: Path, settings: dict[str, Any]) -> Progress:
    """Refuses the checkpoint of a run that had other settings."""
    metadata = read_metadata(path)
    if "dlc_checkpoint_format" not in metadata:
        raise DataError(f"{path}: this is not a checkpoint of dlc's, and will not be replaced")
    with open_tensors(path) as file:
        names = [name for name in file.keys() if name.startswith(BEST)]  # noqa: SIM118
        best = {name.removeprefix(BEST): file.get_tensor(name) for name in names}
    numbers = json.loads(metadata.get("dlc_progress", "{}"))
    for key, value in settings.items():
        if (earlier := numbers.get("settings", {}).get(key, value)) != value:
            both = "other data" if key == "data" else f"{key} {earlier}, and this one has {value}"
            raise DataError(
                f"{path}: that run had {both}; to start a new run, name another checkpoint"
            )
    # Version 1 may lack it, and then only full batches have been taken.
    numbers.setdefault("examples", numbers.get("batch", 0) * settings.get("batch size", 0))
    return Progress(**numbers | {"settings": settings}, best=best)
