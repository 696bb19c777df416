"""Quantises a model with ONNX Runtime's own tool, as users do."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

# The format, the activations' type, and whether weights have a scale for each channel.
STATIC = {
    "qdq": (QuantFormat.QDQ, QuantType.QInt8, True),
    "qdq-u8": (QuantFormat.QDQ, QuantType.QUInt8, True),
    "qoperator": (QuantFormat.QOperator, QuantType.QUInt8, False),
}


class Samples:
    def __init__(self, samples: Iterable[dict[str, Any]]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.samples, None)


def quantize(method: str, source: Path, output: Path, samples: Iterable[dict[str, Any]]) -> None:
    if method not in STATIC:
        operators = ["MatMul"] if method == "dynamic-matmul" else None
        quantization.quantize_dynamic(source, output, op_types_to_quantize=operators)
        return
    form, activations, per_channel = STATIC[method]
    quantization.quantize_static(
        source, output, Samples(samples), form, per_channel=per_channel, activation_type=activations
    )
