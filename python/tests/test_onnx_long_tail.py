"""Operators that have a faster form for some of their cases, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_agrees, assert_gives, build, compile_model, ints, normal

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("element", ["float", "uint8", "bool"])
def test_transposes_with_a_short_dynamic_axis(element):
    model = build(f"{element}[a, b] x", "y = Transpose(x)", ["y"])
    dtype = {"float": "float32"}.get(element, element)
    sizes = [0, 1, 2, 3, 4, 5, 71]
    samples = [np.arange(a * b).reshape(a, b) % 7 for a in sizes for b in sizes]
    assert_agrees(model, *({"x": x.astype(dtype)} for x in samples))


def test_convolutions_of_single_pixels():
    weights = {"p": normal(20, 17, 1, 1), "q": normal(18, 17, 3, 3)}
    nodes = "y = Conv(x, p) z = Conv<pads=[1, 1, 1, 1]>(x, q)"
    model = build("float[n, 17, h, w] x", nodes, ["y", "z"], **weights)
    assert_agrees(model, *({"x": normal(9, 17, *size)} for size in [(1, 1), (1, 2), (5, 4)]))


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(("window", "stride"), [(2, 2), (3, 2), (9, 1), (13, 3)])
def test_pools_without_convolutions(operator, window, stride):
    options = f"kernel_shape={[window] * 2}, strides={[stride] * 2}, pads={[window // 3] * 4}"
    model = build("float[n, 3, h, w] x", f"y = {operator}<{options}>(x)", ["y"])
    assert_agrees(model, {"x": normal(2, 3, 14, 37)})


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize("origin", ["asymmetric", "half_pixel", "pytorch_half_pixel"])
def test_growing_by_a_whole_factor(origin, rounding):
    options = f'coordinate_transformation_mode="{origin}", nearest_mode="{rounding}"'
    scales = np.float32([1, 1, 2, 4])
    model = build("float[1, 2, h, w] x", f"y = Resize<{options}>(x, , s)", ["y"], s=scales)
    assert_agrees(model, {"x": normal(1, 2, 3, 21)}, {"x": normal(1, 2, 1, 1)})


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (3, 1), (1, 2), (3, 2), (4, 6), (5, 3)])
def test_col2im(stride, dilation):
    options = f"strides=[{stride}, 2], dilations=[{dilation}, 1], pads=[1, 0, 2, 1]"
    count = ((26 - 3 * dilation - 1) // stride + 1) * 4
    model = build(
        "float[n, 16, k] x, int64[2] image, int64[2] block",
        f"y = Col2Im<{options}>(x, image, block)",
        ["y"],
    )
    assert_agrees(model, {"x": normal(2, 16, count), "image": ints(23, 7), "block": ints(4, 2)})


def fold(x, image, block, strides, dilations, pads):
    """ONNX Runtime is no reference for dilations on one axis or three."""
    low, padded = pads[: len(image)], image + pads.reshape(2, -1).sum(0)
    windows = (padded - (block - 1) * dilations - 1) // strides + 1
    patches = x.reshape(len(x), -1, *block, *windows)
    y = np.zeros((*patches.shape[:2], *padded))
    for tap in np.ndindex(*block):
        first = tap * dilations
        pixels = map(slice, first, first + windows * strides, strides)
        y[(..., *pixels)] += patches[(slice(None), slice(None), *tap)]
    return y[(..., *map(slice, low, low + image))]


@pytest.mark.parametrize("seed", range(18))
def test_col2im_of_any_geometry(seed):
    """Long blocks have few windows, whose taps are then skipped."""
    random, rank = np.random.default_rng(seed), seed % 3 + 1
    strides, dilations = random.integers(1, 5, (2, rank))
    block, windows = random.integers(1, [4, 4, 70][-rank:], (2, rank))
    spans = (block - 1) * dilations + (windows - 1) * strides + 1 + random.integers(strides)
    pads = random.integers(np.tile(np.minimum((spans + 1) // 2, 4), 2))
    image = spans - pads.reshape(2, -1).sum(0)
    x = normal(2, 2 * block.prod(), windows.prod())

    sizes, given = {"image": image, "block": block}, ["image", "block"][: seed // 6]
    inputs = {"x": x} | {name: sizes.pop(name) for name in given}
    options = f"strides={strides.tolist()}, dilations={dilations.tolist()}, pads={pads.tolist()}"
    declared = "float[n, c, k] x" + "".join(f", int64[{rank}] {name}" for name in given)
    model = build(declared, f"y = Col2Im<{options}>(x, image, block)", ["y"], **sizes)
    assert_gives(compile_model(model), inputs, y=fold(x, image, block, strides, dilations, pads))


@pytest.mark.parametrize("options", ["", ", interleaved=1", ", rotary_embedding_dim=8"])
@pytest.mark.parametrize("has_positions", [False, True])
def test_rotary_embedding_of_dynamic_size(options, has_positions):
    pairs = 4 if "dim" in options else 10
    table = (9, pairs) if has_positions else (2, 5, pairs)
    inputs = {"x": normal(2, 5, 60), "cos": normal(*table), "sin": normal(*table)[::-1]}
    cache = "float[m, p]" if has_positions else "float[b, t, p]"
    declared = f"float[b, t, w] x, {cache} cos, {cache} sin"
    if has_positions:
        inputs["at"] = ints(3, 8, 0, 1, 1, 7, 6, 5, 4, 2).reshape(2, 5)
        declared += ", int64[b, t] at"
    nodes = f"y = RotaryEmbedding<num_heads=3{options}>({', '.join(inputs)})"
    assert_agrees(build(declared, nodes, ["y"], opset=23), inputs)


@pytest.mark.parametrize("count", [1, 16, 17, 100, 700])
@pytest.mark.parametrize("spread", [5, 2**40, 2**62])
def test_top_k_keeps_the_order_of_ties(count, spread):
    x = np.random.default_rng(count).integers(-spread, spread, (2, 350)).repeat(2, 1)
    model = build("int64[2, n] x", "y, at = TopK<largest=0>(x, k)", ["at"], k=ints(count))
    assert_gives(compile_model(model), {"x": x}, at=x.argsort(kind="stable")[:, :count])


@pytest.mark.parametrize("keys", [[4], [7, -2, 3, 90], [2**62, -5, 0, 10**6, -(2**63)]], ids=len)
def test_label_encoder(keys):
    model = build("int64[n] x", "", ["y"])
    attributes = {"keys_int64s": keys, "values_int64s": list(range(len(keys)))}
    node = onnx.helper.make_node("LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", **attributes)
    model.graph.node.append(node)
    assert_agrees(model, {"x": ints(*keys, *range(-7, 95), 2**63 - 1, -(2**63))})


def grow_tree(random, rows, tree, depth):
    """Appends its nodes. A set of categories is a chain of equalities, as LightGBM's are."""
    number = sum(row[0] == tree for row in rows)
    row = [tree, number, "LEAF", 0, 0.0, 0, 0, 0]
    rows.append(row)
    if depth == 0 or random.random() < 0.15:
        return number
    feature, missing = int(random.integers(3)), int(random.integers(2))
    if_true, if_false = (grow_tree(random, rows, tree, depth - 1) for _ in range(2))
    mode = random.choice(["LEQ", "LT", "GTE", "GT", "NEQ", "EQ", "EQ"])
    values = random.choice([*range(-40, 100), 0.5], random.integers(1, 9) if mode == "EQ" else 1)
    for value in values[1:]:
        link = sum(row[0] == tree for row in rows)
        rows.append([tree, link, "BRANCH_EQ", feature, float(value), missing, if_true, if_false])
        if_false = link
    row[2:] = f"BRANCH_{mode}", feature, float(values[0]), missing, if_true, if_false
    return number


@pytest.mark.parametrize("function", ["SUM", "MIN"])
@pytest.mark.parametrize(("trees", "shares_targets"), [(1, True), (20, False), (70, True)])
def test_random_forests(trees, shares_targets, function):
    random, rows = np.random.default_rng(trees), []
    for tree in range(trees):
        grow_tree(random, rows, tree, 4)
    names = (
        "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    )
    columns = zip(names.split(), zip(*rows, strict=True), strict=True)
    leaves = [row for row in rows if row[2] == "LEAF"]
    targets = [int(random.integers(3)) if shares_targets else row[0] % 3 for row in leaves]
    node = onnx.helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=3,
        aggregate_function=function,
        target_treeids=[row[0] for row in leaves],
        target_nodeids=[row[1] for row in leaves],
        target_ids=targets,
        target_weights=normal(len(leaves)).tolist(),
        **{f"nodes_{name}": list(column) for name, column in columns},
    )
    model = build("float[n, 3] x", "", ["y"])
    model.graph.node.append(node)
    x = random.choice([*range(-45, 105), 0.5, -0.0, 1e-30, np.inf, *[np.nan] * 9], (500, 3))
    assert_agrees(model, {"x": x.astype(np.float32)}, {"x": x[:1].astype(np.float32)})
