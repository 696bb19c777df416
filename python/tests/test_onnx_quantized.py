"""Quantised operators, and products that run on codes."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_support import assert_agrees, assert_gives, build, compile_model, normal
from quantized_support import blocked_matmul, codes, exact_in_bytes
from support import command

import dlc


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3", "x86-64"])
@pytest.mark.parametrize(
    "options",
    [{}, {"bits": 2}, {"bits": 8}, {"has_zeros": True}, {"block": 16}, {"block": 128}],
    ids=str,
)
def test_blocks_of_activations_are_rounded_to_bytes(options, cpu):
    model, weights = blocked_matmul(**options)
    onnx.save(model, "model.onnx")
    compiled = dlc.compile("model.onnx", cpu=cpu)
    for rows in (0, 1, 23):
        x = exact_in_bytes(rows, 96)
        np.testing.assert_allclose(compiled.run({"x": x})["y"], x @ weights, 1e-4, 1e-2)
    x = normal(7, 96)
    error = np.linalg.norm(compiled.run({"x": x})["y"] - x @ weights) / np.linalg.norm(x @ weights)
    assert 1e-3 < error < 1e-2


@pytest.mark.parametrize(("level", "precision"), [(0, None), (3, None), (4, "fp32")])
def test_activations_stay_floats_unless_allowed(level, precision):
    model, weights = blocked_matmul(level=level)
    onnx.save(model, "model.onnx")
    x = normal(5, 96)
    assert_gives(dlc.compile("model.onnx", precision=precision), {"x": x}, y=x @ weights)


def test_a_row_that_is_not_finite_spoils_only_itself():
    model, weights = blocked_matmul()
    x = exact_in_bytes(5, 96)
    x[0, 3], x[1, 40], x[2], x[3] = np.nan, np.inf, 0, x[3] * 1e30
    y = compile_model(model).run({"x": x})["y"]
    assert not np.isfinite(y[:2]).any()
    np.testing.assert_allclose(
        y[2:] / [[1], [1e30], [1]], x[2:] @ weights / [[1], [1e30], [1]], 1e-4, 1e-2
    )


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize("depth", [64, 24])
def test_matmul_bnb4(kind, depth):
    attributes = f"K={depth}, N=20, block_size=32, quant_type={kind}"
    nodes = f"y = com.microsoft.MatMulBnb4<{attributes}>(x, b, s)"
    constants = {"b": codes(np.uint8, depth * 10), "s": abs(normal(depth * 20 // 32))}
    model = build(f"float[n, {depth}] x", nodes, ["y"], **constants)
    assert_agrees(model, {"x": normal(1, depth)}, {"x": normal(9, depth)})


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("name", "bits", "axis"), [("UINT8", 4, 1), ("UINT8", 8, 1), ("INT4", 4, 1), ("UINT4", 4, 0)]
)
def test_gather_block_quantized(name, bits, axis, has_zeros):
    def make(*shape):
        if name == "UINT8":
            return codes(np.uint8, shape[0], shape[1] * bits // 8)
        dtype = helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name))
        return (codes(np.int8 if name == "INT4" else np.uint8, *shape) >> 4).astype(dtype)

    blocks = (32, 4) if axis == 1 else (2, 64)
    constants = {"data": make(32, 64), "s": normal(*blocks)}
    if has_zeros:
        constants["z"] = make(*blocks)
    attributes = f"bits={bits}, block_size=16, quantize_axis={axis}"
    nodes = f"y = com.microsoft.GatherBlockQuantized<{attributes}>(data, i, s{', z' * has_zeros})"
    model = build("int64[2, n] i", nodes, ["y"], opset=21, **constants)
    assert_agrees(model, {"i": np.int64([[0, 31, -1], [17, 17, 4]])})


def test_qlinear_where():
    nodes = "z = com.microsoft.QLinearWhere(c, x, s1, z1, y, s2, z2, s3, z3)"
    scales = {"s1": np.float32(0.13), "s2": np.float32(0.071), "s3": np.float32(0.097)}
    zeros = {"z1": np.uint8(3), "z2": np.uint8(200), "z3": np.uint8(100)}
    model = build("bool[n, 1] c, uint8[n, 9] x, uint8[9] y", nodes, ["z"], **scales, **zeros)
    inputs = {"c": normal(8, 1) > 0, "x": codes(np.uint8, 8, 9), "y": codes(np.uint8, 9)}
    assert_agrees(model, inputs)


@pytest.mark.parametrize("per_column", [False, True])
def test_qattention(per_column):
    shape = (48,) if per_column else ()
    constants = {
        "w": codes(np.uint8, 16, 48),
        "bias": normal(48),
        "xs": np.float32(0.01),
        "ws": np.float32(0.002 + abs(normal(*shape)) / 1000),
        "xz": np.uint8(120),
        "wz": codes(np.uint8, *shape) // 8 + np.uint8(112),
    }
    nodes = "y = com.microsoft.QAttention<num_heads=2>(x, w, bias, xs, ws, lengths, xz, wz)"
    model = build("uint8[2, n, 16] x, int32[2] lengths", nodes, ["y"], **constants)
    assert_agrees(model, {"x": codes(np.uint8, 2, 5, 16), "lengths": np.int32([5, 3])})


def test_qembed_layer_normalization():
    shapes = {"word": (20, 8), "place": (9, 8), "segment": (2, 8), "gamma": (8,), "beta": (8,)}
    constants = {name: codes(np.uint8, *shape) for name, shape in shapes.items()}
    scales = {f"{name}_s": np.float32(0.01 + i / 100) for i, name in enumerate(shapes)}
    zeros = {f"{name}_z": np.uint8(100 + i) for i, name in enumerate(shapes)}
    operands = ", ".join(["ids, kinds", *constants, "mask", *scales, *zeros])
    nodes = f"y, lengths = com.microsoft.QEmbedLayerNormalization({operands})"
    inputs = "int32[1, n] ids, int32[1, n] kinds, int32[1, n] mask"
    model = build(inputs, nodes, ["y", "lengths"], **constants, **scales, **zeros)
    sample = {"ids": [[3, 19, 0]], "kinds": [[0, 1, 1]], "mask": [[1, 1, 0]]}
    assert_agrees(model, {name: np.int32(value) for name, value in sample.items()})


def test_verify_tells_ties_from_a_miscompile():
    """Each layer amplifies a code that rounds the other way."""
    layer = """q{0}, s{0}, z{0} = DynamicQuantizeLinear(x{0}) p{0} = MatMulInteger(q{0}, w, z{0})
               f{0} = Cast<to=1>(p{0}) n{0} = LayerNormalization(f{0}, gamma) x{1} = Sin(n{0}) """
    nodes = "".join(layer.format(i, i + 1) for i in range(12))
    constants = {"w": codes(np.int8, 256, 256), "gamma": normal(256)}
    onnx.save(build("float[256, 256] x0", nodes, ["x12"], **constants), "model.onnx")
    output = command("verify", "model.onnx")
    assert "the library's own codes" in output
    assert "agrees with the evaluator within 1.0e-04" in output
