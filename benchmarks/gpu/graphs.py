"""The timed models in ONNX, with weights of zeros. networks.py has their twins in PyTorch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cases import TOKENS


class Graph:
    def __init__(self, signature: str) -> None:
        text = f'<ir_version: 9, opset_import: ["": 20]> g {signature} {{}}'
        self.model = onnx.parser.parse_model(text)

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        result = f"t{len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def constant(self, value: Any) -> str:
        return self.apply("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def weight(self, name: str, *shape: int) -> str:
        zeros = numpy_helper.from_array(np.zeros(shape, np.float32), name)
        self.model.graph.initializer.append(zeros)
        return name

    def weights(self, layer: str, size: int, *names: str) -> list[str]:
        return [self.weight(f"{layer}.{name}", size) for name in names]

    def linear(self, layer: str, x: str, inputs: int, outputs: int) -> str:
        matrix = self.apply("Transpose", self.weight(f"{layer}.weight", outputs, inputs))
        product = self.apply("MatMul", x, matrix)
        return self.apply("Add", product, self.weight(f"{layer}.bias", outputs))

    def finish(self, result: str) -> onnx.ModelProto:
        self.model.graph.output[0].name = result
        return self.model


def make_resnet() -> onnx.ModelProto:
    g = Graph("(float[batch, 3, 224, 224] x0) => (float[batch, 1000] y)")

    def convolve(layer: str, x: str, inputs: int, outputs: int, size: int, stride: int = 1) -> str:
        filters = g.weight(f"{layer}.0.weight", outputs, inputs, size, size)
        x = g.apply("Conv", x, filters, strides=[stride] * 2, pads=[size // 2] * 4)
        norm = g.weights(f"{layer}.1", outputs, "weight", "bias", "running_mean", "running_var")
        return g.apply("BatchNormalization", x, *norm)

    x = g.apply("Relu", convolve("0", "x0", 3, 64, 7, 2))
    x = g.apply("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels, layer = 64, 3
    for stage, count in enumerate((3, 4, 6, 3)):
        for block in range(count):
            width, stride = 64 << stage, 2 if stage and not block else 1
            y = g.apply("Relu", convolve(f"{layer}.narrow", x, channels, width, 1))
            y = g.apply("Relu", convolve(f"{layer}.mix", y, width, width, 3, stride))
            y = convolve(f"{layer}.widen", y, width, 4 * width, 1)
            if not block:
                x = convolve(f"{layer}.skip", x, channels, 4 * width, 1, stride)
            x, channels, layer = g.apply("Relu", g.apply("Add", y, x)), 4 * width, layer + 1
    x = g.apply("Flatten", g.apply("GlobalAveragePool", x))
    return g.finish(g.linear(str(layer + 2), x, channels, 1000))


def make_bert() -> onnx.ModelProto:
    inputs = ", ".join(f"int64[batch, {TOKENS}] x{i}" for i in range(3))
    g = Graph(f"({inputs}) => (float[batch, {TOKENS}, 768] y)")

    def add_and_normalize(layer: str, x: str, y: str) -> str:
        parameters = g.weights(layer, 768, "weight", "bias")
        return g.apply("LayerNormalization", g.apply("Add", x, y), *parameters)

    def project(layer: str, x: str, *order: int) -> str:
        heads = g.apply("Reshape", g.linear(layer, x, 768, 768), g.constant([-1, TOKENS, 12, 64]))
        return g.apply("Transpose", heads, perm=order)

    words = g.apply("Gather", g.weight("words.weight", 30522, 768), "x0")
    segments = g.apply("Gather", g.weight("segments.weight", 2, 768), "x1")
    positions = g.apply("Slice", g.weight("positions", 512, 768), *map(g.constant, ([0], [TOKENS])))
    x = add_and_normalize("norm", g.apply("Add", words, segments), positions)
    kept = g.apply("Cast", g.apply("Unsqueeze", "x2", g.constant([1, 2])), to=1)
    hidden = g.apply("Sub", g.constant(np.float32(1)), kept)
    mask = g.apply("Mul", hidden, g.constant(np.float32(-1e4)))
    for layer in (f"layers.{i}" for i in range(12)):
        query, key = (
            project(f"{layer}.query", x, 0, 2, 1, 3),
            project(f"{layer}.key", x, 0, 2, 3, 1),
        )
        scores = g.apply("Mul", g.apply("MatMul", query, key), g.constant(np.float32(1 / 8)))
        weights = g.apply("Softmax", g.apply("Add", scores, mask))
        mixed = g.apply("MatMul", weights, project(f"{layer}.value", x, 0, 2, 1, 3))
        mixed = g.apply("Transpose", mixed, perm=[0, 2, 1, 3])
        mixed = g.apply("Reshape", mixed, g.constant([-1, TOKENS, 768]))
        x = add_and_normalize(f"{layer}.first_norm", x, g.linear(f"{layer}.join", mixed, 768, 768))
        wide = g.apply("Gelu", g.linear(f"{layer}.feed.0", x, 768, 3072))
        x = add_and_normalize(
            f"{layer}.second_norm", x, g.linear(f"{layer}.feed.2", wide, 3072, 768)
        )
    return g.finish(x)


def make_product() -> onnx.ModelProto:
    matrix = "float16[batch, batch]"
    g = Graph(f"({matrix} x0, {matrix} x1) => ({matrix} y)")
    return g.finish(g.apply("MatMul", "x0", "x1"))


GRAPHS: dict[str, Callable[[], onnx.ModelProto]] = {
    "resnet50": make_resnet,
    "bert": make_bert,
    "product": make_product,
}
