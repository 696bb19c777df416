"""Runs a compiled library through its C API, with nothing but ctypes and NumPy."""

import ctypes
import statistics
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = c_int64 * 16


class Info(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", Shape),
        ("dim_names", c_void_p * 16),
    )


class Input(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("type", c_int32), ("rank", c_int32), ("shape", Shape))


class Output(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("capacity", c_size_t),
        ("bytes", c_size_t),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", Shape),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("threads", c_int32),
        ("device", c_int32),
        ("weights", ctypes.c_char_p),
        ("executor", c_void_p),
        ("seed", c_void_p),
    )


class Gpu:
    """GPU 0, kept open and current."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, name = c_void_p(), ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuDeviceGetName", name, len(name), 0)
        self.name = name.value.decode()

    def call(self, function: str, *arguments: object) -> None:
        if result := getattr(self.driver, function)(*arguments):
            raise RuntimeError(f"{function} gave CUDA error {result}")

    def wait(self) -> None:
        self.call("cuCtxSynchronize")

    def measure(self, call: Callable[[], object], rounds: int) -> float:
        """The median time of a call, over rounds of 20 that are waited for together."""
        times = []
        for count in [20] * (1 + rounds) if rounds else [0, 1]:
            start = time.perf_counter()
            for _ in range(count):
                call()
            self.wait()
            times.append((time.perf_counter() - start) / 20)
        return statistics.median(times[1:])

    def upload(self, array: Array) -> int:
        address, size = c_uint64(), c_size_t(array.nbytes)
        self.call("cuMemAlloc_v2", byref(address), size)
        self.call("cuMemcpyHtoDAsync_v2", address, c_void_p(array.ctypes.data), size, None)
        self.wait()
        return address.value

    def download(self, output: Output, dtype: np.dtype[Any]) -> Array:
        array = np.empty(output.shape[: output.rank], dtype)
        places = c_void_p(array.ctypes.data), c_uint64(output.data), c_size_t(array.nbytes)
        self.call("cuMemcpyDtoHAsync_v2", *places, None)
        self.wait()
        return array


class Library:
    """One that was compiled with `--name m`."""

    def __init__(self, path: Path, weights: Path | None = None) -> None:
        self.api = ctypes.CDLL(str(path.resolve()))
        self.api.m_create_context.restype = c_void_p
        self.api.m_error_message.restype = ctypes.c_char_p
        options = Options(ctypes.sizeof(Options), 0, 0, bytes(weights) if weights else None)
        error = ctypes.create_string_buffer(1024)
        self.context = c_void_p(self.api.m_create_context(byref(options), error, len(error)))
        if not self.context:
            raise RuntimeError(error.value.decode())
        self.outputs = (Output * self.api.m_output_count())()

    def __enter__(self) -> "Library":
        return self

    def __exit__(self, *_: object) -> None:
        self.api.m_destroy_context(self.context)

    def describe(self, arrays: Sequence[Array], locate: Callable[[Array], int]) -> Any:
        inputs, info = (Input * len(arrays))(), Info()
        for i, array in enumerate(arrays):
            self.api.m_input_info(i, byref(info))
            inputs[i] = Input(locate(array), info.type, array.ndim, Shape(*array.shape))
        return inputs

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.api.m_error_message(self.context).decode())

    def run(self, arrays: Sequence[Array], dtypes: Sequence[np.dtype[Any]]) -> list[Array]:
        inputs = self.describe(arrays, lambda array: array.ctypes.data)
        self.check(self.api.m_run(self.context, inputs, self.outputs))
        return [
            np.frombuffer(ctypes.string_at(y.data, y.bytes), dtype).reshape(y.shape[: y.rank])
            for y, dtype in zip(self.outputs, dtypes, strict=True)
        ]

    def bind(self, gpu: Gpu, arrays: Sequence[Array]) -> Callable[[], None]:
        """Gives a call on the default stream that leaves `outputs` on the GPU."""
        arguments = self.context, self.describe(arrays, gpu.upload), self.outputs, None
        return lambda: self.check(self.api.m_run_on_device(*arguments))


def measure_error(actual: Array, expected: Array) -> float:
    """The relative L2 error; infinite for a NaN or a wrong shape."""
    if actual.shape != expected.shape or np.isnan(actual).any():
        return float("inf")
    exact = expected.astype(np.float64)
    return float(np.linalg.norm(actual - exact) / np.linalg.norm(exact))
