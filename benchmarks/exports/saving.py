"""Writes small models with two sets of inputs each, to the folder that the command line names."""

import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx


def normal(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


@contextmanager
def exporting(name: str, samples: Sequence[Sequence[Any]]) -> Iterator[Path]:
    """Gives the model's path. One that its exporter refuses is left out."""
    path = Path(sys.argv[1], f"{name}.onnx")
    try:
        yield path
        graph = onnx.load(path).graph
    except Exception as error:  # The exporters share no class for that.
        print(f"{name} is not exported: {type(error).__name__}", file=sys.stderr)
        path.unlink(missing_ok=True)
        return
    names = [each.name for each in graph.input]
    feeds = [dict(zip(names, sample, strict=False)) for sample in samples]
    path.with_suffix(".pickle").write_bytes(pickle.dumps(feeds))
