"""Ranks that depend on a size or a branch, and the habits of exporters."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_agrees, assert_gives, build, compile_model, ints, normal

import dlc


def squeeze_if_one(x, y, axis):
    """What PyTorch's `squeeze` becomes."""
    return f"""
        {y}_shape = Shape<start = {axis}, end = {axis + 1}>({x})
        {y}_is_one = Equal({y}_shape, one)
        {y} = If({y}_is_one) <
            then_branch = t () => ({y}_a) {{
                {y}_axes = Constant<value_ints = [{axis}]>()
                {y}_a = Squeeze({x}, {y}_axes)
            }},
            else_branch = e () => ({y}_b) {{ {y}_b = Identity({x}) }}>
    """


def test_both_ranks_go_on_until_they_agree():
    nodes = (
        squeeze_if_one("x", "v", 2)
        + """
        flat = Constant<value_ints = [-1, 1]>()
        rows = Shape<start = -1>(v)
        scale = Cast<to = 1>(rows)
        scaled = Mul(v, scale)
        column = Reshape(scaled, flat)
        y = MatMul(column, w)
    """
    )
    model = build("float[n, 4, t] x", nodes, "y", one=ints(1), w=normal(1, 5))
    assert_agrees(model, *({"x": normal(n, 4, t)} for n in (1, 3) for t in (1, 2)))


def test_a_rank_that_later_nodes_refuse_fails_only_its_calls():
    nodes = squeeze_if_one("x", "v", 2) + "y = Gemm(v, w)"
    model = build("float[n, 4, t] x", nodes, "y", one=ints(1), w=normal(4, 5))
    compiled = assert_agrees(model, {"x": normal(3, 4, 1)})
    with pytest.raises(dlc.RunError, match="node 'Gemm:y': Gemm needs matrices"):
        compiled.run({"x": normal(3, 4, 2)})


def test_an_output_has_one_rank_in_a_library_and_any_in_a_session():
    model = build("float[n, 4, t] x", squeeze_if_one("x", "y", 2), "y", one=ints(1))
    compiled = assert_agrees(model, {"x": normal(3, 4, 1)})
    x = normal(3, 4, 2)
    with pytest.raises(dlc.RunError, match="another rank or type; fix its sizes with --dim"):
        compiled.run({"x": x})
    np.testing.assert_array_equal(dlc.InferenceSession(model).run(None, {"x": x})[0], x)


def test_squeeze_without_axes():
    nodes = "s = Squeeze(x) t = Softmax<axis = 0>(s) y = Reshape(t, flat)"
    model = build("float[n, 1, 3, t] x", nodes, "y", flat=ints(-1))
    assert_agrees(model, *({"x": normal(n, 1, 3, t)} for n in (0, 1, 2) for t in (1, 4)))


def test_many_questions_take_little_time():
    count = 40
    inputs = ", ".join(f"float[n{i}, 3] x{i}" for i in range(count))
    nodes = " ".join(f"y{i} = Squeeze(x{i})" for i in range(count))
    model = build(inputs, nodes, [f"y{i}" for i in range(count)])
    assert_agrees(model, {f"x{i}": normal(2, 3) for i in range(count)})


BY_RATE = """
    y = If(is_wide) <
        then_branch = t () => (a) { a = MatMul(x, first) },
        else_branch = e () => (b) { b = MatMul(x, second) }>
"""


@pytest.mark.parametrize("fitting", [True, False])
def test_a_shape_error_matters_only_in_a_branch_that_is_taken(fitting):
    x, right, wrong = normal(3, 4), normal(4, 2), normal(8, 2)
    first, second = (right, wrong) if fitting else (wrong, right)
    model = build("float[n, 4] x, bool is_wide", BY_RATE, "y", first=first, second=second)
    compiled = compile_model(model)
    assert_gives(compiled, {"x": x, "is_wide": np.array(fitting)}, y=x @ right)
    with pytest.raises(dlc.RunError, match=r"cannot multiply \[n, 4\] by \[8, 2\]"):
        compiled.run({"x": x, "is_wide": np.array(not fitting)})


def test_a_shape_error_in_both_branches_is_refused():
    model = build(
        "float[n, 4] x, bool is_wide", BY_RATE, "y", first=normal(5, 2), second=normal(8, 2)
    )
    with pytest.raises(dlc.CompileError, match=r"node 'MatMul:a': cannot multiply"):
        compile_model(model)


def test_nodes_out_of_order():
    nodes = """
        y = If(c) <then_branch = t () => (a) { a = Neg(b) b = Abs(r) },
                   else_branch = e () => (d) { d = Identity(r) }>
        r = Relu(h)
        h = Sub(x, one)
    """
    x = normal(7)
    model = compile_model(build("float[n] x, bool c", nodes, "y", one=np.float32(1)))
    assert_gives(model, {"x": x, "c": np.array(True)}, y=-np.maximum(x - 1, 0))
    with pytest.raises(dlc.CompileError, match="is not an input, an initializer or"):
        compile_model(build("float[n] x", "y = Add(x, z) z = Neg(y)", "y"))


def test_spare_empty_inputs():
    model = build("float[3] x", "y = Relu(x)", "y")
    model.graph.node[0].input.extend(["", ""])
    assert_gives(compile_model(model), {"x": normal(3)}, y=np.maximum(normal(3), 0))


def test_slices_of_one_element_as_bounds():
    nodes = """
        y = Loop(count, "") <body = b (int64 i, bool c) => (bool c, total) {
            at = Unsqueeze(i, zero) next = Add(at, one) after = Add(next, one)
            start = Slice(offsets, at, next) end = Slice(offsets, next, after)
            bag = Slice(x, start, end)
            total = ReduceSum<keepdims = 0>(bag, zero)
        }>
    """
    model = build(
        "float[n, 3] x, int64[m] offsets, int64 count", nodes, "y", zero=ints(0), one=ints(1)
    )
    x, inputs = normal(6, 3), {"offsets": ints(0, 2, 2, 6), "count": np.array(3)}
    compiled = compile_model(model)
    assert_gives(compiled, inputs | {"x": x}, y=[x[:2].sum(0), [0, 0, 0], x[2:].sum(0)])
    with pytest.raises(dlc.RunError, match="too few elements"):
        compiled.run(inputs | {"x": x, "count": np.array(4)})


@pytest.mark.parametrize("split", ["(x, ones)", "(x)", "<keepdims = 0>(x)"])
def test_a_split_by_ones_keeps_its_shape(split):
    split = split.replace("<", "<axis = 1, ") if "<" in split else f"<axis = 1>{split}"
    nodes = f"""
        count = Shape<start = 1>(x)
        ones = ConstantOfShape<value = int64[1] {{1}}>(count)
        parts = SplitToSequence{split}
        part = SequenceAt(parts, i)
        shape = Reshape(part, flat)
        y = ConstantOfShape(shape)
    """
    model = build("int64[2, n] x, int64 i", nodes, "y", flat=ints(-1))
    assert_agrees(model, *({"x": ints([1, 2, 3], [4, 5, 6]), "i": i} for i in (0, 2, -2)))


def test_a_dynamic_zero_copies_a_size():
    nodes = "n = Shape(like) shape = Concat<axis = 0>(n, rest) y = Reshape(x, shape)"
    model = build("float[a, 3] x, float[n] like", nodes, "y", rest=ints(-1))
    assert_agrees(model, *({"x": normal(2, 3), "like": normal(n)} for n in (0, 1, 3)))


@pytest.mark.parametrize(
    "attributes",
    ["group = 1", "group = 2, strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]",
     'auto_pad = "SAME_LOWER", strides = [2, 3]'],
)  # fmt: skip
def test_a_filter_of_dynamic_size(attributes):
    channels = 2 if "group = 2" in attributes else 4
    inputs = f"float[n, 4, h, w] x, float[6, {channels}, p, q] f"
    model = build(inputs, f"y = Conv<{attributes}>(x, f, b)", "y", b=normal(6))
    windows = [(1, 1), (3, 2), (5, 4)]
    assert_agrees(
        model, *({"x": normal(2, 4, 9, 20), "f": normal(6, channels, *w)} for w in windows)
    )


def test_a_loop_that_only_its_body_ends():
    nodes = """
        y = Loop("", "", x) <body = b (int64 i, bool c, float v) => (bool more, float w) {
            w = Add(v, v)
            more = Less(w, limit)
        }>
    """
    assert_agrees(build("float x", nodes, "y", limit=np.float32(100)), {"x": np.float32(3)})


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_aligned_corners_at_a_fractional_size(mode):
    node = (
        f'y = Resize<mode = "{mode}", coordinate_transformation_mode = "align_corners">(x, "", s)'
    )
    model = build("float[1, 2, h, w] x", node, "y", s=np.float32([1, 1, 0.5, 1.3]))
    assert_agrees(model, {"x": normal(1, 2, 7, 5)}, {"x": normal(1, 2, 11, 9)})


def test_ranks_within_a_function():
    model = build("float[n, 1, 3] x", "s = local.Drop(x) y = Reshape(s, flat)", "y", flat=ints(-1))
    text = """<domain: "local", opset_import: ["": 19]>
        Drop (x) => (y) { s = Squeeze(x) t = Softmax<axis = 0>(s) y = Flatten<axis = 0>(t) }"""
    model.functions.append(onnx.parser.parse_function(text))
    model.opset_import.add(domain="local", version=1)
    assert_agrees(model, {"x": normal(1, 1, 3)}, {"x": normal(2, 1, 3)})
