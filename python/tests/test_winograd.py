"""Convolutions in Winograd's form must be as right as in the direct one, for every output."""

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx_support import build, compile_model, normal
from support import command

import dlc

FILTERS = normal(32, 32, 3, 3) / 16


def convolve(x, filters):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    with np.errstate(invalid="ignore"):
        return np.einsum("nchwij,fcij->nfhw", windows.astype(float), filters.astype(float))


def build_convolution(side, filters):
    return build(
        f"float[n, 32, {side}, {side}] x", "y = Conv<pads=[1,1,1,1]>(x, w)", "y", w=filters
    )


@pytest.mark.parametrize("side", [30, "side"])
def test_odd_inputs_reach_only_their_own_windows(side):
    model = compile_model(build_convolution(side, FILTERS))
    assert "kernel.if" in command("model.onnx", "--emit=program")
    for value in np.nan, np.inf, -np.inf, 1e9, -3e38:
        x = normal(2, 32, 30, 30)
        x[0, 3, 5, 5] = x[1, :2, 29, 28] = x[1, 7, 12:21, 9:20] = value
        actual, expected = model.run({"x": x})["y"], convolve(x, FILTERS)
        # The bound of a direct sum.
        bound = 1e-5 * convolve(abs(x), abs(FILTERS))
        is_plain = bound < 1e33
        assert (abs(actual[is_plain] - expected[is_plain]) <= bound[is_plain]).all()
        np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))


def test_a_window_of_zeros_gives_zero():
    x = normal(1, 32, 30, 30)
    x[:, :, 6:11, 13:16] = 0
    y = compile_model(build_convolution(30, FILTERS)).run({"x": x})["y"]
    assert not y[:, :, 7:10, 14].any()


@pytest.mark.parametrize(
    ("window", "dilations"), [((5, 5), (1, 1)), ((1, 7), (1, 1)), ((3, 3), (2, 3))]
)
def test_a_marker_reaches_only_its_own_windows_in_other_forms(window, dilations):
    filters = normal(64, 64, *window) / 16
    nodes = f"y = Conv<dilations={list(dilations)}>(x, w)"
    model = compile_model(build("float[1, 64, 45, 46] x", nodes, "y", w=filters))
    assert "kernel.if" in command("model.onnx", "--emit=program")
    span = [(size - 1) * step + 1 for size, step in zip(window, dilations, strict=True)]

    def convolve_here(x, filters):
        windows = sliding_window_view(x.astype(float), span, (2, 3))
        taps = windows[..., :: dilations[0], :: dilations[1]]
        return np.einsum("nchwij,fcij->nfhw", taps, filters, optimize=True)

    x = normal(1, 64, 45, 46)
    x[0, 3, 5, 5] = x[0, 1, 44, 45] = x[0, 2, 20, 45] = x[0, 9, 44, 13] = 1e9
    error = abs(model.run({"x": x})["y"] - convolve_here(x, filters))
    # Within its windows, the marker's rounding reaches every feature.
    assert (error <= 1e-5 * convolve_here(abs(x), abs(filters)).max(1, keepdims=True)).all()


@pytest.mark.parametrize("is_external", [False, True])
def test_counts_are_exact(is_external):
    x, ones = np.float32(normal(1, 32, 30, 30) > 0), np.ones_like(FILTERS)
    compile_model(build_convolution(30, ones))
    model = dlc.compile("model.onnx", "m.so", external_weights=is_external)
    np.testing.assert_array_equal(model.run({"x": x})["y"], convolve(x, ones))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_gradient_of_a_filter(is_sparse):
    """With one pixel in a corner, five taps meet only zeros."""
    x, target = normal(8, 64, 14, 15), normal(8, 72, 14, 15)
    if is_sparse:
        x[:, :, 1:] = x[..., 1:] = 0
    weights = np.zeros((72, 64, 3, 3), np.float32)
    onnx.save(
        build("float[n, 64, h, 15] x", "y = Conv<pads = [1, 1, 1, 1]>(x, w)", "y", w=weights),
        "m.onnx",
    )
    actual = dlc.Trainer("m.onnx", "mse").gradients(x, target)[1]["w"]

    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = sliding_window_view(padded, (3, 3), (2, 3))
    expected = np.einsum("nchwij,nkhw->kcij", windows, -2 * target / target.size, optimize=True)
    assert np.linalg.norm(actual - expected) < 4e-6 * np.linalg.norm(expected)
    assert not actual[expected == 0].any()
