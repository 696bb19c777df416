"""A checkpoint of `fit`: the one that the C API writes, and how far the run has come."""

import json
import os
import secrets
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.numpy

from ._arrays import Arrays
from ._compiler import run_compiler
from ._errors import DataError

BEST = "dlc.best."


@dataclass
class Progress:
    settings: dict[str, Any]
    """What the order of the examples follows from."""
    history: list[dict[str, float]] = field(default_factory=list)
    batch: int = 0
    loss: float = 0
    """Summed over this epoch's examples so far."""
    best: Arrays = field(default_factory=dict)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which becomes `path` only once the file is whole."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_weights(path: Path, weights: Arrays, classes: Sequence[str]) -> None:
    metadata = {"classes": json.dumps(list(classes))} if classes else {}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(weights, {"dlc_weights_format": "1"} | metadata))


def read_first_weights(model: Path, options: list[str], names: Collection[str]) -> Arrays:
    """What a .dl file gives these weights."""
    with tempfile.TemporaryDirectory(prefix="dlc-") as folder:
        run_compiler(model, path := Path(folder, "weights.safetensors"), options)
        with safetensors.safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in names}


def write_checkpoint(path: Path, state: Arrays, progress: Progress) -> None:
    numbers = {key: value for key, value in vars(progress).items() if key != "best"}
    metadata = {"dlc_checkpoint_format": "1", "dlc_progress": json.dumps(numbers)}
    tensors = state | {BEST + name: array for name, array in progress.best.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(tensors, metadata))


def read_progress(path: Path, settings: dict[str, Any]) -> Progress:
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if "dlc_checkpoint_format" not in metadata:
            raise DataError(f"{path}: this is not a checkpoint of dlc's, and will not be replaced")
        names = [name for name in file.keys() if name.startswith(BEST)]  # noqa: SIM118
        best = {name.removeprefix(BEST): file.get_tensor(name) for name in names}
    numbers = json.loads(metadata.get("dlc_progress", "{}"))
    progress = Progress(**{"settings": settings} | numbers, best=best)
    for key, value in settings.items():
        if progress.settings[key] != value:
            raise DataError(
                f"{path}: that run had {key} {progress.settings[key]}, and this one has {value}; "
                "to start afresh, name another checkpoint"
            )
    return progress
