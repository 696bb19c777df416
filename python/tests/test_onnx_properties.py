"""Operators with seeded random attributes, on dynamic sizes, against their definitions."""

import itertools
import math
import random

import numpy as np
import pytest
from onnx_support import assert_gives, compile_text, normal

BOUNDS = [-(2**63), -(2**63) + 1, -(2**31), *range(-7, 8), 2**31 - 1, 2**63 - 1]


def check_all(signature, cases, samples):
    """Compiles the cases as one model. Each is (ONNX text, constants, numpy function).

    In the text, `#` is the number of the case, which ends its names. Its result is `y#`.
    """
    nodes = "\n".join(text.replace("#", str(i)) for i, (text, _, _) in enumerate(cases))
    constants = {f"{k}{i}": v for i, (_, values, _) in enumerate(cases) for k, v in values.items()}
    model = compile_text(signature, nodes, [f"y{i}" for i in range(len(cases))], **constants)
    for x in samples:
        assert_gives(model, {"x": x}, **{f"y{i}": f(x) for i, (_, _, f) in enumerate(cases)})


def slice_case(rng):
    start, end = rng.choices(BOUNDS, k=2)
    step = rng.choice([1, 1, 2, 3, -1, -1, -2, 2**63 - 1, -(2**63)])

    def expected(x):
        # Unlike Python, ONNX starts a backward slice from before the axis at its first element.
        return x[max(start, -len(x)) : end : step]

    constants = {"start": [start], "end": [end], "step": [step]}
    return 'y# = Slice(x, start#, end#, "", step#)', constants, expected


@pytest.mark.parametrize(("size", "sizes"), [("n", range(9)), ("5", [5])])
def test_slice(size, sizes):
    rng = random.Random(1)
    check_all(f"float[{size}] x", [slice_case(rng) for _ in range(60)], map(normal, sizes))


def pad_case(rng):
    mode = rng.choice(["constant", "edge", "reflect", "wrap"])
    low, high = rng.randint(-1, 7), rng.randint(-1, 7)

    def expected(x):
        kept = x[max(-low, 0) : len(x) - max(-high, 0)]
        return np.pad(kept, (max(low, 0), max(high, 0)), mode)

    return f'y# = Pad<mode="{mode}">(x, pads#)', {"pads": [low, high]}, expected


def test_pad():
    rng = random.Random(2)
    check_all("float[n] x", [pad_case(rng) for _ in range(24)], map(normal, [3, 4, 9]))


class Windows:
    """Random windows along one axis."""

    def __init__(self, rng, ceil_mode=False):
        self.kernel, self.stride = rng.randint(1, 3), rng.randint(1, 3)
        self.dilation = rng.randint(1, 2)
        self.auto_pad = rng.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
        self.ceil_mode = ceil_mode and self.auto_pad == "NOTSET"
        self.extent = (self.kernel - 1) * self.dilation + 1
        self.pads = [rng.randrange(self.kernel) * (self.auto_pad == "NOTSET") for _ in range(2)]

    def __str__(self):
        text = f"kernel_shape=[{self.kernel}], strides=[{self.stride}], dilations=[{self.dilation}]"
        text += f", pads={self.pads}" if any(self.pads) else f', auto_pad="{self.auto_pad}"'
        return text + ", ceil_mode=1" * self.ceil_mode

    def padding(self, same):
        if not self.auto_pad.startswith("SAME"):
            return self.pads
        halves = [same // 2, same - same // 2]
        return halves if self.auto_pad == "SAME_UPPER" else halves[::-1]

    def positions(self, size):
        """For each window, its positions in the input, up to the end of the padding."""
        reach = (math.ceil(size / self.stride) - 1) * self.stride + self.extent
        low, high = self.padding(max(reach - size, 0))
        rounding = math.ceil if self.ceil_mode else math.floor
        count = rounding((size + low + high - self.extent) / self.stride) + 1
        starts = [i * self.stride - low for i in range(count)]
        ends = [min(start + self.extent, size + high) for start in starts]
        return [range(a, b, self.dilation) for a, b in zip(starts, ends, strict=True) if a < size]


def pool_case(rng):
    windows = Windows(rng, ceil_mode=rng.random() < 0.6)
    operator = rng.choice(["MaxPool", "AveragePool", "AveragePool"])
    counts_padding = operator == "AveragePool" and rng.random() < 0.5

    def combine(x, positions):
        inside = x[..., [i for i in positions if 0 <= i < x.shape[-1]]]
        if operator == "MaxPool":
            return inside.max(-1)
        return inside.sum(-1) / (len(positions) if counts_padding else inside.shape[-1])

    def expected(x):
        return np.stack([combine(x, p) for p in windows.positions(x.shape[-1])], -1)

    attributes = str(windows) + ", count_include_pad=1" * counts_padding
    return f"y# = {operator}<{attributes}>(x)", {}, expected


def conv_case(rng):
    windows = Windows(rng)
    w = normal(6, 2, windows.kernel)

    def expected(x):
        halves = x.reshape(len(x), 2, 2, -1)
        columns = []
        for positions in windows.positions(x.shape[-1]):
            taps = [(tap, i) for tap, i in enumerate(positions) if 0 <= i < x.shape[-1]]
            filters = w.reshape(2, 3, 2, -1)[..., [tap for tap, _ in taps]]
            column = np.einsum("ngck,gfck->ngf", halves[..., [i for _, i in taps]], filters)
            columns.append(column.reshape(len(x), 6))
        return np.stack(columns, -1)

    return f"y# = Conv<{windows}, group=2>(x, w#)", {"w": w}, expected


def conv_transpose_case(rng):
    windows = Windows(rng)
    while windows.extent < windows.stride:
        windows = Windows(rng)
    w = normal(4, 3, windows.kernel)

    def expected(x):
        size = x.shape[-1]
        full = np.zeros((len(x), 6, (size - 1) * windows.stride + windows.extent))
        for i, tap, c in itertools.product(range(size), range(windows.kernel), range(4)):
            features = slice(c // 2 * 3, c // 2 * 3 + 3)
            position = i * windows.stride + tap * windows.dilation
            full[:, features, position] += np.outer(x[:, c, i], w[c, :, tap])
        low, high = windows.padding(windows.extent - windows.stride)
        return full[..., low : full.shape[-1] - high]

    return f"y# = ConvTranspose<{windows}, group=2>(x, w#)", {"w": w}, expected


@pytest.mark.parametrize(
    ("case", "count"), [(pool_case, 40), (conv_case, 16), (conv_transpose_case, 8)]
)
@pytest.mark.parametrize(("size", "sizes"), [("n", range(5, 11)), ("8", [8])])
def test_windows(case, count, size, sizes):
    rng = random.Random(3)
    cases = [case(rng) for _ in range(count)]
    check_all(f"float[2, 4, {size}] x", cases, [normal(2, 4, n) for n in sizes])


def test_cumulative_sums():
    def case(exclusive, reverse):
        def expected(x):
            order = slice(None, None, -1 if reverse else 1)
            return x[order].cumsum(0)[order] - x * exclusive

        text = f"y# = CumSum<exclusive={exclusive}, reverse={reverse}>(x, axis#)"
        return text, {"axis": 0}, expected

    samples = [(normal(n, 2) * 100).astype(np.int64) for n in (0, 1, 32, 33, 1024, 2500)]
    check_all("int64[n, 2] x", [case(*flags) for flags in np.ndindex(2, 2)], samples)


def test_einsum():
    def case(equation):
        count = equation.count(",") + 1
        text = f'y# = Einsum<equation="{equation}">({", ".join("x" * count)})'
        return text, {}, lambda x: np.einsum(equation, *[x] * count)

    equations = ["bii", "bji", "...ii->i...", "bij,bkj->bik", "aij,bjk", "...ij,...jk"]
    equations += ["bij,bij->", "bij,cjk,bkl->lc", "Bij,Ajj->iAB", "b...,b...->..."]
    check_all("float[n, 3, 3] x", [*map(case, equations)], [normal(n, 3, 3) for n in (0, 1, 4)])


SIZE_OPERATORS = {
    "{y} = Add({a}, {b})": lambda a, b: a + b,
    "{y} = Sub({a}, {b})": lambda a, b: a - b,
    "{y} = Mul({a}, {b})": lambda a, b: a * b,
    "{y} = Min({a}, {b})": min,
    "{y} = Max({a}, {b})": max,
    "{y} = Abs({a})": lambda a, b: abs(a),
    "{y} = Div({a}, three#)": lambda a, b: int(a / 3),
    "{y} = Mod({a}, three#)": lambda a, b: a % 3,
    "{y}c = Less({a}, {b}) {y} = Where({y}c, three#, {b})": lambda a, b: 3 if a < b else b,
    "{y}c = Equal({a}, {b}) {y} = Cast<to=7>({y}c)": lambda a, b: int(a == b),
    "{y}c = Concat<axis=0>({a}, {b}) {y} = ReduceProd({y}c)": lambda a, b: a * b,
    """{y}f = Cast<to=1>({a}) {y}h = Mul({y}f, half#) {y}s = Add({y}h, minus#)
       {y}c = Ceil({y}s) {y} = Cast<to=7>({y}c)""": lambda a, b: math.ceil(a / 2 - 2),
}


def size_case(rng):
    """Computes a number from the sizes, and makes a range of that length and a few more."""
    text = "v#_0 = Identity(three#) v#_1 = Shape<end=1>(x) v#_2 = Shape<start=1>(x)"
    steps = []
    for i in range(3, 7):
        operator, a, b = rng.choice(list(SIZE_OPERATORS)), i - 1, rng.randrange(i)
        steps.append((SIZE_OPERATORS[operator], a, b))
        text += " " + operator.format(a=f"v#_{a}", b=f"v#_{b}", y=f"v#_{i}")

    def expected(x):
        values = [3, *x.shape]
        for function, a, b in steps:
            values.append(function(values[a], values[b]))
        return np.arange(-20, values[-1])

    constants = {"three": [3], "start": -20, "step": 1}
    constants |= {"half": np.float32(0.5), "minus": np.float32(-2)}
    return text + " end# = Squeeze(v#_6) y# = Range(start#, end#, step#)", constants, expected


def test_arithmetic_on_sizes():
    rng = random.Random(4)
    samples = [normal(m, n) for m, n in itertools.product([0, 1, 3, 4], [0, 2, 3, 5])]
    check_all("float[m, n] x", [size_case(rng) for _ in range(40)], samples)
