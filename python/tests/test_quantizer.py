"""`--quantize`, `--calibrate` and `--keep-float`."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_support import build, normal
from support import PRODUCT, command, refusal, write_model

import dlc

NETWORK = """
    [first] a = Conv<pads=[1, 1, 1, 1]>(x, w1) b = Relu(a)
    c = MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>(b)
    [depthwise] d = Conv<pads=[1, 1, 1, 1], group=32>(c, w2)
    [pointwise] e = Conv(d, w3) f = Add(e, c) g = Flatten(f)
    [head] y = MatMul(g, w4)"""


@pytest.fixture
def network():
    shapes = {"w1": (32, 3, 3, 3), "w2": (32, 1, 3, 3), "w3": (32, 32, 1, 1), "w4": (512, 2000)}
    weights = {name: normal(*shape) / 4 for name, shape in shapes.items()}
    onnx.save(build("float[n, 3, 8, 8] x", NETWORK, ["y"], **weights), "model.onnx")
    np.savez("samples.npz", x=normal(40, 3, 8, 8))
    return "model.onnx"


def measure_error(model, inputs, **options):
    actual, exact = (dlc.compile(model, **each).run(inputs)["y"] for each in (options, {}))
    return np.linalg.norm(actual - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("options", "bits", "errors"),
    [
        ({"quantize": "int8"}, 8, (3e-3, 2.5e-2)),
        ({"quantize": "int8", "calibrate": "samples.npz"}, 8, (3e-3, 4e-2)),
        # Rounding to the nearest of 16 steps that reach the largest weight gives 8.6%.
        ({"quantize": "int4"}, 4.5, (5e-2, 8.4e-2)),
    ],
    ids=["dynamic", "static", "int4"],
)
def test_a_library_is_small_and_close(network, options, bits, errors):
    assert errors[0] < measure_error(network, {"x": normal(9, 3, 8, 8)}, **options) < errors[1]
    dlc.compile(network, "model.so", **options)
    assert Path("model.so").stat().st_size < 512 * 2000 * bits / 8 + 200_000


def test_nodes_are_left_out_by_pattern(network):
    inputs = {"x": normal(2, 3, 8, 8)}
    assert measure_error(network, inputs, quantize="int8", keep_float=["head", "*wise"]) > 1e-3
    flags = [network, "-o", "model.so", "--quantize=int8"]
    command(*flags, "--keep-float=h?ad")
    assert Path("model.so").stat().st_size > 512 * 2000 * 4
    assert "matches 'tail'" in refusal(*flags, "--keep-float=tail")
    assert "nothing to quantise" in refusal(*flags, "--keep-float=*")


def test_the_report_blames_the_layer_with_an_outlier():
    w1 = normal(64, 64)
    w1[0] = 3000
    x = normal(5, 64) * (np.arange(64) > 0)
    nodes = "[good] a = MatMul(x, w0) b = MatMul(x, w1) y = Add(a, b)".replace(" b =", " [bad] b =")
    onnx.save(build("float[n, 64] x", nodes, ["y"], w0=normal(64, 64), w1=w1), "model.onnx")
    np.savez_compressed("samples.npz", x=x)
    output = command("model.onnx", "-o", "model.so", "--quantize=int8", "--calibrate=samples.npz")
    stated = float(re.search(r"y: relative error (\S+) against the float model, on 5", output)[1])
    actual = measure_error("model.onnx", {"x": x.astype(np.float32)}, quantize="int8")
    assert stated == pytest.approx(actual, 0.1)
    assert re.findall(r"e[-+]\d+  (\w+)", output) == ["bad", "good"]


def test_a_large_table_is_quantised_by_row():
    table = normal(2000, 64) * np.float32(10) ** (np.arange(2000)[:, None] % 5)
    onnx.save(build("int64[n] i", "y = Gather(t, i)", ["y"], t=np.float32(table)), "model.onnx")
    y = dlc.compile("model.onnx", "model.so", quantize="int8").run({"i": np.arange(10)})["y"]
    assert (abs(y - table[:10]) <= abs(table[:10]).max(1, keepdims=True) / 250).all()
    assert Path("model.so").stat().st_size < table.size + 120_000


def test_rows_of_zeros_and_of_nan_stay_apart():
    onnx.save(build("float[n, 64] x", "y = MatMul(x, w)", ["y"], w=normal(64, 32)), "model.onnx")
    x = normal(4, 64)
    x[0], x[1, 5], x[2] = 0, np.nan, x[2] * 1e20
    y = dlc.compile("model.onnx", quantize="int8").run({"x": x})["y"]
    assert (y[0] == 0).all()
    assert np.isnan(y[1]).all()
    np.testing.assert_allclose(
        y[2:] / [[1e20], [1]], x[2:] @ normal(64, 32) / [[1e20], [1]], atol=0.4
    )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"image": normal(2, 3, 8, 8)}, "no array for the input 'x'; the file has: image"),
        ({"x": normal(2, 3)}, "array 'x': it has 2 axes"),
        ({"x": normal(0, 3, 8, 8)}, "too few rows"),
        ({"x": normal(2, 8, 8, 3)}, "sample 0"),
        ({"x": np.full((2, 3, 8, 8), np.nan)}, "it holds NaN"),
        ({"x": np.full((2, 3, 8, 8), np.inf, np.float32)}, "infinite or NaN"),
        ({"x": np.array(["a"])}, "array 'x'"),
        (None, "not a .npz file"),
    ],
)
def test_bad_samples(network, arrays, message):
    np.savez("bad.npz", **arrays) if arrays else Path("bad.npz").write_text("x\n1\n")
    assert message in refusal(network, "-o", "model.so", "--quantize=int8", "--calibrate=bad.npz")
    assert not Path("model.so").exists()


def test_what_cannot_be_quantised(network):
    flags = [network, "-o", "model.so"]
    assert "need --quantize" in refusal(*flags, "--calibrate=samples.npz")
    assert "compiled in" in refusal(*flags, "--quantize=int8", "--external-weights")
    write_model(network, PRODUCT)
    assert "nothing to quantise" in refusal(*flags, "--quantize=int4")


def test_new_samples_are_not_served_from_the_cache(network):
    inputs = {"x": normal(2, 3, 8, 8) * 10}
    options = {"quantize": "int8", "calibrate": "samples.npz"}
    assert measure_error(network, inputs, **options) > 0.3
    np.savez("samples.npz", x=inputs["x"])
    assert measure_error(network, inputs, **options) < 0.04
