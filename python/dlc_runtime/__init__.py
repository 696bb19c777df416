"""Loads and runs the libraries that dlc compiles. The package `dlc` has all of these names too."""

import os

from ._arrays import TensorInfo
from ._device import DeviceArray, to_device
from ._errors import CompileError, DataError, Error, LoadError, RunError
from ._native import Model
from ._sequences import Decoder, Stream

__all__ = [
    "CompileError",
    "DataError",
    "Decoder",
    "DeviceArray",
    "Error",
    "LoadError",
    "Model",
    "RunError",
    "Stream",
    "TensorInfo",
    "load",
    "to_device",
]


def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    device: int = 0,
    weights: str | os.PathLike[str] | None = None,
    seed: int | None = None,
) -> Model:
    """Loads a compiled .so file. By default it runs on every usable core, or on GPU 0.

    `weights` is a safetensors file, for a library that was compiled with external weights.
    `seed` makes the model's random numbers repeatable.
    """
    try:
        return Model(path, threads or 0, device, weights, None if seed is None else seed % 2**64)
    except RunError as error:
        from ._cuda import free_spare_after

        if not free_spare_after(str(error)):
            raise LoadError(*error.args) from None
    return load(path, threads=threads, device=device, weights=weights, seed=seed)
