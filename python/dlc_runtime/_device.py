"""Arrays on a GPU, which other libraries give and take through DLPack."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import CUDA, TensorInfo, as_dense, check_names, is_on_gpu
from ._cuda import DEFAULT_STREAM, Block, get_gpu
from ._errors import RunError
from ._native import Model, make_exporter, read_capsule

# DLPack's code and width for each type.
_TYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    "bool": (6, 8),
    "float8_e4m3fn": (10, 8),
    "float8_e4m3fnuz": (11, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m2fnuz": (13, 8),
    "float8_e8m0fnu": (14, 8),
}
_NO_SYNCHRONISATION = -1


class DeviceArray:
    """A dense array on a GPU. `torch.from_dlpack` and the like take it without a copy."""

    def __init__(self, shape: Sequence[int], dtype: np.dtype[Any], device: int, stream: int):
        self.shape, self.dtype, self.device = tuple(shape), dtype, device
        self.nbytes = math.prod(shape) * dtype.itemsize
        self._block = Block(get_gpu(device), self.nbytes, stream)
        self.address = self._block.address

    def __repr__(self) -> str:
        return f"DeviceArray({self.shape}, {self.dtype}, device={self.device})"

    def numpy(self) -> NDArray[Any]:
        """Waits for the array, and copies it to the host."""
        array, block = np.empty(self.shape, self.dtype), self._block
        block.gpu.copy("DtoH", array.ctypes.data, self.address, self.nbytes, block.stream)
        return array

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.device

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if self.dtype.name not in _TYPES:
            raise BufferError(f"DLPack cannot hold {self.dtype} at a byte an element")
        block, stream = self._block, stream or DEFAULT_STREAM
        if stream != block.stream:
            block.is_on_other_streams = True
            if stream != _NO_SYNCHRONISATION:
                block.gpu.order(block.stream, stream)
        code, bits = _TYPES[self.dtype.name]
        exporter = make_exporter(block, self.address, self.shape, code, bits, self.device)
        return exporter.__dlpack__(**options)


def to_device(array: ArrayLike, device: int = 0, stream: int = DEFAULT_STREAM) -> DeviceArray:
    """Copies an array to a GPU."""
    array = np.asarray(array, order="C")
    array = np.asarray(array, array.dtype.newbyteorder("="))
    result = DeviceArray(array.shape, array.dtype, device, stream)
    get_gpu(device).copy("HtoD", result.address, array.ctypes.data, result.nbytes, stream)
    return result


def _bind(value: Any, tensor: TensorInfo, device: int, stream: int) -> tuple[int, Any, object]:
    """The address and shape of an input, and what keeps it there."""
    if not is_on_gpu(value):
        array = to_device(as_dense(value, tensor.name, tensor.dtype), device, stream)
        return array.address, array.shape, array
    if (given := value.__dlpack_device__()[1]) != device:
        raise RunError(f"input {tensor.name!r} is on GPU {given}, but the model on GPU {device}")
    # PyTorch exports only what needs no gradient, and lies on the current GPU.
    if getattr(value, "requires_grad", False):
        value = value.detach()
    with get_gpu(device):
        address, element, shape, strides, owner = read_capsule(value.__dlpack__(stream=stream))
    if element != _TYPES.get(tensor.dtype.name):
        name = next((name for name, known in _TYPES.items() if known == element), "unknown")
        raise RunError(f"input {tensor.name!r} has type {name}, but the model needs {tensor.dtype}")
    if 0 not in shape and any(
        shape[axis] > 1 and stride != math.prod(shape[axis + 1 :])
        for axis, stride in enumerate(strides)
    ):
        raise RunError(f"input {tensor.name!r} is on a GPU, and so must be contiguous")
    return address, shape, owner


def run(model: Model, feeds: Mapping[str, Any], stream: Any) -> dict[str, Any]:
    device = model.device
    if device is None:
        raise RunError("the model was compiled for the processor, and has no use for a stream")
    check_names(feeds, model.inputs)
    handle = int(getattr(stream, "cuda_stream", stream) or DEFAULT_STREAM)

    def make_output(position: int, shape: list[int], computed: int) -> DeviceArray:
        array = DeviceArray(shape, model.outputs[position].dtype, device, handle)
        if computed:
            get_gpu(device).copy("DtoD", array.address, computed, array.nbytes, handle)
        return array

    inputs = [_bind(feeds[tensor.name], tensor, device, handle) for tensor in model.inputs]
    # Another library would reuse an input's memory once it is dropped. A `Block` waits itself.
    foreign = [
        owner
        for (_, _, owner), tensor in zip(inputs, model.inputs, strict=True)
        if is_on_gpu(value := feeds[tensor.name]) and not isinstance(value, DeviceArray)
    ]
    gpu = get_gpu(device)
    gpu.release_finished()
    try:
        return model._run_on_device(inputs, handle, make_output)
    finally:
        if foreign:
            gpu.hold(foreign, handle)
