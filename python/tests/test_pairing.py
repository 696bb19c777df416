"""Paired products must be as right as plain ones, for every row."""

import ml_dtypes
import numpy as np
import pytest
from onnx_support import build, compile_model, normal
from support import command

import dlc

K, N = 200, 272
WEIGHTS = normal(K, N) / 16
# The second takes over on a processor without AVX-512, and reads the same packed weights.
CPUS = "znver5,x86-64-v3"


def compile_layer(weights, rows="n"):
    """Also says whether it is paired."""
    compile_model(build(f"float[{rows}, {len(weights)}] x", "y = MatMul(x, w)", "y", w=weights))
    is_paired = " paired(" in command("model.onnx", "--cpu=znver5", "--emit=kernels")
    return dlc.compile("model.onnx", cpu=CPUS, threads=2), is_paired


def assert_as_right_as_plain(model, x, weights):
    actual = model.run({"x": x})["y"]
    with np.errstate(invalid="ignore", over="ignore"):
        expected = x.astype(float) @ weights.astype(float)
        # A plain sum's error follows the sizes of its terms, and reaches 6e-7 of them here.
        bound = 3 * 6e-7 * (abs(x).astype(float) @ abs(weights).astype(float))
    is_finite = np.isfinite(expected)
    assert (abs(actual[is_finite] - expected[is_finite]) <= bound[is_finite]).all()
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])


@pytest.mark.parametrize(("depth", "columns"), [(K, N), (100, 333), (1301, 300)])
def test_any_number_of_rows(depth, columns):
    weights = normal(depth, columns) / 16
    model, is_paired = compile_layer(weights)
    assert is_paired
    for rows in 0, 1, 2, 7, 10, 19, 128, 700:
        assert_as_right_as_plain(model, normal(rows, depth), weights)


def test_odd_rows():
    model, is_paired = compile_layer(WEIGHTS, 150)
    assert is_paired
    x = normal(150, K)
    x[::11] *= np.float32([0, 1e-30, 1e-20, 1e-9, 1e9, 1e20, 1e35, 1, 1, 1, 1, 0, 0, 1])[:, None]
    x[77, 3], x[88, 70], x[99, 199], x[110, 5] = np.nan, np.inf, -np.inf, 1e9
    x[121, 9] = x[132, 20:22] = 1
    x[143] = abs(x[143]) + 100
    assert_as_right_as_plain(model, x, WEIGHTS)
    y = model.run({"x": x})["y"]
    assert not y[0].any()
    np.testing.assert_array_equal(y[121], WEIGHTS[9])


def test_unscaled_features_and_outputs():
    random = np.random.default_rng(0)
    units = np.float32(10 ** random.uniform(-3, 3, K))
    weights = WEIGHTS / units[:, None] * np.float32(10 ** random.uniform(-3, 2, N))
    weights[7] = weights[:, 9] = 0
    model, is_paired = compile_layer(weights)
    assert is_paired
    assert_as_right_as_plain(model, normal(40, K) * units, weights)
    # Nor need the units be those that the weights suggest.
    assert_as_right_as_plain(model, normal(40, K), weights)


@pytest.mark.parametrize(
    "weights",
    [
        np.eye(K, N, dtype=np.float32)[np.random.default_rng(0).permutation(K)] / 3,
        WEIGHTS * (normal(K, N) > 0),
        np.round(WEIGHTS * 64),
        WEIGHTS * np.kron(np.float32([[1, 1e-6], [1e-6, 1]]), np.ones((K // 2, N // 2), "f")),
        np.where(np.eye(K, N, K - 1), np.inf, WEIGHTS),
    ],
    ids=["permutation", "sparse", "whole", "uneven", "infinite"],
)
def test_designed_weights_stay_plain(weights):
    model, is_paired = compile_layer(weights)
    assert not is_paired
    assert_as_right_as_plain(model, normal(40, K) * np.float32(np.arange(K) % 7 + 1), weights)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_weights_of_16_bits(half):
    weights = (normal(400, N) / 16).astype(half).astype(np.float32)
    model, is_paired = compile_layer(weights)
    assert is_paired
    assert "f16 -> f32" in command("model.onnx", "--cpu=znver5", "--emit=kernels")
    assert_as_right_as_plain(model, normal(23, 400), weights)
