"""Narrow element types, and quantised models."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_support import assert_agrees, assert_gives, build, compile_model, compile_text, normal
from onnxruntime import quantization
from support import command

pytestmark = pytest.mark.usefixtures("device")

FLOATS = ["FLOAT16", "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]
SUB_BYTE = ["FLOAT4E2M1", "INT4", "UINT4", "INT2", "UINT2"]


def describe(name):
    number = getattr(onnx.TensorProto, name)
    dtype = helper.tensor_dtype_to_np_dtype(number)
    bits = (ml_dtypes.iinfo if "INT" in name else ml_dtypes.finfo)(dtype).bits
    return number, np.arange(2**bits).astype(f"u{dtype.itemsize}").view(dtype)


def assert_same_numbers(actual, expected):
    assert actual.dtype == expected.dtype
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("name", [*FLOATS, *SUB_BYTE, "FLOAT8E8M0"])
def test_every_code_widens_as_an_input_and_as_a_weight(name):
    _, codes = describe(name)
    nodes = "a = Cast<to=1>(x) b = Cast<to=1>(w) c = Identity(w)"
    model = compile_text(f"{name.lower()}[n] x", nodes, ["a", "b", "c"], opset=25, w=codes[1:])
    outputs = model.run({"x": codes})
    assert_same_numbers(outputs["a"], codes.astype(np.float32))
    assert_same_numbers(outputs["b"], codes[1:].astype(np.float32))
    assert_same_numbers(outputs["c"], codes[1:])


@pytest.mark.parametrize("name", [*FLOATS, "FLOAT4E2M1"])
def test_narrowing_rounds_at_and_around_every_tie(name):
    number, codes = describe(name)
    with np.errstate(all="ignore"):
        values = np.unique(codes.astype(np.float64))
        values = values[np.isfinite(values)]
        values = np.append(values, 2 * values[-1] - values[-2])
        ties = ((values[1:] + values[:-1]) / 2).astype(np.float32)
        around = [np.nextafter(ties, np.float32(way)) for way in (-np.inf, np.inf)]
        x = np.concatenate([ties, *around, np.float32([0, 1e-45, 3e38, np.inf])])
        x = np.concatenate([x, -x])
        expected = x.astype(codes.dtype)
    model = compile_text("float[n] x", f"y = Cast<to={number}, saturate=0>(x)", ["y"], opset=25)
    assert_same_numbers(model.run({"x": x})["y"], expected)


def test_halves_are_computed_in_single_precision():
    model = compile_text("float16[n] x", "y = ReduceMean(x)", ["y"])
    assert model.run({"x": np.full(100_000, 3, np.float16)})["y"] == np.float16(3)


@pytest.mark.parametrize("name", ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2", "INT4"])
def test_the_command_reads_narrow_files(name):
    codes = describe(name)[1][-7:-4]
    onnx.save(build(f"{name.lower()}[n] x", "y = Cast<to=1>(x)", ["y"], opset=25), "m.onnx")
    command("m.onnx", "-o", "m.so")
    np.save("x.npy", codes)
    onnx.save_tensor(onnx.numpy_helper.from_array(codes), "x.pb")
    for file in ("x.npy", "x.pb"):
        command("run", "m.so", file, "-o", "out")
        assert_same_numbers(np.load("out/y.npy"), codes.astype(np.float32))


def library_bytes():
    command("model.onnx", "-o", "model.so")
    return Path("model.so").stat().st_size


@pytest.mark.parametrize(("name", "bits"), [("INT8", 8), ("UINT4", 4), ("FLOAT8E4M3FN", 8)])
@pytest.mark.parametrize("product", ["MatMul", "Gemm<transB=1>"])
def test_quantised_weights_stay_narrow(name, bits, product):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name))
    codes = np.random.default_rng(0).integers(0, 15, (1024, 1024)).astype(dtype)
    scales = abs(normal(32, 1024)) / 100
    nodes = f"w = DequantizeLinear<axis=0, block_size=32>(codes, scales) y = {product}(x, w)"
    model = compile_text("float[n, 1024] x", nodes, ["y"], opset=21, codes=codes, scales=scales)
    assert library_bytes() < codes.size * bits / 8 + scales.nbytes + 150_000

    weights = codes.astype(np.float64) * scales.repeat(32, 0)
    for rows in (1, 50):
        x = normal(rows, 1024)
        expected = x @ (weights if product == "MatMul" else weights.T)
        np.testing.assert_allclose(model.run({"x": x})["y"], expected, 1e-4, 1e-4)


@pytest.mark.parametrize("zeros", ["none", "packed", "float"])
@pytest.mark.parametrize(("bits", "depth"), [(4, 256), (4, 80), (8, 96)])
def test_matmul_n_bits(bits, depth, zeros):
    rng, blocks = np.random.default_rng(0), -(-depth // 32)
    constants = {
        "b": rng.integers(0, 256, (300, blocks, 4 * bits), np.uint8),
        "s": normal(300 * blocks) / 2**bits,
        "bias": normal(300),
    }
    if zeros == "packed":
        constants["z"] = rng.integers(0, 256, 300 * -(-blocks * bits // 8), np.uint8)
    elif zeros == "float" and bits == 4:
        constants["z"] = normal(300, blocks).ravel() + 8
    zero = "z" if "z" in constants else '""'
    nodes = f"""y = com.microsoft.MatMulNBits<K={depth}, N=300, bits={bits}, block_size=32>(
        x, b, s, {zero}, "", bias)"""
    model = build(f"float[n, m, {depth}] x", nodes, ["y"], **constants)
    assert_agrees(model, {"x": normal(1, 1, depth)}, {"x": normal(2, 9, depth)})


# Its averages are of odd counts, which never fall half-way between two quantised values.
NETWORK = """
    a = Conv<pads=[1, 1, 1, 1]>(x, w1, b1)
    b = LeakyRelu(a)
    c = Conv<group=16, pads=[1, 1, 1, 1]>(b, w2)
    d = Sigmoid(c)
    e = Mul(c, d)
    f = Add(e, b)
    g = Concat<axis=1>(f, a)
    h = AveragePool<kernel_shape=[3, 3], strides=[2, 2]>(g)
    i = GlobalAveragePool(h)
    j = Flatten(i)
    k = Gemm<transB=1>(j, w3, b3)
    l = MatMul(k, w4)
    y = Softmax(l)"""


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.samples = iter([{"x": normal(n, 3, 8, 8)} for n in (4, 5)])

    def get_next(self):
        return next(self.samples, None)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_models_from_onnx_runtimes_quantiser(form, per_channel):
    shapes = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 1, 3, 3), "w3": (24, 32), "b3": (24,)}
    weights = {name: normal(*shape) / 4 for name, shape in (shapes | {"w4": (24, 10)}).items()}
    model = build("float[n, 3, 8, 8] x", NETWORK, [], opset=17, **weights)
    model.graph.output.append(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["n", 10]))
    del model.opset_import[1:]
    onnx.save(model, "float.onnx")
    # Unsigned bytes on both sides, since x86's mixed product saturates in the peer.
    options = {"per_channel": per_channel, "weight_type": quantization.QuantType.QUInt8}
    if form == "dynamic":
        quantization.quantize_dynamic("float.onnx", "small.onnx", **options)
    else:
        quantization.quantize_static(
            "float.onnx",
            "small.onnx",
            Samples(),
            quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            **options,
        )
    small = onnx.load("small.onnx")
    assert any("Quant" in node.op_type for node in small.graph.node)
    assert_agrees(small, {"x": normal(2, 3, 8, 8)})


def test_integer_products_are_exact():
    a = np.full((3, 5000), 255, np.uint8)
    b = np.random.default_rng(0).integers(-128, -120, (5000, 40), np.int8)
    model = compile_model(build("uint8[m, 5000] a", "y = MatMulInteger(a, b)", ["y"], b=b))
    np.testing.assert_array_equal(model.run({"a": a})["y"], a.astype(np.int32) @ b, strict=True)


@pytest.mark.parametrize("per_channel", [False, True])
def test_quantised_recurrent_layer(per_channel):
    weights = {"w": normal(2, 32, 5) / 2, "r": normal(2, 32, 8) / 2, "b": normal(2, 64)}
    nodes = 'y = LSTM<hidden_size=8, direction="bidirectional">(x, w, r, b)'
    model = build("float[n, 1, 5] x", nodes, [], opset=17, **weights)
    model.graph.output.append(
        helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None] * 4)
    )
    del model.opset_import[1:]
    onnx.save(model, "float.onnx")
    options = {"per_channel": per_channel, "weight_type": quantization.QuantType.QUInt8}
    quantization.quantize_dynamic("float.onnx", "small.onnx", **options)
    small = onnx.load("small.onnx")
    assert [node.op_type for node in small.graph.node] == ["DynamicQuantizeLSTM"]
    assert_agrees(small, {"x": normal(6, 1, 5)})


def test_a_scale_of_dynamic_size_is_for_the_tensor_or_for_each_column():
    model = compile_text("int8[2, 3] x, float[n] s", "y = DequantizeLinear(x, s)", ["y"])
    x = np.int8([[1, 2, 3], [-4, 5, 6]])
    for scale in (normal(1), normal(3)):
        assert_gives(model, {"x": x, "s": scale}, y=x * scale)
