"""ONNX Runtime's execution providers, of which dlc has those for the CPU and for CUDA."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from dlc_runtime import Error

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    from dlc_runtime._cuda import get_gpu

    try:
        get_gpu(0)
    except Error:
        return [CPU]
    return [CUDA, CPU]


def get_device() -> str:
    return "GPU" if CUDA in get_available_providers() else "CPU"


def choose_gpu(
    providers: Providers | None, options: Sequence[Mapping[str, Any]] | None
) -> int | None:
    """Its number, if CUDA comes before the CPU."""
    pairs = [(each, {}) if isinstance(each, str) else each for each in providers or []]
    if options:
        if len(options) != len(pairs):
            raise ValueError("providers and provider_options must have the same length")
        pairs = [(name, own) for (name, _), own in zip(pairs, options, strict=True)]
    for name, own in pairs:
        if name == CPU:
            break
        if name != CUDA:
            warnings.warn(f"dlc has no {name}, and goes on to the next provider", stacklevel=4)
        elif int(own.get("user_compute_stream", 0)):
            raise Error("the provider option user_compute_stream is not supported")
        else:
            return int(own.get("device_id", 0))
    return None
