"""The fused operators of ONNX Runtime's transformer optimiser, against that runtime."""

import numpy as np
import pytest
from onnx_support import assert_agrees, build, compile_model, ints, normal

import dlc

pytestmark = pytest.mark.usefixtures("device")


def declare(name, x):
    """With a dynamic size for the first axis."""
    sizes = f"[{', '.join(['?', *map(str, x.shape[1:])])}]" if x.ndim else ""
    return f"{x.dtype.name.replace('float32', 'float')}{sizes} {name}"


def check(nodes, outputs, inputs, **constants):
    signature = ", ".join(declare(name, x) for name, x in inputs.items())
    model = build(signature, nodes.replace("ms.", "com.microsoft."), outputs, opset=16, **constants)
    assert_agrees(model, inputs)


def test_activations_and_products():
    nodes = """
        a = ms.Gelu(x)
        b = ms.BiasGelu(x, bias)
        c = ms.FastGelu(x, bias)
        d = ms.QuickGelu<alpha=1.5>(x)
        e = ms.FusedMatMul<alpha=0.5, transB=1>(x, x)
        f = ms.FusedMatMul<transA=1, transBatchA=1, transBatchB=1>(x, x)"""
    check(nodes, list("abcdef"), {"x": normal(2, 5, 8) * 3}, bias=normal(8))


def test_normalisations():
    nodes = """
        a, m, v, sum = ms.SkipLayerNormalization(x, skip, scale, shift, bias)
        b, m2, v2, sum2 = ms.SkipSimplifiedLayerNormalization<epsilon=0.1>(x, skip, scale)
        c = SimplifiedLayerNormalization(x, scale)
        d = LayerNormalization<axis=-1>(x, scale, shift)"""
    scale, shift, bias = normal(3, 8)
    inputs = {"x": normal(2, 5, 8), "skip": normal(2, 5, 8)[::-1] + 1}
    check(nodes, ["a", "sum", "b", "sum2", "c", "d"], inputs, scale=scale, shift=shift, bias=bias)


def test_embedding():
    nodes = "y, lengths, sum = ms.EmbedLayerNormalization(ids, kinds, w, p, k, scale, shift, mask)"
    mask = np.int32([[1, 1, 1], [1, 0, 0]])
    inputs = {"ids": np.int32([[4, 0, 2], [1, 1, 3]]), "kinds": 1 - mask, "mask": mask}
    tables = {"w": normal(5, 8), "p": normal(4, 8), "k": normal(2, 8)}
    check(nodes, ["y", "lengths", "sum"], inputs, scale=normal(8), shift=normal(8) / 2, **tables)


MASKS = [
    np.int32([7, 4]),
    np.int32([[1] * 7, [1, 1, 0, 1, 1, 0, 0]]),
    np.int32(normal(2, 3, 7) > -0.5) | np.int32([1, 0, 0, 0, 0, 0, 0]),
]


@pytest.mark.parametrize("mask", MASKS, ids=lambda mask: mask.ndim)
@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_a_cache(mask, causal):
    inputs = {"x": normal(2, 3, 16), "mask": mask, "past": normal(2, 2, 2, 4, 8)}
    nodes = f"y, present = ms.Attention<num_heads=2, unidirectional={causal}>(x, w, b, mask, past)"
    check(nodes, ["y", "present"], inputs, w=normal(16, 48) / 4, b=normal(48))

    inputs = dict(zip("qkv", normal(3, 2, 3, 16), strict=True)) | {"mask": mask}
    inputs |= dict(zip(["pk", "pv"], normal(2, 2, 2, 4, 8), strict=True))
    nodes = f"""y, keys, values = ms.MultiHeadAttention<num_heads=2, unidirectional={causal}>(
        q, k, v, b, mask, extra, pk, pv)"""
    check(nodes, ["y", "keys", "values"], inputs, b=normal(48), extra=normal(1, 2, 3, 7))


def test_attention_with_wider_values_and_a_scale():
    nodes = "y = ms.Attention<num_heads=2, qkv_hidden_sizes=[8, 8, 12], scale=0.3>(x, w, b)"
    check(nodes, ["y"], {"x": normal(2, 5, 6)}, w=normal(6, 28), b=normal(28))


def test_cross_attention_with_split_keys():
    inputs = {"q": normal(2, 3, 16), "k": normal(2, 2, 9, 8), "v": normal(2, 2, 9, 8) + 1}
    check("y = ms.MultiHeadAttention<num_heads=2>(q, k, v)", ["y"], inputs)


ANGLES = {"cos": np.cos(normal(20, 8)), "sin": np.sin(normal(20, 8))}


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ("interleaved=0", (2, 3, 32)),
        ("interleaved=1", (2, 4, 3, 16)),
        ("num_heads=2, rotary_embedding_dim=16", (2, 3, 48)),
    ],
)
@pytest.mark.parametrize("positions", [ints(5), ints(0, 1, 2, 9, 4, 7).reshape(2, 3)], ids=len)
def test_rotary_embedding(options, shape, positions):
    nodes = f"y = ms.RotaryEmbedding<{options}>(x, at, cos, sin)"
    check(nodes, ["y"], {"x": normal(*shape), "at": positions}, **ANGLES)


@pytest.mark.parametrize(
    "options",
    ["do_rotary=0", "do_rotary=1, rotary_interleaved=1", "local_window_size=3, softcap=2.0"],
)
@pytest.mark.parametrize(("batch", "past", "tokens"), [(2, 0, 5), (2, 6, 1), (1, 4, 3)])
def test_grouped_queries(options, batch, past, tokens):
    inputs = {
        "q": normal(batch, tokens, 64),
        "k": normal(batch, tokens, 32),
        "v": normal(batch, tokens, 32)[..., ::-1],
        "pk": normal(batch, 2, past, 16),
        "pv": normal(batch, 2, past, 16) + 1,
        "last": np.full(batch, past + tokens - 1, np.int32),
        "total": np.array(past + tokens, np.int32),
    }
    nodes = f"""y, keys, values = ms.GroupQueryAttention<num_heads=4, kv_num_heads=2, {options}>(
        q, k, v, pk, pv, last, total, cos, sin)"""
    check(nodes, ["y", "keys", "values"], inputs, **ANGLES)


@pytest.mark.parametrize("queries", [1, 3])
def test_unidirectional_cross_attention(queries):
    nodes = "y = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(q, k, k)"
    model = build("float[1, n, 8] q, float[1, m, 8] k", nodes, ["y"])
    assert_agrees(model, {"q": normal(1, queries, 8), "k": normal(1, 5, 8)})


def test_a_cache_of_the_wrong_rank_is_refused():
    nodes = "y, a, b = com.microsoft.MultiHeadAttention<num_heads = 2>(q, q, q, , , , past, past)"
    with pytest.raises(dlc.CompileError, match="'past_key' must have 4 axes"):
        compile_model(build("float[1, n, 8] q, float[n, 2, 4] past", nodes, ["y"]))
