"""Describes a model of one operator, with seeded sizes, and builds it with its inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]

# The range of each size, in a small and in a large draw.
RANGES = {
    "rows": [(4, 48), (400, 1500)],
    "columns": [(16, 96), (200, 800)],
    "batch": [(1, 1), (1, 3)],
    "channels": [(3, 16), (16, 72)],
    "height": [(8, 24), (40, 100)],
    "width": [(8, 24), (40, 100)],
    "tokens": [(4, 24), (96, 320)],
    "heads": [(2, 4), (4, 12)],
    "samples": [(200, 2000), (16_000, 60_000)],
}


class Size(int):
    """A size that a dynamic model leaves open. Arithmetic on it gives a fixed one."""

    name: str

    def __new__(cls, value: int, name: str) -> Self:
        size = super().__new__(cls, value)
        size.name = name
        return size


def draw_sizes(seed: int, is_large: bool) -> dict[str, Size]:
    random = np.random.default_rng([seed, is_large])
    return {
        name: Size(int(random.integers(*ranges[is_large], endpoint=True)), name)
        for name, ranges in RANGES.items()
    }


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    make: Callable[[np.random.Generator], Array]
    is_weight: bool = False

    def map(self, function: Callable[[Array], Array]) -> "Tensor":
        return replace(self, make=lambda random: function(self.make(random)))


def floats(*shape: int, low: float = -2, high: float = 2, dtype: str = "float32") -> Tensor:
    return Tensor(shape, lambda random: random.uniform(low, high, shape).astype(dtype))


def integers(*shape: int, low: int = 0, high: int = 100, dtype: str = "int64") -> Tensor:
    return Tensor(shape, lambda random: random.integers(low, high, shape).astype(dtype))


def codes(*shape: int, dtype: str = "uint8") -> Tensor:
    return integers(*shape, high=256, dtype=dtype)


def flags(*shape: int, share: float = 0.5) -> Tensor:
    return Tensor(shape, lambda random: random.random(shape) < share)


def given(values: Any, dtype: str = "int64") -> Tensor:
    """An input with these values."""
    array = np.asarray(values, dtype)
    return Tensor(array.shape, lambda _: array)


def weight(tensor: Tensor) -> Tensor:
    return replace(tensor, is_weight=True)


def weights(*shape: int) -> Tensor:
    return weight(floats(*shape, low=-0.2, high=0.2))


def fixed(values: Any, dtype: str = "int64") -> Tensor:
    return weight(given(values, dtype))


@dataclass
class Case:
    """The node reads `inputs`, of which None is left out. `label` tells an operator's cases apart.

    For a sequence, an optional or strings, `text` has the nodes around the operator.
    """

    operator: str
    inputs: Sequence[Tensor | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    label: str = ""
    outputs: int = 1
    opset: int = 21
    text: str = ""
    is_random: bool = False

    @property
    def name(self) -> str:
        return f"{self.operator} {self.label}".strip()

    def list_open_sizes(self) -> set[str]:
        """The names of the sizes that only inputs have."""

        def collect(is_weight: bool) -> set[str]:
            shapes = [x.shape for x in self.inputs if x and x.is_weight == is_weight]
            return {size.name for shape in shapes for size in shape if isinstance(size, Size)}

        return collect(False) - collect(True)

    def build(self, is_dynamic: bool) -> tuple[onnx.ModelProto, dict[str, Array]]:
        random = np.random.default_rng(0)
        open_sizes = self.list_open_sizes() if is_dynamic else set()
        names = [f"x{i}" if tensor else "" for i, tensor in enumerate(self.inputs)]
        results = [f"y{i}" for i in range(self.outputs)]
        domain, _, operator = self.operator.rpartition(".")
        graph = (
            onnx.parser.parse_graph(f"g () => () {{ {self.text} }}")
            if self.text
            else helper.make_graph(
                [helper.make_node(operator, names, results, domain=domain, **self.attributes)],
                "g",
                [],
                [],
            )
        )
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
        feed = {}
        for name, tensor in zip(names, self.inputs, strict=True):
            if tensor is None:
                continue
            array = np.asarray(tensor.make(random), order="C")
            if tensor.is_weight:
                graph.initializer.append(numpy_helper.from_array(array, name))
                continue
            feed[name] = array
            shape = [
                size.name if isinstance(size, Size) and size.name in open_sizes else int(size)
                for size in tensor.shape
            ]
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, element, shape))
        opsets = {"": self.opset, "com.microsoft": 1, "ai.onnx.ml": 3}
        opsets.setdefault(domain, 1)
        if operator == "TreeEnsemble":
            opsets["ai.onnx.ml"] = 5
        imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
        return helper.make_model(graph, opset_imports=imports, ir_version=10), feed
