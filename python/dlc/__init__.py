"""Compiles neural networks to self-contained libraries, and runs them."""

import os
from collections.abc import Mapping, Sequence

from ._arrays import TensorInfo
from ._errors import CompileError, Error, LoadError, RunError
from ._native import Model

__all__ = [
    "CompileError",
    "Error",
    "LoadError",
    "Model",
    "RunError",
    "TensorInfo",
    "compile",
    "load",
]


def compile(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    target: str = "cpu",
    cpu: str = "native",
    threads: int | None = None,
) -> Model:
    """Compiles `model` to the .so file `output`, or a temporary one, and loads it.

    The options are those of the command line, and `threads` is that of `load`.
    """
    # Here, so that a program that only loads libraries starts sooner.
    from ._compiler import build_library

    options = [f"--target={target}", f"--cpu={cpu}"]
    if name is not None:
        options.append(f"--name={name}")
    options += [f"--dim={key}={size}" for key, size in (dims or {}).items()]
    for key, shape in (shapes or {}).items():
        options.append(f"--shape={key}=" + "x".join("?" if n is None else str(n) for n in shape))
    # A loaded library outlives its file.
    with build_library(model, output, options) as library:
        return load(library, threads=threads)


def load(path: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Loads a compiled .so file. By default it runs on every usable processor."""
    try:
        return Model(path, threads or 0)
    except RunError as error:
        raise LoadError(*error.args) from None
