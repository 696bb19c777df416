"""Measures how the time and memory of compiling grow with a model's nodes and weights."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from suite import measure_compiling


class Graph:
    """Takes rows of 16 floats."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def add(self, operator: str, *inputs: str, **attributes: int | onnx.GraphProto) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(operator, inputs, [name], None, None, None, None, **attributes)
        )
        return name

    def weight(self, *shape: int) -> str:
        values = self.random.standard_normal(shape, np.float32) / 8
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def save(self, path: Path, output: str, width: int = 16) -> None:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", width])
        y = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "growth", [x], [y], self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def add_layer(graph: Graph, x: str) -> str:
    y = graph.add("Add", graph.add("MatMul", x, graph.weight(16, 16)), graph.weight(16))
    return graph.add("Add", x, graph.add("Tanh", y))


def deep(graph: Graph, nodes: int) -> str:
    """Residual layers, one after another."""
    x = "x"
    while len(graph.nodes) < nodes:
        x = add_layer(graph, x)
    return x


def wide(graph: Graph, nodes: int) -> str:
    """Layers side by side, whose results are all alive at once."""
    parts = [add_layer(graph, "x") for _ in range(nodes // 4)]
    return graph.add("Max", *reversed(parts))


def tangled(graph: Graph, nodes: int) -> str:
    """Elementwise operators on values from far back, so that no two kernels are alike."""
    values = ["x"]
    while len(graph.nodes) < nodes:
        operator = graph.random.choice(["Add", "Sub", "Mul", "Max"])
        values.append(graph.add(operator, values[-1], graph.random.choice(values[-100:])))
    return values[-1]


def branching(graph: Graph, nodes: int) -> str:
    """Conditions on data, one after another."""

    def side(operator: str, x: str) -> onnx.GraphProto:
        node = helper.make_node(operator, [x], [operator + x])
        return helper.make_graph([node], operator, [], [onnx.ValueInfoProto(name=operator + x)])

    x = "x"
    for _ in range(nodes // 5):
        condition = graph.add("Less", graph.add("ReduceSum", x), graph.weight(1))
        x = graph.add("If", condition, then_branch=side("Tanh", x), else_branch=side("Neg", x))
    return x


def indexed(graph: Graph, nodes: int) -> str:
    """Gathers by data, each with a check and a message of its own."""
    x = "x"
    while len(graph.nodes) < nodes:
        x = graph.add("Gather", graph.weight(16), graph.add("Cast", x, to=TensorProto.INT64))
        x = graph.add("Tanh", graph.add("Add", x, graph.weight(16)))
    return x


SHAPES: dict[str, Callable[[Graph, int], str]] = {
    shape.__name__: shape for shape in (deep, wide, tangled, branching, indexed)
}


def save_heavy(path: Path, gigabytes: int) -> None:
    """Layers of 64 MiB, with their weights as external data."""
    graph, x, side = Graph(), "x", 4096
    with path.with_name("data").open("wb") as data:
        for _ in range(16 * gigabytes):
            name, start = graph.weight(side, side), data.tell()
            weight = graph.weights[-1]
            length = data.write(weight.raw_data)
            onnx.external_data_helper.set_external_data(weight, "data", start, length)
            weight.ClearField("raw_data")
            x = graph.add("Tanh", graph.add("MatMul", x, name))
    graph.save(path, x, side)


def measure(label: str, model: Path) -> None:
    seconds, megabytes = measure_compiling(model, model.with_suffix(".so"))
    print(f"{label:<24}{seconds:8.1f} s{megabytes:8.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--nodes", nargs="+", type=int, default=[1000, 10_000, 50_000])
    parser.add_argument("--gigabytes", nargs="*", type=int, default=[1, 4])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for shape in arguments.shapes:
            for nodes in arguments.nodes:
                graph = Graph()
                graph.save(path, SHAPES[shape](graph, nodes))
                measure(f"{shape}, {nodes:,} nodes", path)
        for gigabytes in arguments.gigabytes:
            save_heavy(path, gigabytes)
            measure(f"{gigabytes} GiB of weights", path)


if __name__ == "__main__":
    main()
