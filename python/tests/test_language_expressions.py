"""Expressions of the language agree with NumPy's, for several sizes of one library."""

import math

import numpy as np
import pytest
from language_support import assert_close, floats, sigmoid, softmax

import dlc

SIGNATURE = "x: f32[n, 4], y: f32[4, m], t: f32[n, m, 6], ids: i64[m]"

# What is one text means the same in both.
CASES = {
    "operators": [
        "x + 1", "2 - x * x / 4", "-x ** 2", "abs(x) ** 1.5", "2 ** x", "x // 0.3", "x % -0.7",
        "ids // 2", "(ids - 2) % 3", "(ids - 2) // -2", "ids ** 3", "x + y[:, 0]",
        "x * [1, 2, 3, 4]",
        "x[:, none] * y.T", "x < 0", "x[:, :1] >= y[0]", "ids != 1", "(x > 0) * x", "x / n",
        "x @ y", "x[0] @ y", "x @ x[0]", "t @ t[0].T", "x * (n // 2 + m % 2) - 7 // -2",
        ("x > 0 and not x > 1 or x < -1", "(x > 0) & ~(x > 1) | (x < -1)"),
        ("x if x > 0 else 0.5", "where(x > 0, x, 0.5)"),
        "x * (2 if n > 3 else m)", ("f32(ids) / 2", "ids / 2"), ("i64(x * 3)",
         "(x * 3).astype(int)"),
        ("f32(f16(x) * 2)", "x.astype(float16) * 2"), "x * 1_000.5e-3 + .5",
    ],
    "subscripts": [
        "x[0]", "x[-1, 2]", "x[1:]", "x[:-1, ::2]", "x[::-1]", "x[:100]", "x[-2:, -3:-1]", "x[3:1]",
        "x[n // 2:]", "x[:m]", "x[-m:]", "x[4:0:-2]", "t[..., 1]", "t[:, none, ..., 2:]", "y[ids]",
        "t[..., ids]", "t[:, :, [0, -1]]", "y[ids, ids % 1]", "t[ids % 1, :, ids]", "x[:, ids[0]]",
        "x[:, ids[0]:]", "x[1:] - x[:-1]", "x.shape[0] * x", "x * len(x.shape[1:])",
    ],
    "functions": [
        *(f"{name}(x)" for name in ["floor", "ceil", "round", "exp", "expm1", "sin", "cos", "tan"]),
        *(f"{name}(x)" for name in ["tanh", "sinh", "cosh", "sign", "square", "atan", "sigmoid"]),
        "softmax(x)",
        *(f"{name}(abs(x))" for name in ["sqrt", "log", "log1p", "log2", "log10"]),
        "asin(tanh(x)) + acos(tanh(x)) * pi", "atan2(round(x), round(x[::-1]))",
        "clip(x, -0.5, 0.5)",
        "isnan(where(x > 0, nan, inf))", ("erf(x)", "vectorize(math.erf)(x)"),
        ("max(x, 0) + min(x, y[:, 0])", "maximum(x, 0) + minimum(x, y[:, 0])"),
        ("leaky_relu(x, 0.1)", "where(x > 0, x, x / 10)"), ("elu(x)", "where(x > 0, x, expm1(x))"),
        ("silu(x)", "x * sigmoid(x)"), ("softplus(x * 50)", "logaddexp(x * 50, 0)"),
        ("log_softmax(x)", "log(softmax(x))"), ("dropout(x)", "x"),
    ],
    "reductions": [
        "sum(x)", "sum(t, 1)", "prod(x, axis=-1)", "max(x, axis=0)", "min(t)", "sum(x > 0, 0)",
        ("mean(t, [0, 2], keepdims=true)", "t.mean((0, 2), keepdims=True)"), "var(x, 1)",
        "any(x > 1, 1)", "all(x < 1)", "argmax(x, 0)", "argmin(t)", "cumsum(x, 0)", "cumprod(x, 1)",
        "sort(t)", "argsort(x)", ("top_k(x, 2)[0]", "sort(x)[:, :1:-1]"),
        ("logsumexp(x * 100, 1)", "logaddexp.reduce(x * 100, 1)"),
        ("sum([x, x * x])", "x + x * x"), ("sum(x * i for i in range(4))", "6 * x"),
        ("normalize(x)", "(x - x.mean(1)[:, None]) / sqrt(x.var(1)[:, None] + 1e-5)"),
    ],
    "shapes": [
        "reshape(t, [-1, 3])", "transpose(t)", "transpose(t, [2, 0, 1])", "concat([x, y.T])",
        "stack([x, -x], -1)", "broadcast_to(x, [m, n, 4])", "split(t, 3, 2)[1]", "arange(n)",
        "arange(m, 0, -2)", "eye(m)", "zeros([n, 2]) + ones([2]) * full([1], 3.5)",
        ("flatten(t)", "t.reshape(n, -1)"), ("one_hot(ids, 4)", "eye(4)[ids]"),
        ("pad(x, [1, 0], [2, 1], 9)", "pad(x, [(1, 2), (0, 1)], constant_values=9)"),
        ("stack([a * i for i, a in enumerate([x, -x, x])])", "stack([0 * x, -x, 2 * x])"),
    ],
    "indices": [
        ("out[i, j] = sum[k](x[i, k] * y[k, j])", "x @ y"),
        ("out[j, i] = sum[k](2 * x[i, k] * x[0, k] * y[k, j]) + 1", "(2 * x * x[0] @ y).T + 1"),
        ("out[b, i, j] = sum[k](t[b, i, k] * t[b, j, k])", "einsum('bik,bjk->bij', t, t)"),
        ("out[i, j] = sum[p, q](t[i, p, q] * t[j, p, q])", "einsum('ipq,jpq->ij', t, t)"),
        ("out[i, j] = sum[k]((x[i, k] - y[k, j]) ** 2)", "((x[:, :, None] - y) ** 2).sum(1)"),
        ("out[i, j] = max[k](min(x[i, k], y[k, j]))", "minimum(x[:, :, None], y).max(1)"),
        ("out[i] = argmin[j](sum[k](abs(x[i, k] - y[k, j])))",
         "abs(x[:, :, None] - y).sum(1).argmin(1)"),
        ("out[i] = prod[k](x[i, k]) / mean[k](exp(x[i, k]))", "x.prod(1) / exp(x).mean(1)"),
        ("out[b, i, j] = sum[k](t[b, 0, i + k] * y[k, j])",
         "sliding_window_view(t[:, 0], 4, 1) @ y"),
        ("out[i] = x[0, i + 1] - x[0, i]", "diff(x[0])"),
        ("out[i, j] = x[n - 1 - i, 2 * j]", "x[::-1, ::2]"),
        ("out[i, j < 8] = x[i, j // 2]", "x.repeat(2, 1)"),
        ("out[i < n] = x[(i + 1) % n, 0] + x[max(i - 1, 0), 1]",
         "roll(x[:, 0], -1) + r_[x[0, 1], x[:-1, 1]]"),
        ("out[i] = sum[k](x[k, 0] if k <= i else 0) + x[i, 1] * i",
         "cumsum(x[:, 0]) + x[:, 1] * arange(n)"),
        ("out[i, j] = relu(y[ids[i], j])", "maximum(y[ids], 0)"),
        ("out[i] = (x.T @ x)[i, i]", "diag(x.T @ x)"),
        ("out[i < n, j < 3] = sin(i / 10 ** (j / 3))",
         "sin(arange(n)[:, None] / 10 ** (arange(3) / 3))"),
        ("out[c < 4] = sum[i](ids[i] == c)", "bincount(ids, minlength=4)"),
        ("out = sum[i, k < 2](x[i, k])", "x[:, :2].sum()"),
    ],
    "assignments": [
        "out = x * 1; out[0] = 5", "out = x * 1; out[:, 1:3] = x[:, :2]",
        "out = t * 1; out[-1, ::2, 0] *= 2",
        "out = y * 1; out[ids[0], :] = y[0]", "out = x * 1; out += 1; out /= 2",
        ("out = y; out[ids] += 1", "out = y * 1; add.at(out, ids, 1)"),
        "a, (b, c) = x, [x + 1, x * 2]; out = a * b - c",
    ],
}  # fmt: skip


def as_statement(text):
    return text if text.startswith("out") or ";" in text else f"out = {text}"


def compute(text, feeds):
    names = vars(np) | feeds | {"n": len(feeds["x"]), "m": len(feeds["ids"]), "none": None}
    names |= {"math": math, "sigmoid": sigmoid, "softmax": softmax}
    names["sliding_window_view"] = np.lib.stride_tricks.sliding_window_view
    exec(as_statement(text), names)
    return names["out"]


@pytest.mark.parametrize(
    ("group", "target"), [*((group, "cpu") for group in CASES), ("indices", "cuda")]
)
def test_expressions_agree_with_numpy(group, target, tmp_path):
    cases = [(case, case) if isinstance(case, str) else case for case in CASES[group]]
    path = tmp_path / "cases.dl"
    path.write_text(
        "".join(
            f"export fn case{i}({SIGNATURE}) {{\n{as_statement(ours)}\nreturn out\n}}\n"
            for i, (ours, _) in enumerate(cases)
        )
    )
    library = dlc.compile(path, target=target)
    for n, m in [(1, 1), (5, 3), (2, 19)]:
        ids = np.random.default_rng(m).integers(4, size=m)
        feeds = {"x": floats(n, 4), "y": floats(4, m), "t": floats(n, m, 6), "ids": ids}
        for i, (ours, theirs) in enumerate(cases):
            try:
                assert_close(
                    library.function(f"case{i}").run(feeds)["output0"], compute(theirs, feeds)
                )
            except (AssertionError, dlc.RunError) as error:
                raise AssertionError(f"{ours}, with n = {n} and m = {m}") from error
