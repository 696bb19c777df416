"""Between ONNX's names and numbers for element types, and those of NumPy and PyTorch."""

from typing import Any

import numpy as np

from dlc_runtime import RunError

# By ONNX's numbers.
NUMPY_NAMES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64",
    9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 16: "bfloat16",
}  # fmt: skip


def to_dtype(element_type: Any) -> np.dtype[Any]:
    """From a NumPy type or ONNX's number."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)  # type: ignore[no-any-return]
    if element_type not in NUMPY_NAMES:
        raise RunError(f"the element type {element_type} cannot be bound")
    import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16)

    return np.dtype(NUMPY_NAMES[element_type])


def _to_numpy_name(ort_type: str) -> str:
    name = ort_type.removeprefix("tensor(").removesuffix(")")
    return {"float": "float32", "double": "float64"}.get(name, name)


class TypeHelper:
    """What Optimum uses of `onnxruntime.transformers.io_binding_helper`."""

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return np.dtype(_to_numpy_name(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        return getattr(torch, _to_numpy_name(ort_type))
