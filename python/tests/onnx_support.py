"""Compiles a few lines of ONNX text, and compares their results with numpy's."""

import numpy as np
import onnx
from onnx import numpy_helper

import dlc


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def build(inputs, nodes, outputs, opset=19, **constants):
    """`inputs` and `nodes` are ONNX text, and `outputs` are names."""
    header = f'<ir_version: 9, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => () {{ {nodes} }}")
    for name in outputs:
        model.graph.output.add(name=name)
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def compile_model(model):
    onnx.save(model, "model.onnx")
    return dlc.compile("model.onnx")


def compile_text(*arguments, **options):
    return compile_model(build(*arguments, **options))


def assert_gives(model, inputs, **expected):
    outputs = model.run(inputs)
    for name, value in expected.items():
        actual, value = outputs[name], np.asarray(value)
        assert actual.shape == value.shape, name
        if actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, value, 1e-4, 1e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(actual, value, err_msg=name)


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)
