"""The kernels that a GPU has in place of a processor's: scans, scatters, attention and codes."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_support import build, normal, softmax
from quantized_support import blocked_matmul
from support import command, needs_tool, run

import dlc

ELEMENTS = {"float": np.float32, "double": np.float64, "int32": np.int32, "int64": np.int64}


def compile_for_gpu(model, **options):
    onnx.save(model, "model.onnx")
    return dlc.compile("model.onnx", target="cuda", **options)


def emit_ptx(*options, model="model.onnx"):
    return command(model, "--target=cuda", "--emit=ptx", *options)


def draw_integers(element, *shape):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(ELEMENTS[element])


@pytest.mark.parametrize("element", ["float", "int64"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
def test_scans(element, axis, reverse):
    nodes = f"y = CumSum<reverse={reverse}>(x, axis)"
    model = compile_for_gpu(build(f"{element}[m, n] x", nodes, ["y"], axis=axis))
    turn = (lambda x: np.flip(x, axis)) if reverse else np.asarray
    for shape in (0, 300), (300, 0), (3, 256), (3, 257), (1, 5000), (1000, 3):
        x = draw_integers(element, *shape)
        assert_array_equal(model.run({"x": x})["y"], turn(turn(x).cumsum(axis)))


@pytest.mark.parametrize("element", ["float", "int32", "int64"])
@pytest.mark.parametrize("reduction", ["none", "add", "max", "min", "mul"])
@pytest.mark.parametrize("row", [(), (12,)])
def test_scatters_keep_the_order_of_repeated_indices(element, reduction, row):
    rest = "".join(f", {size}" for size in row)
    inputs = f"{element}[m{rest}] x, int64[n, 1] i, {element}[n{rest}] u"
    nodes = f'y = ScatterND<reduction="{reduction}">(x, i, u)'
    model = compile_for_gpu(build(inputs, nodes, ["y"]))
    combine = {"add": np.add, "max": np.maximum, "min": np.minimum, "mul": np.multiply}
    for count in 0, 5, 200:
        x, u = (
            normal(size, *row) if element == "float" else draw_integers(element, size, *row)
            for size in (70, count)
        )
        i = np.random.default_rng(count).integers(-70, 70, (count, 1))
        expected = x.copy()
        for (index,), update in zip(i, u, strict=True):
            expected[index] = combine.get(reduction, lambda _, new: new)(expected[index], update)
        assert_array_equal(model.run({"x": x, "i": i, "u": u})["y"], expected)
    i[77] = 70
    with pytest.raises(dlc.RunError, match="out of range"):
        model.run({"x": x, "i": i, "u": u})


def test_compaction():
    nodes = "y = NonZero(keep)  z = Compress(x, keep)"
    model = compile_for_gpu(build("float[n] x, bool[n] keep", nodes, ["y", "z"]))
    for count in 0, 9, 3001:
        x = normal(count)
        y, z = model.run({"x": x, "keep": x > 0.3}).values()
        assert_array_equal(y, np.nonzero(x > 0.3))
        assert_array_equal(z, x[x > 0.3])


ATTENTION = "export fn main(q: {0}[2, m, {1}], k: {0}[2, n, {1}], v: {0}[2, n, {1}]) = {2}"
PRECISIONS = {"f64": 1e-12, "fp32": 1e-5, "tf32": 4e-3, "fp16": 4e-3, "bf16": 3e-2}


def write_attention(precision, head, causal=True):
    body = f"attention(q, k, v, causal={str(causal).lower()})"
    Path("net.dl").write_text(ATTENTION.format("f64" if precision == "f64" else "f32", head, body))
    return "fp32" if precision == "f64" else precision


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("head", [20, 128])
def test_causal_attention(precision, head):
    model = dlc.compile("net.dl", precision=write_attention(precision, head), target="cuda")
    for m, n in (1, 1), (3, 300), (135, 135), (20, 200):
        q, k, v = np.random.default_rng(m).standard_normal((3, 2, n, head))
        q, k, v = (x.astype(model.inputs[0].dtype) for x in (q[:, :m], k, v))
        scores = q.astype(float) @ k.swapaxes(1, 2) / np.sqrt(head)
        expected = softmax(np.where(np.tri(m, n, n - m), scores, -np.inf)) @ v
        (y,) = model.run({"q": q, "k": k, "v": v}).values()
        assert_allclose(y, expected, rtol=0, atol=PRECISIONS[precision] * abs(expected).max())


def test_hidden_blocks_of_keys_are_skipped():
    """A NaN among their values would survive its weight of zero."""
    model = dlc.compile("net.dl", precision=write_attention("fp16", 16), target="cuda")
    q = v = normal(2, 256, 16)
    (y,) = model.run(
        {"q": q, "k": q, "v": np.where(np.arange(256)[:, None] < 128, v, np.nan)}
    ).values()
    assert_array_equal(np.isnan(y).any((0, 2)), np.arange(256) >= 128)


@needs_tool("ptxas")
@pytest.mark.parametrize("precision", PRECISIONS)
def test_attention_assembles_without_spills(precision):
    emit_ptx(f"--precision={write_attention(precision, 128)}", "-o", "net.ptx", model="net.dl")
    assert ".entry softmax" not in Path("net.ptx").read_text()
    assert run("ptxas", "-arch=sm_80", "--warn-on-spills", "--warning-as-error", "net.ptx") == ""


@pytest.mark.parametrize("activations", ["int8", "uint8"])
@pytest.mark.parametrize(("k", "n"), [(24, 40), (67, 130), (256, 64)])
def test_products_of_bytes_are_exact_on_tensor_cores(activations, k, n):
    random = np.random.default_rng(k)
    w = random.integers(-128, 128, (k, n), np.int8)
    zero = np.array(3, activations)
    nodes = "y = MatMulInteger(x, w, zero)"
    model = compile_for_gpu(build(f"{activations}[m, {k}] x", nodes, ["y"], w=w, zero=zero))
    assert re.search(r"mma\.sync\S*m16n8k32\S*\.s8\.s8", emit_ptx())
    for m in 1, 70:
        x = random.integers(0, 256, (m, k)).astype(activations)
        assert_array_equal(model.run({"x": x})["y"], (x.astype(int) - 3) @ w)


@pytest.mark.parametrize("channels", [3, 32])
def test_convolutions_of_bytes(channels):
    random = np.random.default_rng(channels)
    w = random.integers(-128, 128, (24, channels, 3, 3), np.int8)
    nodes = "y = ConvInteger<pads=[1, 1, 1, 1]>(x, w, zero)"
    model = build(f"uint8[2, {channels}, 9, 9] x", nodes, ["y"], w=w, zero=np.uint8(7))
    inputs = {"x": random.integers(0, 256, (2, channels, 9, 9), np.uint8)}
    actual = compile_for_gpu(model).run(inputs)["y"]
    assert_array_equal(actual, dlc.compile("model.onnx").run(inputs)["y"])
    assert ".s8.s8" in emit_ptx()


@pytest.mark.parametrize(
    "options", [{}, {"bits": 2}, {"bits": 8}, {"has_zeros": True}, {"depth": 67}], ids=str
)
@pytest.mark.parametrize(("level", "tolerance"), [(0, 1e-5), (4, 2e-3)])
def test_weights_stay_codes(options, level, tolerance):
    model, weights = blocked_matmul(level=level, **options)
    compiled = compile_for_gpu(model)
    for rows in 0, 1, 8, 23:
        x = normal(rows, len(weights))
        limit = tolerance * abs(x @ weights).max(initial=0)
        assert_allclose(compiled.run({"x": x})["y"], x @ weights, rtol=0, atol=limit)
    assert ".entry decode" in emit_ptx()
    assert ".entry decode" not in emit_ptx("--dim", f"{compiled.inputs[0].shape[0]}=1")
