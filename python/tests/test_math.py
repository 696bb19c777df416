"""The inline scalar functions, over the whole range of floats."""

import math

import numpy as np
import onnx
import pytest
from onnx_support import build

import dlc

# Each with the error allowed, in units of the last place.
FUNCTIONS = {
    "Exp": (np.exp, 2),
    "Log": (np.log, 3),
    "Erf": (np.vectorize(math.erf), 7),
    "Tanh": (np.tanh, 7),
    "Elu": (lambda x: np.where(x > 0, x, np.expm1(x)), 3),
    "Atanh": (np.arctanh, 4),
    "Sin": (np.sin, 3),
    "Cos": (np.cos, 3),
    "Asin": (np.arcsin, 5),
    "Acos": (np.arccos, 5),
    "Atan": (np.arctan, 4),
}
EDGES = [np.inf, -np.inf, 0, -0.0, 1, -1, 88.72, 88.73, -103.9, 709.7, -745]


def assert_near(actual, function, allowed, *arguments):
    with np.errstate(all="ignore"):
        wide = np.float64 if function is FUNCTIONS["Erf"][0] else np.longdouble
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
    # Reducing these cancels nearly all their digits.
    turns = np.geomspace(1, 2**24, count // 4).round().astype(np.longdouble) * np.arccos(
        np.longdouble(0)
    )
    hardest = [6381956970095103 * 2.0**797] if dtype == np.float64 else [16367173 * 2.0**72]
    return np.concatenate(
        [patterns.view(dtype), np.array([*ordinary, *turns, *hardest, *EDGES], dtype)]
    )


TARGETS = [{"cpu": "native"}, {"cpu": "x86-64-v3"}, {"cpu": "x86-64"}, {"target": "cuda"}]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("options", TARGETS, ids=str)
def test_functions(options, dtype):
    is_quick = "cpu" in options and dtype == np.float32
    check(FUNCTIONS, spread(dtype, 500_009 if is_quick else 50_021), **options)


def run_on_all_pairs(values, nodes, **options):
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    element = {"float32": "float", "float64": "double"}.get(x.dtype.name, x.dtype.name)
    onnx.save(build(f"{element}[n] x, {element}[n] y", nodes, ["a", "b"]), "model.onnx")
    return x, y, *dlc.compile("model.onnx", **options).run({"x": x, "y": y}).values()


@pytest.mark.parametrize(("dtype", "allowed"), [(np.float32, 1), (np.float64, 2)])
@pytest.mark.parametrize("options", TARGETS, ids=str)
def test_powers_and_remainders(options, dtype, allowed):
    others = [2, -2, 3, -3, 0.5, 1.001, 1.4, 900, 2000, np.finfo(dtype).max]
    values = np.concatenate([spread(dtype, 101), np.array(others, dtype)])
    x, y, powers, rests = run_on_all_pairs(values, "a = Pow(x, y) b = Mod<fmod=1>(x, y)", **options)
    assert_near(powers, np.power, allowed, x, y)
    assert_near(rests, np.fmod, 0, x, y)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_integers_are_divided_exactly(dtype):
    limits = np.iinfo(dtype)
    sizes = [2**bits + step for bits in (1, 3, 7, 24, 30, 31, 32, 53, 63) for step in (-1, 0, 1)]
    values = [*range(1, 40), *sizes, *(-size for size in sizes), limits.max]
    values = np.array([value for value in values if limits.min < value <= limits.max], dtype)
    x, y, quotients, rests = run_on_all_pairs(values, "a = Div(x, y) b = Mod<fmod=1>(x, y)")
    np.testing.assert_array_equal(rests, np.fmod(x, y))
    np.testing.assert_array_equal(quotients, (x - rests) // y)
