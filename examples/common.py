"""What the examples' drivers share: compiling, timing, judging, drawing and Fashion-MNIST."""

import gzip
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot

import dlc

HERE = Path(sys.argv[0]).resolve().parent
WORK = HERE.parent.parent / "build" / "examples" / HERE.name
Array = np.ndarray[Any, Any]


def stage(name: str, **models: str | Path) -> Path:
    """A copy of a .dl file of the example, beside the ONNX models that it names."""
    WORK.mkdir(parents=True, exist_ok=True)
    for stem, path in models.items():
        (WORK / f"{stem}.onnx").unlink(missing_ok=True)
        (WORK / f"{stem}.onnx").symlink_to(Path(path).resolve())
    return Path(shutil.copy(HERE / name, WORK))


class Library:
    """Calls a library's functions with their inputs in order. One output comes as itself."""

    def __init__(self, source: str | Path, **options: Any) -> None:
        self.model = dlc.compile(HERE / source, seed=0, **options)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = self.model.function(name)

        def call(*values: Any) -> Any:
            given = zip(function.inputs, values, strict=True)
            outputs = function.run({info.name: np.asarray(x, info.dtype) for info, x in given})
            return next(iter(outputs.values())) if len(outputs) == 1 else list(outputs.values())

        setattr(self, name, call)
        return call


class Stopwatch:
    """Adds up the time within its `with` blocks."""

    seconds = 0.0

    def __enter__(self) -> None:
        # Another library's threads may still be spinning.
        time.sleep(0.2)
        self.start = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self.start


def show(name: str, figure: str, watch: Stopwatch | None = None) -> None:
    print(f"{name:<34}{figure:<46}" + (f"{watch.seconds:#.3g} s" if watch else ""), flush=True)


def require(holds: Any, claim: str) -> None:
    if not holds:
        sys.exit(f"{HERE.name} misses its figure: {claim}")


@contextmanager
def picture(columns: int = 1, size: tuple[float, float] = (4.4, 3.4)) -> Iterator[Any]:
    """Gives axes. The picture goes to the build folder, or with DRAW=1 beside the README."""
    figure, axes = pyplot.subplots(1, columns, figsize=(size[0] * columns, size[1]), layout="tight")
    yield axes
    WORK.mkdir(parents=True, exist_ok=True)
    figure.savefig((HERE if os.environ.get("DRAW") else WORK) / "result.png", dpi=72)


def load_fashion(part: str) -> tuple[Array, Array]:
    """Rows of 784 pixels from 0 to 1, and labels. `part` is "train" or "t10k"."""

    def read(name: str, header: int) -> Array:
        path = Path("/usr/share/datasets/fashion-mnist", f"{part}-{name}-ubyte.gz")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 784)
    return images / np.float32(255), read("labels-idx1", 8).astype(np.int64)
