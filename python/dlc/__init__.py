"""Compiles neural networks to self-contained libraries, and runs them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from dlc_runtime import (
    CompileError,
    DataError,
    Decoder,
    DeviceArray,
    Error,
    LoadError,
    Model,
    RunError,
    Stream,
    TensorInfo,
    load,
    to_device,
)

from . import ort
from .ort import InferenceSession
from .train import SGD, Adam, AdamW, Trainer

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "CompileError",
    "DataError",
    "Decoder",
    "DeviceArray",
    "Error",
    "InferenceSession",
    "LoadError",
    "Model",
    "RunError",
    "Stream",
    "TensorInfo",
    "Trainer",
    "compile",
    "get_prefix",
    "load",
    "ort",
    "to_device",
]

# For each PyTorch module, what it was compiled from and to.
_last_compiled: WeakKeyDictionary[Any, tuple[object, Model]] = WeakKeyDictionary()


def compile(
    model: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    name: str | None = None,
    dims: Mapping[str, int] | None = None,
    typical_dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    overrides: Sequence[str] = (),
    target: str = "cpu",
    platform: str = "linux",
    cpu: str | None = None,
    small: bool = False,
    gpu: str | None = None,
    precision: str | None = None,
    quantize: str | None = None,
    calibrate: str | os.PathLike[str] | None = None,
    keep_float: str | Sequence[str] = (),
    states: Mapping[str, str] | None = None,
    fp16_cache: bool | None = None,
    external_weights: bool = False,
    weights: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    cache: bool | None = None,
    threads: int | None = None,
    device: int = 0,
) -> Model:
    """Compiles `model` and loads it. `output` is a .so file to keep.

    `model` is a path, bytes, an `onnx.ModelProto`, or a `torch.nn.Module` with `example_inputs`.
    By default only a path goes to the cache, so the others leave nothing on the disk.

    The options are those of the command line, and `threads` and `device` those of `load`.
    A library for another `platform` is only written to `output`, and None is returned.
    """
    # Here, so that a program that only loads libraries starts sooner.
    from pathlib import Path

    from ._compiler import build_library, is_language_file, list_options, run_compiler
    from ._sources import as_file, is_module

    if platform != "linux" and output is None:
        raise CompileError(f"a library for {platform} cannot be loaded here, so give it an output")
    if platform == "linux" and output is not None and Path(output).suffix != ".so":
        raise CompileError(f"{output}: only a .so file can be loaded")
    if target == "cuda" and gpu is None and output is None:
        from dlc_runtime._cuda import find_architecture

        gpu = find_architecture(device)
    is_path = isinstance(model, str | os.PathLike)
    options = list_options(
        dims,
        shapes,
        typical_dims,
        override=list(overrides),
        target=target,
        platform=platform,
        cpu=cpu,
        small=small,
        name=name,
        gpu=gpu,
        precision=precision,
        quantize=quantize,
        calibrate=None if calibrate is None else os.path.abspath(calibrate),
        keep_float=keep_float,
        state=[f"{key}={value}" for key, value in (states or {}).items()],
        fp16_cache=None if fp16_cache is None else str(bool(fp16_cache)).lower(),
        external_weights=external_weights,
        weights=None if weights is None else os.path.abspath(weights),
        seed=seed if is_path and is_language_file(model) else None,
    )
    key = None
    if is_module(model) and output is None and seed is None and not (calibrate or weights):
        from ._torch import take_fingerprint

        fingerprint = take_fingerprint(model, example_inputs, dynamic_shapes)
        key = fingerprint and (fingerprint, options, threads, device, cache)
        if key and model in _last_compiled and _last_compiled[model][0] == key:
            return _last_compiled[model][1]

    with as_file(model, example_inputs, dynamic_shapes) as path:
        if output is not None:
            run_compiler(path, Path(output), options)
            if platform != "linux":
                return None  # type: ignore[return-value]
            return load(output, threads=threads, device=device, seed=seed)
        # A loaded library outlives its file.
        with build_library(path, options, is_path if cache is None else cache) as (library, _):
            loaded = load(library, threads=threads, device=device, seed=seed)
    if key:
        _last_compiled[model] = key, loaded
    return loaded


def get_prefix() -> str:
    """What to add to `CMAKE_PREFIX_PATH`, for `find_package(dlc)`."""
    return os.path.dirname(__file__)
