"""The operators of ONNX Runtime's optimisers, the retired ones, and GGUF's block formats."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_support import assert_agrees, assert_gives, build, compile_model, ints, normal

import dlc


@pytest.mark.parametrize(
    ("activation", "numbers"),
    [("Relu", None), ("Sigmoid", None), ("Tanh", None), ("LeakyRelu", [0.3]),
     ("Clip", [-0.5, 2.0]), ("HardSigmoid", [0.3, 0.4])],
)  # fmt: skip
@pytest.mark.parametrize("residual", ["", ", z"])
def test_fused_conv(activation, numbers, residual):
    given = f", activation_params = {numbers}" if numbers else ""
    node = f"""y = com.microsoft.FusedConv<activation = "{activation}"{given},
        pads = [1, 1, 1, 1]>(x, w, b{residual})"""
    model = build(
        "float[n, 3, 6, 5] x, float[n, 4, 6, 5] z", node, "y", w=normal(4, 3, 3, 3), b=normal(4)
    )
    assert_agrees(model, {"x": normal(2, 3, 6, 5), "z": normal(2, 4, 6, 5)})


@pytest.mark.parametrize(
    "activation",
    ["Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "Elu", "LeakyRelu", "ThresholdedRelu",
     "HardSigmoid", "Selu", "ScaledTanh", "ParametricSoftplus"],
)  # fmt: skip
def test_fused_gemm(activation):
    node = f"""y = com.microsoft.FusedGemm<activation = "{activation}", activation_alpha = 0.7,
        activation_beta = 0.4, activation_gamma = 1.2, alpha = 0.5, transB = 1>(x, w, b)"""
    assert_agrees(
        build("float[n, 6] x", node, "y", w=normal(5, 6), b=normal(5)), {"x": normal(7, 6)}
    )


@pytest.mark.parametrize(
    "node",
    ["Affine<alpha = 0.5, beta = 2.0>(x)", "Scale<scale = 3.0>(x)",
     "ScaledTanh<alpha = 0.5, beta = 2.0>(x)", "ParametricSoftplus<alpha = 0.5, beta = 2.0>(x)",
     "ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0]>(x)", "Crop<border = [1, 2, 3, 0]>(x)",
     "Crop<border = [1, 2, 0, 0], scale = [3, 4]>(x)", "DynamicSlice(x, starts, ends, axes)"],
)  # fmt: skip
def test_retired(node):
    bounds = {"starts": ints(1), "ends": ints(-2), "axes": ints(3)}
    assert_agrees(
        build("float[n, 3, h, w] x", f"y = {node}", "y", 9, **bounds), {"x": normal(2, 3, 6, 7)}
    )


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_distances(metric):
    model = build(
        "float[n, k] a, float[m, k] b", f'y = com.microsoft.CDist<metric = "{metric}">(a, b)', "y"
    )
    compiled = assert_agrees(model, {"a": normal(5, 7), "b": normal(19, 7)})
    far = normal(1, 7) + 1e4
    assert_gives(compiled, {"a": far, "b": far}, y=[[0]])


def test_max_roi_pool():
    node = "y = MaxRoiPool<pooled_shape = [3, 2], spatial_scale = 0.5>(x, r)"
    regions = np.random.default_rng(0).integers(-6, 30, (60, 5)).astype(np.float32)
    regions[:, 0] %= 2
    assert_agrees(
        build("float[2, 3, h, w] x, float[n, 5] r", node, "y"),
        {"x": normal(2, 3, 9, 11), "r": regions},
    )


def test_max_unpool_into_a_given_shape():
    nodes = """p, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        s = Shape(x) y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, i, s)"""
    assert_agrees(build("float[1, 2, h, w] x", nodes, "y"), {"x": normal(1, 2, 5, 7)})


@pytest.mark.parametrize("normalizes", [0, 1])
@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity", "swiglu"])
def test_experts(activation, normalizes):
    gated = ", swiglu_fusion = 1, swiglu_limit = 1.5, activation_alpha = 1.7, activation_beta = 1.0"
    inner = 24 if activation == "swiglu" else 12
    node = f"""y = com.microsoft.MoE<k = 2, activation_type = "{activation}",
        normalize_routing_weights = {normalizes}
        {gated if inner == 24 else ""}>(x, r, w1, b1, w2, b2)"""
    weights = {
        "w1": normal(5, inner, 8),
        "b1": normal(5, inner),
        "w2": normal(5, 8, 12),
        "b2": normal(5, 8),
    }
    model = build("float[b, t, 8] x, float[n, 5] r", node, "y", **weights)
    assert_agrees(
        model, *({"x": normal(b, t, 8), "r": normal(b * t, 5)} for b, t in [(1, 1), (2, 9)])
    )


@pytest.mark.parametrize(
    ("attributes", "more"),
    [("", ["", "", "", "", "sink"]), (", smooth_softmax = 1", []), (", causal = 0", [])],
)
def test_group_query_attention(attributes, more):
    node = f"""y, pk, pv = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2
        {attributes}>(q, k, v, "", "", lengths, total)"""
    inputs = (
        "float[1, t, 32] q, float[1, t, 16] k, float[1, t, 16] v, int32[1] lengths, int32 total"
    )
    model = build(inputs, node, ["y", "pk", "pv"], sink=normal(4))
    model.graph.node[0].input.extend(more)
    feeds = {"q": normal(1, 5, 32), "k": normal(1, 5, 16), "v": -normal(1, 5, 16)}
    assert_agrees(model, feeds | {"lengths": np.int32([4]), "total": np.int32(5)})


def test_group_query_attention_normalizes_heads():
    inputs = "float[1, t, 32] q, float[1, t, 16] k, int32[1] lengths, int32 total"
    node = """y = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2,
        k_norm_epsilon = 0.5>(q, k, v, "", "", lengths, total)"""
    weights = {"v": normal(1, 5, 16), "qw": normal(8), "kw": 1 - normal(8)}
    plain, model = (build(inputs, node, "y", **weights) for _ in range(2))
    model.graph.node[0].input.extend([""] * 7 + ["qw", "kw"])

    def normalize(x, weight, epsilon):
        heads = x.reshape(-1, 8)
        return (heads / np.sqrt((heads**2).mean(1, keepdims=True) + epsilon) * weight).reshape(
            x.shape
        )

    feeds = {
        "q": normal(1, 5, 32),
        "k": -normal(1, 5, 16),
        "lengths": np.int32([4]),
        "total": np.int32(5),
    }
    normalized = {
        "q": normalize(feeds["q"], weights["qw"], 1e-6),
        "k": normalize(feeds["k"], weights["kw"], 0.5),
    }
    expected = compile_model(plain).run(feeds | normalized)
    assert_gives(compile_model(model), feeds, **expected)


def test_a_mask_of_dynamic_length():
    node = "y = com.microsoft.Attention<num_heads = 2>(x, w, b, mask)"
    model = build("float[n, t, 8] x, int32[m] mask", node, "y", w=normal(8, 24), b=normal(24))
    masks = np.int32([4, 3]), np.int32([4, 5, 1, 2])
    assert_agrees(model, *({"x": normal(2, 5, 8), "mask": mask} for mask in masks))


NORM = "t = GroupNormalization<num_groups = 2, epsilon = 0.01>(s, gamma, beta)"
FIRST, LAST = "Transpose<perm = [0, 3, 1, 2]>", "Transpose<perm = [0, 2, 3, 1]>"
NORM_ATTRIBUTES = "groups = 2, epsilon = 0.01, activation"


@pytest.mark.parametrize(
    ("fused", "plain"),
    [
        (f"GroupNorm<{NORM_ATTRIBUTES} = 0, channels_last = 0>(x, gamma, beta)",
         f"s = Identity(x) {NORM} y = Identity(t)"),
        (f"SkipGroupNorm<{NORM_ATTRIBUTES} = 1>(x, gamma, beta, x, gamma)",
         f"a = Sum(x, x, gamma) s = {FIRST}(a) {NORM} g = Sigmoid(t) m = Mul(t, g) y = {LAST}(m)"),
        ('NhwcConv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, filter, beta)',
         f'a = {FIRST}(x) f = {FIRST}(filter) c = Conv<auto_pad = "SAME_UPPER", '
         f"strides = [2, 2]>(a, f, beta) y = {LAST}(c)"),
        ("BiasAdd(rows, beta, rows)", "y = Sum(rows, beta, rows)"),
        ("BiasSplitGelu(rows, beta)",
         "s = Add(rows, beta) a, b = Split<axis = 2, num_outputs = 2>(s) "
         "g = Gelu(b) y = Mul(a, g)"),
        ("GemmFastGelu(rows, matrix, beta)",
         'p = MatMul(rows, matrix) s = Add(p, beta) y = Gelu<approximate = "tanh">(s)'),
    ],
)  # fmt: skip
def test_the_fusions_of_diffusion_models(fused, plain):
    """ONNX Runtime runs them only on a GPU, so they are compared with what they stand for."""
    weights = {
        "gamma": normal(4),
        "beta": 1 - normal(4),
        "filter": normal(4, 3, 3, 4),
        "matrix": normal(4, 4),
    }
    inputs, feeds = (
        "float[n, 4, h, 4] x, float[n, 3, 4] rows",
        {"x": normal(2, 4, 5, 4), "rows": normal(2, 3, 4)},
    )
    expected = assert_agrees(build(inputs, plain, "y", 21, **weights), feeds).run(feeds)
    assert_gives(
        compile_model(build(inputs, f"y = com.microsoft.{fused}", "y", **weights)),
        feeds,
        **expected,
    )


DECODED = "q4_0 q4_1 q5_0 q5_1 q8_0 q8_1 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4"


@pytest.mark.parametrize("name", DECODED.split())
def test_gguf_blocks(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[f"gguf:{name}"]]
    node = f'y = DequantizePacked<format = "gguf:{name}", shape = [3, {2 * elements}]>(x)'
    model = build(f"uint8[{6 * size}] x", node, "y", 29)
    x = np.random.default_rng(0).integers(0, 256, 6 * size, np.uint8)
    x[0] = 1
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    np.testing.assert_allclose(compile_model(model).run({"x": x})["y"], expected, rtol=1e-6)


def test_other_gguf_formats_are_refused():
    node = 'y = DequantizePacked<format = "gguf:iq1_s", shape = [256]>(x)'
    with pytest.raises(dlc.CompileError, match="format 'gguf:iq1_s' is not supported"):
        compile_model(build("uint8[50] x", node, "y", 29))
