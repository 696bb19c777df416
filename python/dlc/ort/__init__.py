"""ONNX Runtime's Python module, on dlc. docs/onnx-runtime.md says how far it goes."""

from typing import Any

from .._declared import NodeArg
from ._binding import IOBinding, OrtValue
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_seed,
)
from ._providers import get_all_providers, get_available_providers, get_device
from ._session import InferenceSession, ModelMetadata

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "set_seed",
]
# The release of ONNX Runtime that this module follows. Packages check it.
__version__ = "1.32.0"


def get_version_string() -> str:
    return __version__


def install() -> None:
    """From now on, `import onnxruntime` gives this module."""
    from ._install import Finder

    Finder.install()


def _do_nothing(*arguments: Any, **named: Any) -> None:
    """dlc writes no log, sends no telemetry and needs no other libraries."""


set_default_logger_severity = set_default_logger_verbosity = _do_nothing
disable_telemetry_events = enable_telemetry_events = preload_dlls = _do_nothing
