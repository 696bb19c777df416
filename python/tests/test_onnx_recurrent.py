"""RNN, GRU and LSTM against the standard's formulas, one sequence at a time."""

import itertools

import numpy as np
import pytest
from onnx_support import assert_gives, compile_text, normal

import dlc

pytestmark = pytest.mark.usefixtures("device")

FEATURES, HIDDEN = 5, 19


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def rnn(x, h, c, w, r, wb, rb, p):
    return np.tanh(w @ x + r @ h + wb + rb), c


def gru(x, h, c, w, r, wb, rb, p, linear_before_reset=False):
    (xz, xr, xh), (hz, hr, hh) = np.split(w @ x + wb, 3), np.split(r @ h + rb, 3)
    update, reset = sigmoid(xz + hz), sigmoid(xr + hr)
    late = r[2 * HIDDEN :] @ (reset * h) + rb[2 * HIDDEN :]
    fresh = np.tanh(xh + (reset * hh if linear_before_reset else late))
    return (1 - update) * fresh + update * h, c


def linear_gru(*arguments):
    return gru(*arguments, linear_before_reset=True)


def lstm(x, h, c, w, r, wb, rb, p):
    (i, o, f, g), (pi, po, pf) = np.split(w @ x + r @ h + wb + rb, 4), np.split(p, 3)
    c = sigmoid(f + pf * c) * c + sigmoid(i + pi * c) * np.tanh(g)
    return sigmoid(o + po * c) * np.tanh(c), c


@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize(
    ("node", "gates", "cell"),
    [
        ("y, h = RNN <{}> (x, w, r, b, lengths, h0)", 1, rnn),
        ("y, h = GRU <{}> (x, w, r, b, lengths, h0)", 3, gru),
        ("y, h = GRU <{}, linear_before_reset=1> (x, w, r, b, lengths, h0)", 3, linear_gru),
        ("y, h = LSTM <{}> (x, w, r, b, lengths, h0, c0, p)", 4, lstm),
    ],
)
def test_both_directions_with_lengths(node, gates, cell, layout):
    w, r = normal(2, gates * HIDDEN, FEATURES) / 2, normal(2, gates * HIDDEN, HIDDEN) / 4
    b, p = normal(2, 2 * gates * HIDDEN), normal(2, 3 * HIDDEN)
    x_axes, h_axes = ("batch, steps", "batch, 2") if layout else ("steps, batch", "2, batch")
    model = compile_text(
        f"float[{x_axes}, {FEATURES}] x, int32[batch] lengths, "
        f"float[{h_axes}, {HIDDEN}] h0, float[{h_axes}, {HIDDEN}] c0",
        node.format(f'direction="bidirectional", hidden_size={HIDDEN}, layout={layout}'),
        ["y", "h"],
        w=w,
        r=r,
        b=b,
        p=p,
    )

    for lengths in ([1], [6, 2, 4]):
        steps, batch = max(lengths), len(lengths)
        x, h0 = normal(steps, batch, FEATURES), normal(2, batch, HIDDEN)
        y, last = np.zeros((steps, 2, batch, HIDDEN)), np.zeros_like(h0)
        for way, (entry, length) in itertools.product([0, 1], enumerate(lengths)):
            # What lies past a sequence's end must not matter.
            x[length:, entry] = np.nan
            h, c = h0[way, entry], -h0[way, entry]
            for t in range(length)[:: -1 if way else 1]:
                h, c = cell(x[t, entry], h, c, w[way], r[way], *np.split(b[way], 2), p[way])
                y[t, way, entry] = last[way, entry] = h
        if layout:
            x, h0, last = (part.swapaxes(0, 1) for part in (x, h0, last))
            y = np.moveaxis(y, 2, 0)
        inputs = {"x": x, "lengths": np.array(lengths, np.int32), "h0": h0, "c0": -h0}
        assert_gives(model, inputs, y=y, h=last)


def test_clip_and_activations():
    w, r, x = normal(1, 3, 2), normal(1, 3, 3), 4 * normal(5, 1, 2)
    node = 'y = RNN <hidden_size=3, clip=1.5, activations=["Relu"], direction="reverse"> (x, w, r)'
    h, y = np.zeros(3), np.zeros((5, 1, 1, 3))
    for t in reversed(range(5)):
        y[t] = h = np.clip(w[0] @ x[t, 0] + r[0] @ h, 0, 1.5)
    assert_gives(compile_text("float[5, 1, 2] x", node, ["y"], w=w, r=r), {"x": x}, y=y)


def test_weights_of_the_wrong_shape_are_named():
    with pytest.raises(dlc.CompileError, match=r"'W' is \[1, 3, 4\], not \[1, 3, 2\]"):
        compile_text(
            "float[5, 1, 2] x", "y = RNN (x, w, r)", ["y"], w=normal(1, 3, 4), r=normal(1, 3, 3)
        )
