"""`dlc.backend`, beyond what the node tests ask of it."""

import numpy as np
import onnx
import pytest
from onnx_support import build, normal

import dlc
import dlc.backend


def test_inputs_by_order_or_name_and_outputs_by_both():
    model = build("float[n] a, float[n] b", "d = Sub(a, b) s = Add(a, b)", ["d", "s", "d"])
    prepared = dlc.backend.prepare(model, threads=1, rtol=1e-3)
    a, b = normal(2, 3)
    np.testing.assert_array_equal(prepared.run([a, b]), [a - b, a + b, a - b])
    np.testing.assert_array_equal(prepared.run({"b": b, "a": a})["s"], a + b)
    with pytest.raises(dlc.RunError, match="1 inputs are given"):
        prepared.run(a)


def test_run_node():
    node = onnx.helper.make_node("Clip", ["x", "", "top"], ["y"])
    (y,) = dlc.backend.run_node(node, [normal(5), np.float32(0)])
    np.testing.assert_array_equal(y, np.minimum(normal(5), 0))


def test_devices():
    assert dlc.backend.supports_device("CPU")
    assert dlc.backend.supports_device("CUDA")
    assert not dlc.backend.supports_device("CUDA:99")
    with pytest.raises(dlc.CompileError, match="TPU"):
        dlc.backend.prepare(build("float x", "y = Neg(x)", ["y"]), "TPU")
