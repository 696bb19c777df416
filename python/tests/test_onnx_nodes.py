"""The ONNX standard's node tests. Each must pass, or be refused as onnx_refusals.txt expects.

Many of them pass shapes, axes and the like as inputs, which dlc refuses. Such a test is tried
again with those inputs turned into initializers, so passing here does not mean that dlc takes
the model as it is.

A seeded share runs by default, and all of them if DLC_ALL_NODE_TESTS is set.
"""

import os
import random
import re
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import dlc

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
ALL_NAMES = sorted(folder.name for folder in NODE_TESTS.iterdir())
SHARE = 250

# The floats and booleans that decide shapes or modes. Integers all may.
PARAMETERS = {"scales", "start", "limit", "delta", "depth", "r", "t"}
NEEDS_CONSTANTS = "depending on data|constant 'scales'|Dropout in training mode"


def read_refusals():
    lines = Path(__file__).with_name("onnx_refusals.txt").read_text().splitlines()
    return [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]


REFUSALS = read_refusals()


def choose_names():
    if os.environ.get("DLC_ALL_NODE_TESTS"):
        return ALL_NAMES
    return sorted(random.Random(0).sample(ALL_NAMES, SHARE))


def load_tensors(folder, kind, values):
    return {
        value.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb"))
        for i, value in enumerate(values)
    }


def compile_with_constants(model, inputs):
    for name, array in inputs.items():
        if array.dtype.kind == "i" or name in PARAMETERS:
            model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, "model.onnx")
    return dlc.compile("model.onnx")


def check(name):
    path = NODE_TESTS / name / "model.onnx"
    data = NODE_TESTS / name / "test_data_set_0"
    model = onnx.load(path)
    try:
        compiled = dlc.compile(path)
    except dlc.CompileError as error:
        if not re.search(NEEDS_CONSTANTS, str(error)):
            raise
        compiled = compile_with_constants(model, load_tensors(data, "input", model.graph.input))

    inputs = load_tensors(data, "input", model.graph.input)
    for initializer in model.graph.initializer:
        inputs.pop(initializer.name, None)
    outputs = compiled.run(inputs)
    for output, expected in load_tensors(data, "output", model.graph.output).items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(outputs[output], expected, 1e-3, 1e-5, strict=True)
        else:
            np.testing.assert_array_equal(outputs[output], expected, strict=True)


@pytest.mark.parametrize("name", choose_names())
def test_node(name):
    causes = [cause for pattern, cause in REFUSALS if fnmatch(name, f"test_{pattern}")]
    if not causes:
        check(name)
        return
    with pytest.raises(dlc.CompileError, match="|".join(map(re.escape, causes))):
        check(name)


def test_each_expected_refusal_names_a_test():
    for pattern, _ in REFUSALS:
        assert any(fnmatch(name, f"test_{pattern}") for name in ALL_NAMES), pattern
