"""Measures how the time and memory of compiling grow with a model's nodes and weights."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from suite import BUILD


class Graph:
    """Takes rows of 16 floats."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def add(self, operator: str, *inputs: str, **attributes: int) -> str:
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


SHAPES: dict[str, Callable[[Graph, int], str]] = {"deep": deep, "wide": wide, "tangled": tangled}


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
    start = time.perf_counter()
    command = ["/usr/bin/time", "-f%M", str(BUILD / "bin/dlc"), "--quiet", str(model), "-o=m.so"]
    kilobytes = int(subprocess.check_output(command, stderr=subprocess.STDOUT, cwd=model.parent))
    print(f"{label:<24}{time.perf_counter() - start:8.1f} s{kilobytes / 1e3:8.0f} MB", flush=True)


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
