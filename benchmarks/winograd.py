"""Measures the rounding error of each 3x3 convolution of a trained model, on its own.

The inputs are rectified normal values, and the reference is computed in double precision. As a
weight, a filter may get Winograd; as an input, it gets the direct form.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import dlc
from engines import relative_error
from single import write_operator
from suite import MODELS

SIDE = 28


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["resnet18", "resnet50"])
    print("Worst relative L2 error of a layer.\n")
    print(f"{'model':<14}{'layers':>10}{'Winograd':>10}{'direct':>10}")
    for name in parser.parse_args().models:
        filters = find_filters(onnx.load(MODELS[name].fetch()).graph)
        errors = [max(measure(w, constant) for w in filters) for constant in (True, False)]
        print(f"{name:<14}{len(filters):>10}" + "".join(f"{error:>10.1e}" for error in errors))


def find_filters(graph: onnx.GraphProto) -> list[NDArray[Any]]:
    weights = {tensor.name: tensor for tensor in graph.initializer}
    return [
        numpy_helper.to_array(weights[node.input[1]])
        for node in graph.node
        if node.op_type == "Conv"
        and helper.get_node_attr_value(node, "kernel_shape") == [3, 3]
        and helper.get_node_attr_value(node, "strides") == [1, 1]
    ]


def measure(filters: NDArray[Any], constant: bool) -> float:
    shape = (1, filters.shape[1], SIDE + 2, SIDE + 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        inputs = write_operator(path, "Conv", shape, filters, constant)
        inputs["a"] = np.maximum(inputs["a"], 0)
        actual = dlc.compile(path).run(inputs)
    windows = sliding_window_view(inputs["a"].astype(np.float64), (3, 3), axis=(2, 3))
    return relative_error(actual, [np.einsum("nchwij,fcij->nfhw", windows, filters, optimize=True)])


if __name__ == "__main__":
    main()
