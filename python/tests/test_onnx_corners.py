"""Corners of ONNX that an importer or an optimisation easily gets wrong."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_support import assert_gives, build, compile_model, compile_text, ints, normal, softmax

import dlc

pytestmark = pytest.mark.usefixtures("device")


def test_activations_saturate():
    x = np.float32([-3e38, -500, -95, -30, 0, 30, 88, 95, 500, 3e38])
    nodes = "t = Tanh(x) s = Sigmoid(x) p = Softplus(x) e = Exp(x) a = Asinh(x)"
    with np.errstate(over="ignore"):
        expected = {
            "t": np.tanh(x),
            "s": 1 / (1 + np.exp(-x)),
            "p": np.logaddexp(x, 0),
            "e": np.exp(x),
            "a": np.arcsinh(x),
        }
    assert_gives(compile_text("float[10] x", nodes, expected), {"x": x}, **expected)


def test_casts_through_integers_lose_the_fraction():
    nodes = "i = Cast<to=6>(x) f = Cast<to=1>(i) b = Cast<to=9>(i)"
    x = np.float32([0.5, -0.75, 1.5, -3.9])
    model = compile_text("float[4] x", nodes, "fb")
    assert_gives(model, {"x": x}, f=[0, 0, 1, -3], b=[False, False, True, True])


def test_signs_of_quotients_and_remainders():
    nodes = "q = Div(x, y) m = Mod(x, y) r = Mod<fmod=1>(x, y) h = Div(x, eight) k = Mod(x, eight)"
    model = compile_text("int64[5] x, int64[5] y", nodes, "qmrhk", eight=8)
    assert_gives(
        model,
        {"x": ints(11, -11, 11, -11, -8), "y": ints(3, 3, -3, -3, 4)},
        q=[3, -3, -3, 3, -2],
        m=[2, 1, -1, -2, 0],
        r=[2, -2, 2, -2, 0],
        h=[1, -1, 1, -1, -1],
        k=[3, 5, 3, 5, 0],
    )


def test_concat_with_empty_operands():
    nodes = "y = Concat<axis=1>(past, none, x)"
    model = compile_text("float[2, p] past, float[2, n] x", nodes, "y", none=normal(2, 0))
    for p, n in [(0, 3), (3, 0), (0, 0), (2, 5)]:
        past, x = normal(2, p), normal(2, n)
        assert_gives(model, {"past": past, "x": x}, y=np.hstack([past, x]))


def test_reducing_nothing_gives_the_identity():
    nodes = """s = ReduceSum(x, axes) p = ReduceProd(x, axes)
               m = ReduceMax(x, axes) e = ReduceLogSumExp(x, axes)"""
    for size in "0", "n":
        model = compile_text(f"float[1, {size}] x", nodes, "spme", axes=[1])
        assert_gives(model, {"x": normal(1, 0)}, s=[[0]], p=[[1]], m=[[-np.inf]], e=[[-np.inf]])


def test_dynamic_sizes_broadcast_when_they_are_one():
    model = compile_text("float[m] a, float[n] b", "y = Sub(a, b) z = Mul(a, c)", "yz", c=normal(6))
    for m, n in [(1, 1), (1, 4), (6, 1), (6, 6), (1, 0)]:
        a, b = normal(m), normal(n) + 1
        assert_gives(model, {"a": a, "b": b}, y=a - b, z=a * normal(6))
    with pytest.raises(dlc.RunError, match="cannot broadcast"):
        model.run({"a": normal(6), "b": normal(4)})


def test_reshape_copies_zeros_from_its_own_input():
    nodes = "a = Reshape(x, first) b = Reshape(a, second) c = Reshape(w, first)"
    w = normal(3, 4, 2)
    model = compile_text("float[n, 4, 6] x", nodes, "bc", first=[0, -1, 2], second=[-1, 0], w=w)
    for n in 0, 1, 5:
        x = normal(n, 4, 6)
        assert_gives(model, {"x": x}, b=x.reshape(2 * n, 12), c=w)


def test_omitted_optional_inputs_keep_the_later_ones_in_place():
    nodes = """c = Clip(x, "", high) s = Slice(x, starts, ends, "", steps)
               p = Pad(x, pads, "", axes)"""
    constants = {"starts": [0], "ends": [9], "steps": [2], "pads": [1, 2], "axes": [-1]}
    model = compile_text("float[3, 2] x", nodes, "csp", high=np.float32(0.25), **constants)
    x = normal(3, 2)
    assert_gives(model, {"x": x}, c=np.minimum(x, 0.25), s=x[::2], p=np.pad(x, [(0, 0), (1, 2)]))


def test_softmax_flattens_before_opset_13():
    x = normal(2, 3, 4)
    nodes = "s = Softmax(x) l = LogSoftmax<axis=0>(x)"
    old = compile_text("float[2, 3, 4] x", nodes, "sl", opset=12)
    assert_gives(old, {"x": x}, s=softmax(x, (1, 2)), l=np.log(softmax(x, None)))
    new = compile_text("float[2, 3, 4] x", nodes, "sl", opset=13)
    assert_gives(new, {"x": x}, s=softmax(x), l=np.log(softmax(x, 0)))


def test_a_guard_on_fully_masked_softmax_rows_stays():
    nodes = "m = Add(x, mask) p = Softmax(m) nan = IsNaN(p) y = Where(nan, zero, p)"
    model = compile_text("float[3, 20] x, float[3, 20] mask", nodes, "y", zero=np.float32(0))
    x, mask = normal(3, 20), np.zeros((3, 20), np.float32)
    mask[0], mask[1, :17] = -np.inf, -np.inf
    assert_gives(model, {"x": x, "mask": mask}, y=[np.zeros(20), *softmax((x + mask)[1:])])


def test_layer_norm_centres_before_it_squares():
    x = np.float32([[0], [4096], [-16384]]) + np.float32([-3, -1, 1, 3] * 4)
    nodes = "y, mean, inverse = LayerNormalization<epsilon=4.0>(x, scale)"
    model = compile_text("float[3, 16] x", nodes, ["y", "inverse"], scale=normal(16))
    assert_gives(model, {"x": x}, y=[x[0] / 3 * normal(16)] * 3, inverse=[[1 / 3]] * 3)


def test_means_that_drop_their_axis_are_no_layer_norm():
    nodes = """
        mean = ReduceMean<axes=[-1], keepdims=0>(x)      centred = Sub(x, mean)
        square = Pow(centred, two)
        variance = ReduceMean<axes=[-1], keepdims=0>(square)
        padded = Add(variance, epsilon)                  root = Sqrt(padded)
        y = Div(centred, root)"""
    constants = {"two": np.float32(2), "epsilon": np.float32(1e-5)}
    x = normal(5, 5)
    centred = x - x.mean(-1)
    model = compile_text("float[5, 5] x", nodes, "y", opset=17, **constants)
    assert_gives(model, {"x": x}, y=centred / np.sqrt((centred**2).mean(-1) + 1e-5))


def test_batch_norm_leaves_shared_weights_and_results_alone():
    nodes = """
        raw = Conv(x, w)     a = BatchNormalization(raw, p, q, q, v)
        other = Conv(x, w)   b = BatchNormalization(other, q, p, p, v)"""
    x, w = normal(1, 3, 4, 4), normal(5, 3, 1, 1)
    p, q = normal(2, 5)
    v = p * p + 1
    raw = np.einsum("nchw,fc->nhwf", x, w[..., 0, 0])
    expected = {
        "raw": raw,
        "a": (raw - q) / np.sqrt(v + 1e-5) * p + q,
        "b": (raw - p) / np.sqrt(v + 1e-5) * q + p,
    }
    model = compile_text("float[1, 3, 4, 4] x", nodes, expected, w=w, p=p, q=q, v=v)
    assert_gives(model, {"x": x}, **{k: y.transpose(0, 3, 1, 2) for k, y in expected.items()})


def test_explicit_zeros_count_in_a_max_pool():
    nodes = """padded = Pad(x, pads)
               y = MaxPool<kernel_shape=[2]>(padded)
               z, unused = MaxPool<kernel_shape=[2], pads=[1, 1]>(x)"""
    model = compile_text("float[1, 1, 3] x", nodes, "yz", pads=[0, 0, 1, 0, 0, 1])
    x = np.float32([[[-3, -1, -2]]])
    assert_gives(model, {"x": x}, y=[[[0, -1, -1, 0]]], z=[[[-3, -1, -1, -2]]])


def test_transposes_before_a_matmul_keep_their_permutations():
    nodes = """same = Transpose<perm=[0, 1, 2, 3]>(a)      y = MatMul(same, b)
               swapped = Transpose<perm=[1, 0, 2, 3]>(b)   z = MatMul(a, swapped)"""
    a, b = normal(2, 3, 3, 3, 3)
    model = compile_text("float[3, 3, 3, 3] a, float[3, 3, 3, 3] b", nodes, "yz")
    assert_gives(model, {"a": a, "b": b}, y=a @ b, z=a @ b.swapaxes(0, 1))


@pytest.mark.parametrize(
    ("coordinates", "rounding", "indices"),
    [
        ("half_pixel", "floor", [0, 0, 0, 1, 1, 2]),
        ("half_pixel", "ceil", [0, 1, 1, 2, 2, 2]),
        ("asymmetric", "round_prefer_floor", [0, 0, 1, 1, 2, 2]),
        ("asymmetric", "round_prefer_ceil", [0, 1, 1, 2, 2, 2]),
    ],
)
def test_nearest_resize_rounds_and_then_clamps(coordinates, rounding, indices):
    modes = f'coordinate_transformation_mode="{coordinates}", nearest_mode="{rounding}"'
    model = compile_text("float[n] x", f'y = Resize<{modes}>(x, "", s)', "y", s=np.float32([2]))
    assert_gives(model, {"x": normal(3)}, y=normal(3)[indices])


def test_constant_scatter_assigns_rows():
    model = compile_text(
        "float[3, 2, n] x, float[2, n] u", "y = ScatterND(x, i, u)", "y", i=[[2, 0], [0, -1]]
    )
    x, u = normal(3, 2, 4), normal(2, 4)
    y = x.copy()
    y[2, 0], y[0, 1] = u
    assert_gives(model, {"x": x, "u": u}, y=y)


def test_initializers_may_be_listed_as_inputs():
    nodes = "s = Mul(b, w) y = Sub(s, a)"
    model = compile_text("float[3] b, float[3] w, float[3] a", nodes, "y", w=normal(3))
    a, b = normal(2, 3)
    assert_gives(model, {"a": a, "b": b}, y=b * normal(3) - a)


def test_outputs_may_repeat_and_be_inputs_or_constants():
    model = compile_text("float[n] x", "y = Neg(x) z = Identity(y)", "yzyxw", w=normal(2))
    x = normal(4)
    assert_gives(model, {"x": x}, y=-x, z=-x, x=x, w=normal(2))


def test_declared_output_shapes_are_ignored():
    model = build("float[n, 2] x", "y = Relu(x)", "")
    model.graph.output.append(helper.make_tensor_value_info("y", 1, ["rows", "columns"]))
    assert_gives(compile_model(model), {"x": normal(3, 2)}, y=np.maximum(normal(3, 2), 0))


def test_names_are_any_text():
    first, second, weight, result = "a.b", "a_b", '*/ %n "w"', "größe\\:0"
    inputs = [helper.make_tensor_value_info(name, 1, ["n + 1"]) for name in (first, second)]
    nodes = [
        helper.make_node("Sub", [first, second], ["int"], name="\n"),
        helper.make_node("Mul", ["int", weight], [result]),
    ]
    outputs = [helper.make_tensor_value_info(result, 1, None)]
    graph = helper.make_graph(
        nodes, "g", inputs, outputs, [numpy_helper.from_array(np.float32(3), weight)]
    )
    a, b = normal(2, 4)
    model = compile_model(helper.make_model(graph))
    assert_gives(model, {first: a, second: b}, **{result: (a - b) * 3})


def test_external_data_holds_weights_and_shapes(tmp_path):
    # The flags put everything after them at an odd offset.
    constants = {"flags": [True, False, True], "w": normal(100, 3), "shape": [-1, 25]}
    nodes = "a = Where(flags, w, x) y = Reshape(a, shape)"
    path = tmp_path / "folder" / "model.onnx"
    path.parent.mkdir()
    model = build("float[3] x", nodes, "y", **constants)
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    y = np.where(constants["flags"], constants["w"], normal(3)).reshape(-1, 25)
    assert_gives(dlc.compile(path), {"x": normal(3)}, y=y)


@pytest.mark.parametrize(
    ("shape", "node", "weights"),
    [
        ("n, 7, 300", "MatMul", (300, 300)),
        ("1, 64, 28, 28", "Conv<pads=[1, 1, 1, 1]>", (64, 64, 3, 3)),
    ],
)
def test_layers_that_share_weights_store_them_once(shape, node, weights):
    def measure(layers):
        nodes = " ".join(f"x{i + 1} = {node}(x{i}, w)" for i in range(layers))
        model = build(f"float[{shape}] x0", nodes, [f"x{layers}"], w=normal(*weights))
        onnx.save(model, "model.onnx")
        dlc.compile("model.onnx", "model.so")
        return Path("model.so").stat().st_size

    assert measure(8) < 1.3 * measure(1)


@pytest.mark.parametrize("kind", ["float", "float16"])
def test_attention_on_split_heads_may_state_their_number(kind):
    ports = f"{kind}[n, 4, t, 8] q, {kind}[n, 2, t, 8] k, {kind}[t, t] mask"
    nodes = "y = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(q, k, k, mask)"
    model = compile_text(ports, nodes, ["y"], opset=23)
    dtype = model.inputs[0].dtype
    for n in (2, 0):
        shapes = {"q": (n, 4, 5, 8), "k": (n, 2, 5, 8), "mask": (5, 5)}
        inputs = {name: normal(*shape).astype(dtype) for name, shape in shapes.items()}
        q, k, mask = (x.astype(float) for x in inputs.values())
        k = k.repeat(2, axis=1)
        scores = np.where(np.tri(5), q @ k.swapaxes(2, 3) / 8**0.5 + mask, -np.inf)
        error = 20 * np.finfo(dtype).eps
        np.testing.assert_allclose(model.run(inputs)["y"], softmax(scores) @ k, atol=error)


def test_integers_shrink_by_a_fraction():
    nodes = "y = Shrink<bias = 1.5, lambd = 1.5>(x) v = Shrink<bias = 1.5, lambd = 1.5>(u)"
    model = compile_text("int32[5] x, uint8[3] u", nodes, ["y", "v"])
    inputs = {"x": np.int32([-4, -2, 1, 2, 4]), "u": np.uint8([1, 3, 255])}
    assert_gives(model, inputs, y=[-2, 0, 0, 0, 2], v=[0, 1, 253])


def test_a_long_row_keeps_its_digits():
    """Terms that are alike all round the same way in a running sum."""
    nodes = """t = Transpose<perm = [0, 2, 1]>(x) row = Flatten<axis = 0>(t)
               y = LayerNormalization<epsilon = 0.1>(row, one)"""
    model = compile_text("float[70, n, 12] x", nodes, ["y"], one=np.ones(1, np.float32))
    x = np.float32(0.9) + normal(70, 100, 12) * np.float32(1e-4)
    row = x.swapaxes(1, 2).reshape(1, -1).astype(float)
    expected = (row - row.mean()) / np.sqrt(row.var() + 0.1)
    np.testing.assert_allclose(model.run({"x": x})["y"], expected, atol=3e-5)


@pytest.mark.parametrize("rows", [4097, 13056])
def test_columns_are_summed_in_blocks_of_which_the_last_is_short(rows):
    nodes = "y = ReduceSum<keepdims = 0>(x, axes)"
    model = compile_text(f"float[{rows}, 3] x", nodes, ["y"], axes=ints(0))
    x = np.ones((2 * rows, 3), np.float32)
    assert_gives(model, {"x": x[:rows]}, y=[rows] * 3)


def test_a_deep_product_keeps_its_digits():
    a = np.random.default_rng(0).uniform(0.5, 1, (2, 1 << 21)).astype(np.float32)
    model = compile_text("float[2, k] a, float[k, 2] b", "y = MatMul(a, b)", ["y"])
    y = model.run({"a": a, "b": a.T})["y"]
    np.testing.assert_allclose(y, a.astype(float) @ a.T.astype(float), 1e-5)


@pytest.mark.parametrize("step", [1, -7, 2**50])
def test_a_range_of_large_values(step):
    model = compile_text("int64 a, int64 b, int64 c", "y = Range(a, b, c)", ["y"])
    start = 1_700_000_000_000_000_000
    bounds = dict(zip("abc", map(np.int64, (start, start + 3 * step, step)), strict=True))
    assert_gives(model, bounds, y=start + step * np.arange(3))
    with pytest.raises(dlc.RunError, match=r"less than 2\^40"):
        model.run({"a": np.int64(0), "b": np.int64(start), "c": np.int64(1)})


def test_integer_powers_are_exact():
    model = compile_text("int64[n] a, int64[n] b", "y = Pow(a, b)", ["y"])
    inputs = {"a": ints(3, -7, -1, 2, 0), "b": ints(39, 21, 2**60 + 1, -1, 0)}
    assert_gives(model, inputs, y=ints(3**39, -(7**21), -1, 0, 1))


def test_a_loop_body_may_take_vectors_of_one():
    nodes = """y = Loop<body = b (int64[1] i, bool[1] go) => (bool[1] more, int64[1] row) {
                   more = Identity(go) row = Identity(i) }>(count, yes)"""
    model = compile_text("int64 count", nodes, ["y"], yes=np.True_)
    assert_gives(model, {"count": np.int64(3)}, y=ints(0, 1, 2)[:, None])


def test_fp16_intermediates_round_only_in_a_cast():
    nodes = """square = Mul(x, x) turned = Transpose(square) mean = ReduceMean(turned)
               root = Sqrt(mean) y = Div(x, root) cast = Cast<to = 10>(square) z = Sqrt(cast)"""
    x = np.float16([[300, -300]])
    model = compile_text("float16[1, 2] x", nodes, ["y", "z"])
    assert_gives(model, {"x": x}, y=x / 300, z=np.float16([[np.inf, np.inf]]))


def test_attention_gives_zeros_for_a_row_that_sees_no_key():
    q, k, v = normal(2, 1, 3, 4), normal(2, 1, 5, 4), normal(2, 1, 5, 2)
    inputs = "float[2, 1, 3, 4] q, float[2, 1, 5, 4] k, float[2, 1, 5, 2] v, int64[2] valid"
    model = compile_text(
        inputs, "y = Attention<is_causal = 1>(q, k, v, , , , valid)", "y", opset=24
    )
    valid = ints(4, 2)
    # The queries are the last of the valid tokens.
    is_visible = np.arange(5) <= np.arange(3)[:, None] + (valid - 3).reshape(2, 1, 1, 1)
    scores = np.where(is_visible, q @ k.swapaxes(2, 3) / 2, -1e30)
    y = (softmax(scores) * is_visible) @ v
    assert not y[1, 0, 0].any()
    assert_gives(model, {"q": q, "k": k, "v": v, "valid": valid}, y=y)


def test_random_numbers_repeat_only_with_a_seed():
    nodes = "y = RandomUniformLike(x) z = RandomUniformLike<seed = 1.0>(x)"
    compile_text("float[64] x", nodes, ["y", "z"])
    runs = [dlc.compile("model.onnx", seed=s).run({"x": normal(64)}) for s in (None, None, 5, 5, 6)]
    assert len({run["y"].tobytes() for run in runs}) == 4
    assert (runs[2]["y"] == runs[3]["y"]).all()
    assert len({run["z"].tobytes() for run in runs}) == 1


@pytest.mark.parametrize(("element", "scale"), [("int32", 1), ("int64", 2**40)])
def test_top_k_selects_stably_for_any_count(element, scale):
    model = compile_model(build(f"{element}[n] x, int64[1] k", "y, at = TopK(x, k)", ["y", "at"]))
    shuffled = np.random.default_rng(0).integers(-300, 300, 3000).astype(element) * scale
    for x in shuffled, np.sort(shuffled):
        for count in 0, 1, 40, 1490, 2999, 3000:
            at = model.run({"x": x, "k": ints(count)})["at"]
            np.testing.assert_array_equal(at, np.argsort(-x, kind="stable")[:count])
