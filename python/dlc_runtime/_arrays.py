"""What the native module leaves to Python: descriptions, errors and conversions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import RunError

# DLPack's kinds of device.
CUDA, CUDA_MANAGED = 2, 13

Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]


class TensorInfo(NamedTuple):
    """An input or output of a model. A dynamic dimension is given by its name."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    labels: tuple[str, ...] = ()
    """A classifier's classes: the columns of its scores, or what its integers stand for."""


def describe(name: bytes, dtype: str, shape: list[int | bytes], labels: list[bytes]) -> TensorInfo:
    if not hasattr(np, dtype):
        import ml_dtypes  # noqa: F401  (it teaches NumPy the type)
    sizes = tuple(size if isinstance(size, int) else _decode(size) for size in shape)
    return TensorInfo(_decode(name), np.dtype(dtype), sizes, tuple(map(_decode, labels)))


def _decode(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def check_names(given: object, inputs: Sequence[TensorInfo]) -> None:
    if not isinstance(given, Mapping):
        raise TypeError(f"inputs must map names to arrays, not be a {type(given).__name__}")
    names = [tensor.name for tensor in inputs]
    for name in given:
        if name not in names:
            raise RunError(f"the model has no input {name!r}; its inputs are {names}")
    for name in names:
        if name not in given:
            raise RunError(f"input {name!r} is missing")


def is_on_gpu(value: Any) -> bool:
    locate = getattr(value, "__dlpack_device__", None)
    return locate is not None and locate()[0] in (CUDA, CUDA_MANAGED)


def any_on_gpu(feeds: Mapping[str, object]) -> bool:
    return any(map(is_on_gpu, feeds.values()))


def as_dense(value: Any, name: str, dtype: np.dtype[Any]) -> Array:
    """Changes the layout and byte order of `value` where needed, but never a value."""
    if is_on_gpu(value):
        raise RunError(f"input {name!r} is on a GPU, but the model was compiled for the processor")
    only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array = np.from_dlpack(value) if only_dlpack else np.asarray(value)
    if array.dtype.name != dtype.name:
        raise RunError(f"input {name!r} has type {array.dtype.name}, but the model needs {dtype}")
    return np.asarray(array, dtype, order="C")
