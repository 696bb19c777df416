"""If, Loop and Scan, and the sequences and optionals that pass through them."""

import numpy as np
import pytest
from onnx_support import assert_agrees, assert_gives, build, compile_text, ints, normal

import dlc

pytestmark = pytest.mark.usefixtures("device")

YES, NO = np.array(True), np.array(False)


def test_branches_capture_values_and_give_different_shapes():
    nodes = """
        doubled = Add(x, x)
        y = If<
            then_branch = a () => (float[?, ?] r) { r = Concat<axis=0>(doubled, w) },
            else_branch = b () => (float[?, ?] r) {
                total = ReduceSum<keepdims=0>(x)
                positive = Greater(total, zero)
                r = If<then_branch = c () => (float[?, ?] s) { s = Transpose(doubled) },
                       else_branch = d () => (float[?, ?] s) { s = Identity(w) }>(positive)
            }>(c)"""
    model = build("float[n, 3] x, bool c", nodes, ["y"], w=normal(2, 3), zero=np.float32(0))
    xs = [normal(0, 3), abs(normal(4, 3)), -abs(normal(1, 3))]
    assert_agrees(model, *({"x": x, "c": c} for x in xs for c in (YES, NO)))


def test_a_branch_that_is_not_taken_checks_nothing():
    nodes = """y = If<
        then_branch = a () => (float[?] r) { r = Split<num_outputs=1>(cut) },
        else_branch = b () => (float[?] r) { r = Pad(x, crop) }>(c)"""
    model = compile_text("float[n] x, bool c", nodes, ["y"], cut=normal(2), crop=ints(-3, -3))
    assert_gives(model, {"x": normal(1), "c": YES}, y=normal(2))
    assert_gives(model, {"x": normal(8), "c": NO}, y=normal(8)[3:5])
    with pytest.raises(dlc.RunError, match="removes more than there is"):
        model.run({"x": normal(1), "c": NO})


def test_a_branch_may_find_its_own_sizes():
    nodes = """y = If<
        then_branch = a () => (int64[?, ?] r) { r = NonZero(x) },
        else_branch = b () => (int64[?, ?] r) { r = Cast<to=7>(x) }>(c)"""
    x = np.array([[0, 2, 0], [3, 4, 0]], np.int32)
    model = build("int32[m, n] x, bool c", nodes, ["y"])
    assert_agrees(model, {"x": x, "c": YES}, {"x": x, "c": NO}, {"x": 0 * x, "c": YES})


def test_a_condition_on_static_sizes_may_change_the_rank():
    nodes = """
        s = Shape<start=1>(x)
        single = Equal(s, one)
        y = If<then_branch = a () => (float[?] r) { r = Squeeze(x, one) },
               else_branch = b () => (float[?, ?] r) { r = Identity(x) }>(single)"""
    model = compile_text("float[n, 1] x", nodes, ["y"], one=ints(1))
    assert_gives(model, {"x": normal(3, 1)}, y=normal(3, 1)[:, 0])


HALVING = """y, all = Loop<body = l (int64 i, bool go, float[2] v) => (bool more, float[2] next, float[2] seen) {
    next = Mul(v, half)
    seen = Identity(v)
    largest = ReduceMax<keepdims=0>(next)
    more = Greater(largest, half)
}>(trips, start, x)"""  # noqa: E501


@pytest.mark.parametrize(
    ("trips", "start", "steps"),
    [(0, YES, 0), (-1, YES, 0), (9, NO, 0), (3, YES, 3), (2**63 - 1, YES, 11)],
)
def test_loop_ends_by_count_or_condition(trips, start, steps):
    model = compile_text(
        "float[2] x, int64 trips, bool start", HALVING, ["y", "all"], half=np.float32(0.5)
    )
    x = np.float32([1000, 3])
    seen = x * 0.5 ** np.arange(steps, dtype=np.float32)[:, None]
    assert_gives(model, {"x": x, "trips": trips, "start": start}, y=x * 0.5**steps, all=seen)


def test_a_long_loop_collects_in_linear_time():
    nodes = """all = Loop<body = l (int64 i, bool go) => (bool more, int64[64] row) {
        row = Expand(i, width)
        more = Less(i, last)
    }>("", start)"""
    model = compile_text("int64 last", nodes, ["all"], start=YES, width=ints(64))
    assert_gives(model, {"last": 99_999}, all=np.arange(100_000)[:, None].repeat(64, 1))


def test_carried_values_grow_shrink_and_swap_in_nested_loops():
    nodes = """p, q = Loop<body = l (int64 i, bool go, float[?] a, float[?] b) => (bool on, float[?] a2, float[?] b2) {
        on = Identity(go)
        a2 = Slice(b, one, end)
        b2 = Loop<body = m (int64 j, bool go2, float[?] c) => (bool on2, float[?] c2) {
            on2 = Identity(go2)
            c2 = Concat<axis=0>(c, x)
        }>(i, "", a)
    }>(trips, "", x, x)"""  # noqa: E501
    model = build("float[n] x, int64 trips", nodes, ["p", "q"], one=ints(1), end=ints(99999))
    assert_agrees(model, *({"x": normal(n), "trips": t} for n in (0, 3, 300) for t in (0, 1, 6)))


def test_collected_values_must_keep_their_size():
    nodes = """all = Loop<body = l (int64 i, bool go) => (bool on, int64[?] row) {
        on = Identity(go)
        count = Gather(counts, i)
        row = Range(zero, count, one)
    }>(three, "")"""
    model = compile_text("int64[3] counts", nodes, ["all"], zero=0, one=1, three=3)
    assert_gives(model, {"counts": ints(2, 2, 2)}, all=[[0, 1]] * 3)
    with pytest.raises(dlc.RunError, match="changes its size"):
        model.run({"counts": ints(2, 2, 5)})


def test_a_failure_ends_an_endless_loop():
    nodes = """y = Loop<body = l (int64 i, bool go, float v) => (bool on, float next) {
        on = Identity(go)
        next = Gather(x, i)
    }>("", start, first)"""
    model = compile_text("float[n] x", nodes, ["y"], start=YES, first=np.float32(0))
    with pytest.raises(dlc.RunError, match="out of range"):
        model.run({"x": normal(5)})


def test_scan_axes_and_directions():
    nodes = """last, sums, rows = Scan<num_scan_inputs=2, scan_input_axes=[1, -2],
        scan_input_directions=[1, 0], scan_output_axes=[-1, 0], scan_output_directions=[0, 1],
        body = s (float[2] total, float[2] a, float[2] b) => (float[2] t, float[2] u, float[2] v) {
            v = Mul(a, b)
            t = Add(total, v)
            u = Identity(t)
        }>(start, x, z)"""
    model = build("float[2, n] x, float[n, 2] z", nodes, ["last", "sums", "rows"], start=normal(2))
    assert_agrees(model, *({"x": normal(2, n), "z": normal(n, 2)} for n in (1, 5)))


@pytest.mark.parametrize("join", ["axis=0", "axis=-2", "axis=1, new_axis=1"])
def test_a_loop_builds_a_sequence(join):
    same = "new_axis" in join or join == "axis=0"
    nodes = f"""
        empty = SequenceEmpty<dtype=1>()
        parts = Loop<body = l (int64 i, bool go, seq(float) s) => (bool on, seq(float) longer) {{
            on = Identity(go)
            end = Unsqueeze(i, zero)
            cut = {"Identity(x)" if same else "Slice(x, zero, end, one)"}
            factor = Cast<to=1>(i)
            part = Mul(cut, factor)
            longer = SequenceInsert(s, part, front)
        }}>(trips, "", empty)
        count = SequenceLength(parts)
        y = ConcatFromSequence<{join}>(parts)"""
    model = build(
        "float[2, n, 3] x, int64 trips", nodes, ["y", "count"], zero=ints(0), one=ints(1), front=0
    )
    assert_agrees(model, *({"x": normal(2, 4, 3), "trips": t} for t in (1, 2, 7)))


@pytest.mark.parametrize("count", ["3", "k"])
def test_sequences_split_edited_and_indexed_at_run_time(count):
    nodes = """
        parts = SplitToSequence<axis=1>(x, lengths)
        fewer = SequenceErase(parts, i)
        more = SequenceInsert(fewer, x, j)
        one = SequenceAt(more, i)
        y = ConcatFromSequence<axis=1>(more)"""
    model = build(
        f"float[2, n, 3] x, int64[{count}] lengths, int64 i, int64 j", nodes, ["y", "one"]
    )
    inputs = {"x": normal(2, 7, 3), "lengths": ints(2, 1, 4)}
    places = [(0, 0), (-1, 1), (1, 2), (2, -2)]
    compiled = assert_agrees(model, *(inputs | {"i": i, "j": j} for i, j in places))
    with pytest.raises(dlc.RunError, match="outside the sequence"):
        compiled.run(inputs | {"i": 3, "j": 0})


def test_sequence_map_over_rows():
    nodes = """
        rows = SplitToSequence<keepdims=0>(x)
        mapped = SequenceMap<body = m (float[3] row) => (float[3] r) { r = Softmax(row) }>(rows)
        y = ConcatFromSequence<axis=0, new_axis=1>(mapped)"""
    assert_agrees(build("float[n, 3] x", nodes, ["y"]), {"x": normal(1, 3)}, {"x": normal(4, 3)})


def test_whether_an_optional_has_a_value_may_depend_on_data():
    nodes = """
        maybe = If<then_branch = a () => (optional(float) r) { r = Optional(x) },
                   else_branch = b () => (optional(float) r) { r = Optional<type=float>() }>(c)
        has = OptionalHasElement(maybe)
        y = If<then_branch = d () => (float[?] s) { s = OptionalGetElement(maybe) },
               else_branch = e () => (float[?] s) { s = Identity(other) }>(has)"""
    model = compile_text("float[n] x, bool c", nodes, ["y", "has"], other=normal(1))
    assert_gives(model, {"x": normal(3), "c": YES}, y=normal(3), has=True)
    assert_gives(model, {"x": normal(3), "c": NO}, y=normal(1), has=False)
