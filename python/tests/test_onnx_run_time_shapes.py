"""Shapes and axes that arrive at run time, or depend on data."""

import itertools
import random

import numpy as np
import onnx
import pytest
from onnx_support import assert_agrees, assert_gives, build, compile_text, ints, normal

import dlc

pytestmark = pytest.mark.usefixtures("device")


def test_slice_with_every_parameter_an_input():
    model = compile_text(
        "float[m, n] x, int64[1] a, int64[1] b, int64[1] axis, int64[1] step",
        "y = Slice(x, a, b, axis, step)",
        ["y"],
    )
    bounds = [-(2**63), -9, -2, 0, 1, 3, 9, 2**63 - 1]
    x = normal(4, 5)
    for a, b, axis, step in itertools.product(bounds, bounds, [0, -1], [1, 2, -1, -3, 2**63 - 1]):
        taken = np.arange(x.shape[axis])[max(a, -x.shape[axis]) : b : step]
        inputs = {"x": x, "a": ints(a), "b": ints(b), "axis": ints(axis), "step": ints(step)}
        assert_gives(model, inputs, y=x.take(taken, axis))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads_as_an_input(mode):
    model = compile_text("float[a, b, c] x, int64[6] p", f'y = Pad<mode="{mode}">(x, p)', ["y"])
    rng, x = random.Random(0), normal(3, 4, 5)
    for _ in range(30):
        pads = ints(*rng.choices(range(-1, 4), k=6))
        low, high = pads.reshape(2, 3)
        kept = x[tuple(map(slice, np.maximum(-low, 0), x.shape + np.minimum(high, 0)))]
        expected = np.pad(kept, np.maximum(pads, 0).reshape(2, 3).T, mode)
        assert_gives(model, {"x": x, "p": pads}, y=expected)


def test_axes_as_an_input():
    nodes = """
        mean = ReduceMean<keepdims=0>(x, axes)
        peak = ReduceMax(x, axes)
        wider = Unsqueeze(x, axes)
        back = Squeeze(wider, axes)
        first = Gather(axes, zero)
        sums = CumSum(x, first)"""
    names = ["mean", "peak", "wider", "back", "sums"]
    model = build("float[a, 3, c] x, int64[2] axes", nodes, names, zero=0)
    pairs = itertools.permutations(range(3), 2)
    compiled = assert_agrees(model, *({"x": normal(2, 3, 4), "axes": ints(*p)} for p in pairs))
    with pytest.raises(dlc.RunError, match="out of range"):
        compiled.run({"x": normal(2, 3, 4), "axes": ints(0, 3)})


def test_a_shape_that_is_an_input_is_checked():
    model = compile_text("float[m, n] x, int64[3] s", "y = Reshape(x, s)", ["y"])
    x = normal(2, 6)
    assert_gives(model, {"x": x, "s": ints(0, -1, 2)}, y=x.reshape(2, 3, 2))
    for shape in [(5, -1, 1), (-1, -1, 2), (-2, -3, 2), (2**32, 2**32, 1)]:
        for data in (x, x[:0]) if shape[0] > 5 else (x,):
            with pytest.raises(dlc.RunError, match=r"cannot reshape|negative size|too large"):
                model.run({"x": data, "s": ints(*shape)})


@pytest.mark.parametrize("node", ["Expand(x, s)", "Tile(x, s)", "ConstantOfShape(s)"])
def test_sizes_that_overflow_are_errors(node):
    model = compile_text("float[1, 1, 1] x, int64[3] s", f"t = {node} y = Exp(t)", ["y"])
    for shape in [(2**32, 2**32, 1), (2**22, 2**22, 2**22), (2**62, 1, 1), (1, -1, 1)]:
        with pytest.raises(dlc.RunError, match=r"too large|less than 2\^40|negative|out of memory"):
            model.run({"x": normal(1, 1, 1), "s": ints(*shape)})
    assert model.run({"x": normal(1, 1, 1), "s": ints(2, 0, 3)})["y"].shape == (2, 0, 3)


def test_earlier_results_wait_for_a_later_size():
    nodes = """
        early = Exp(x)
        positive = Greater(x, zero)
        late = Compress(x, positive)
        y = Concat<axis=0>(early, late, early)"""
    model = build("float[n] x", nodes, ["y", "early"], zero=np.float32(0))
    assert_agrees(model, *({"x": normal(n)} for n in (1, 5, 300_000, 2)))


@pytest.mark.parametrize("shape", [(1, 1), (7, 40), (3, 2000)])
def test_selection_by_value(shape):
    nodes = """
        where = NonZero(x)
        top, at = TopK(x, k)
        low, low_at = TopK<largest=0>(x, k)
        values, firsts, groups, counts = Unique<sorted=0>(x)"""
    names = ["where", "top", "at", "low", "low_at", "values", "firsts", "groups", "counts"]
    x = np.round(normal(*shape) * 2) + 0
    model = build("float[m, n] x, int64[1] k", nodes, names)
    model = assert_agrees(model, *({"x": x, "k": ints(k)} for k in (1, shape[1] // 2, shape[1])))
    # The peer divides by zero on this one.
    empty = model.run({"x": normal(0, 3), "k": ints(2)})
    assert [array.shape for array in empty.values()] == [(2, 0), *[(0, 2)] * 4, *[(0,)] * 4]


def test_sorting_orders_every_kind_of_number():
    for kind, values in [
        ("float", np.float32([np.nan, -np.inf, 0, -0.0, 1e-45, -1, np.inf])),
        ("uint64", np.uint64([2**63, 1, 2**64 - 1, 0])),
        ("float16", np.float16([2, -3, 0.5])),
    ]:
        model = compile_text(
            f"{kind}[n] x", "y, at = TopK<largest=0>(x, k)", ["at"], k=ints(len(values))
        )
        assert_gives(model, {"x": values}, at=np.argsort(values, kind="stable"))


def test_box_suppression():
    rng = np.random.default_rng(0)
    model = build(
        "float[b, n, 4] boxes, float[b, c, n] scores, int64[1] most, float[1] least",
        "y = NonMaxSuppression(boxes, scores, most, overlap, least)",
        ["y"],
        overlap=np.float32([0.2]),
    )
    samples = [
        {
            "boxes": rng.random((2, count, 4), np.float32),
            "scores": rng.random((2, 3, count), np.float32),
            "most": ints(most),
            "least": np.float32([least]),
        }
        for count, most, least in [
            (200, 2**63 - 1, 0.3),
            (50, 3, 0),
            (9, 0, 0),
            (9, 5, 2),
            (1, 1, 0),
            (1500, 2**63 - 1, 0.1),
        ]
    ]
    # In a row of boxes that each overlap only the next, each one's fate hangs on all before it.
    starts = np.arange(700, dtype=np.float32)[None, :, None]
    row = {"boxes": starts * np.float32([1, 0, 1, 0]) + np.float32([0, 0, 2, 1])}
    row |= {"scores": -starts.reshape(1, 1, -1), "least": np.float32([-1000])}
    samples += [row | {"most": ints(most)} for most in (128, 129, 1000)]
    assert_agrees(model, *samples)


def test_a_scatter_leaves_its_input_alone():
    nodes = """
        a = Exp(x)
        both = Concat<axis=0>(a, x)
        b = ScatterND<reduction="add">(both, at, rows)
        c = ScatterND(b, at, rows)
        d = Neg(a)"""
    model = build("float[n, 20] x, int64[k, 1] at, float[k, 20] rows", nodes, ["b", "c", "d"])
    inputs = {"x": normal(3, 20), "at": ints(0, -1, 0)[:, None], "rows": normal(3, 20) + 1}
    compiled = assert_agrees(model, inputs)
    with pytest.raises(dlc.RunError, match=r"out of range.*6 vs 6"):
        compiled.run(inputs | {"at": ints(0, 6, 0)[:, None]})


@pytest.mark.parametrize(
    "mode", ['mode="nearest"', 'mode="linear", antialias=1', 'mode="cubic", exclude_outside=1']
)
def test_resize_by_scales_that_are_an_input(mode):
    model = build("float[1, 2, h, w] x, float[4] s", f'y = Resize<{mode}>(x, "", s)', ["y"])
    scales = [(1, 1, 0.7, 1.3), (1, 1, 2, 0.25), (1, 1, 1, 1)]
    assert_agrees(model, *({"x": normal(1, 2, 9, 13), "s": np.float32(s)} for s in scales))


def test_squeeze_without_axes_fails_only_when_the_rank_would_change():
    model = compile_text("float[n, 1] x", "y = Squeeze(x)", ["y"])
    assert_gives(model, {"x": normal(3, 1)}, y=normal(3, 1)[:, 0])
    with pytest.raises(dlc.RunError, match="would give 'y' another rank"):
        model.run({"x": normal(1, 1)})


def test_shape_separates_sizes_of_one_name():
    onnx.save(build("float[n] a, float[n] b", "y = Concat<axis=0>(a, b)", ["y"]), "model.onnx")
    inputs, joined = {"a": normal(2), "b": normal(3)}, np.concatenate([normal(2), normal(3)])
    with pytest.raises(dlc.RunError, match=r"dimension 'n' is 2 in input 'a'.*--shape"):
        dlc.compile("model.onnx").run(inputs)
    assert_gives(dlc.compile("model.onnx", shapes={"a": [2], "b": [3]}), inputs, y=joined)
    assert_gives(dlc.compile("model.onnx", shapes={"b": [None]}), inputs, y=joined)
