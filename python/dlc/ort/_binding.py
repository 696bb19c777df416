"""`OrtValue` and I/O binding."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dlc_runtime import DeviceArray, RunError, to_device
from dlc_runtime._arrays import Array

from .._declared import spell_type
from .._forms import to_host
from ._types import NUMPY_NAMES, to_dtype


class OrtValue:
    """An array on the host or on a GPU. A result may also be a list, or None."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @staticmethod
    def ortvalue_from_numpy(array: Any, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        """On the host, it shares the array's memory."""
        if device_type == "cpu":
            return OrtValue(np.asarray(to_host(array), order="C"))
        if device_type != "cuda":
            raise RunError(f"dlc has no device of the type {device_type!r}")
        return OrtValue(array if isinstance(array, DeviceArray) else to_device(array, device_id))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        zeros = np.zeros(shape, to_dtype(element_type))
        return OrtValue.ortvalue_from_numpy(zeros, device_type, device_id)

    def numpy(self) -> Array:
        return to_host(self._value)

    def shape(self) -> list[int]:
        return list(self._value.shape)

    def data_type(self) -> str:
        return "tensor(string)" if self._value.dtype == object else spell_type(self._value.dtype)

    def element_type(self) -> int:
        return {name: number for number, name in NUMPY_NAMES.items()}[self._value.dtype.name]

    def data_ptr(self) -> int:
        return int(self._value.address if self.device_name() == "cuda" else self._value.ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return int(math.prod(self._value.shape) * self._value.dtype.itemsize)

    def device_name(self) -> str:
        return "cuda" if isinstance(self._value, DeviceArray) else "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return self.has_value() and not self.is_tensor_sequence()

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, array: Any) -> None:
        array = unwrap(array)
        given, own = (
            (array.dtype, tuple(array.shape)),
            (self._value.dtype, tuple(self._value.shape)),
        )
        if given != own:
            raise RunError(
                f"{given[0]} of shape {given[1]} does not fit {own[0]} of shape {own[1]}"
            )
        if self.device_name() == "cuda":
            raise RunError("dlc cannot write into a value on a GPU; bind the output by its device")
        self._value[...] = to_host(array)

    def __dlpack__(self, **options: Any) -> Any:
        return self._value.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._value.__dlpack_device__()


def unwrap(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value


def view_memory(device_type: str, element_type: Any, shape: Sequence[int], address: int) -> Array:
    if device_type != "cpu":
        raise RunError("dlc binds only the host's memory by its address; bind an OrtValue")
    dtype = to_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise RunError("the address of a bound tensor is null")
    memory: Any = (ctypes.c_char * size).from_address(address) if size else bytearray()
    return np.frombuffer(memory, dtype).reshape(shape)


class IOBinding:
    def __init__(self, session: Any) -> None:
        self._inputs: dict[str, Any] = {}
        # Where each goes: into a value, or into new memory on a device.
        self._places: dict[str, OrtValue | tuple[str, int]] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = view_memory(device_type, element_type, shape, buffer_ptr)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = unwrap(ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._places[name] = device_type, device_id
        elif element_type is None or shape is None:
            raise ValueError("an output that is bound to memory needs element_type and shape")
        else:
            self._places[name] = OrtValue(view_memory(device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._places[name] = ortvalue

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._places.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """Values on a GPU wait for their work when they are read."""

    synchronize_outputs = synchronize_inputs

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [each.numpy().copy() if each.is_tensor() else unwrap(each) for each in self._results]

    def _keep(self, results: list[Any]) -> None:
        self._results = []
        for place, result in zip(self._places.values(), results, strict=True):
            if isinstance(place, OrtValue):
                place.update_inplace(result)
            elif OrtValue(result).is_tensor():
                place = OrtValue.ortvalue_from_numpy(result, *place)
            else:
                place = OrtValue(result)
            self._results.append(place)
