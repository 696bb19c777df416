"""Compiles a few lines of ONNX text, and compares their results with numpy's or a peer's."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import dlc

TARGET = "cpu"


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def build(inputs, nodes, outputs, opset=19, **constants):
    """`inputs` and `nodes` are ONNX text, and `outputs` are names."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "ai.onnx.ml": 3]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => () {{ {nodes} }}")
    for name in outputs:
        model.graph.output.add(name=name)
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def compile_model(model):
    onnx.save(model, "model.onnx")
    return dlc.compile("model.onnx", target=TARGET)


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


def assert_agrees(model, *samples):
    """Compares one library with ONNX Runtime on each dict of inputs."""
    compiled = compile_model(model)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession("model.onnx", options)
    names = [output.name for output in model.graph.output]
    for inputs in samples:
        inputs = {name: np.asarray(value) for name, value in inputs.items()}
        assert_gives(compiled, inputs, **dict(zip(names, peer.run(None, inputs), strict=True)))
    return compiled


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)
