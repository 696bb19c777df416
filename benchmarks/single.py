"""Writes models of a single operator."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from suite import Arrays


def write_operator(
    path: Path,
    operator: str,
    left: tuple[int, ...],
    right: tuple[int, ...] | NDArray[Any],
    constant: bool,
    **attributes: Any,
) -> Arrays:
    """`right`, a shape or values, is a weight if `constant`. Returns inputs for the model."""
    random = np.random.default_rng(0)
    inputs: Arrays = {
        "a": random.standard_normal(left, np.float32),
        "b": random.standard_normal(right, np.float32) if isinstance(right, tuple) else right,
    }
    weights = [numpy_helper.from_array(inputs.pop("b"), "b")] if constant else []
    float32 = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        [helper.make_node(operator, ["a", "b"], ["c"], **attributes)],
        operator,
        [helper.make_tensor_value_info(name, float32, x.shape) for name, x in inputs.items()],
        [helper.make_tensor_value_info("c", float32, None)],
        weights,
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return inputs
