"""The inline scalar functions, over the whole range of floats."""

import math

import numpy as np
import onnx
import pytest
from onnx_support import build

import dlc

# Each with the error allowed, in units of the last place.
INLINE = {
    "Exp": (np.exp, 2),
    "Log": (np.log, 3),
    "Erf": (np.vectorize(math.erf), 7),
    "Tanh": (np.tanh, 7),
}
# A processor has these from the C library.
ON_GPU = {
    "Sin": (np.sin, 3),
    "Cos": (np.cos, 3),
    "Asin": (np.arcsin, 5),
    "Acos": (np.arccos, 5),
    "Atan": (np.arctan, 4),
}
EDGES = [np.inf, -np.inf, 0, -0.0, 1, -1, 88.72, 88.73, -103.9, 709.7, -745]


def assert_near(actual, function, allowed, *arguments):
    with np.errstate(all="ignore"):
        wide = np.float64 if function is INLINE["Erf"][0] else np.longdouble
        exact = function(*(x.astype(wide) for x in arguments))
        rounded = exact.astype(actual.dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(actual[~finite], rounded[~finite], str(function))
        errors = np.abs(actual[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))
    assert errors.max() <= allowed, (function, [x[finite][errors.argmax()] for x in arguments])


def check(functions, x, **options):
    nodes = " ".join(f"{name}_y = {name}(x)" for name in functions)
    declared = "float[n] x" if x.dtype == np.float32 else "double[n] x"
    onnx.save(build(declared, nodes, [f"{name}_y" for name in functions]), "model.onnx")
    outputs = dlc.compile("model.onnx", **options).run({"x": x})
    for name, (function, allowed) in functions.items():
        assert_near(outputs[f"{name}_y"], function, allowed, x)


def spread(dtype, count):
    """Evenly spaced bit patterns, with denormals and NaN among them, and ordinary numbers."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    patterns = np.arange(count, dtype=unsigned) * (np.iinfo(unsigned).max // count)
    ordinary = np.random.default_rng(0).normal(0, 2, count // 4)
    return np.concatenate([patterns.view(dtype), np.array([*ordinary, *EDGES], dtype)])


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3", "x86-64"])
def test_on_a_processor(cpu):
    check(INLINE, spread(np.float32, 1_000_003), cpu=cpu)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_on_a_gpu(dtype):
    check(INLINE | ON_GPU, spread(dtype, 100_003), target="cuda")


@pytest.mark.parametrize(("dtype", "allowed"), [(np.float32, 1), (np.float64, 16)])
def test_powers_and_remainders_on_a_gpu(dtype, allowed):
    values = np.concatenate([spread(dtype, 151), np.array([2, -2, 3, -3, 0.5, 1.001, 900], dtype)])
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    element = "float" if dtype == np.float32 else "double"
    nodes = "p = Pow(x, y) r = Mod<fmod=1>(x, y)"
    onnx.save(build(f"{element}[n] x, {element}[n] y", nodes, ["p", "r"]), "model.onnx")
    outputs = dlc.compile("model.onnx", target="cuda").run({"x": x, "y": y})
    assert_near(outputs["p"], np.power, allowed, x, y)
    assert_near(outputs["r"], np.fmod, 0, x, y)
