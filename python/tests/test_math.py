"""The inline scalar functions, over the whole range of floats."""

import math

import numpy as np
import onnx
import pytest
from onnx_support import build

import dlc

FUNCTIONS = {
    "Exp": (np.exp, 2),
    "Log": (np.log, 3),
    "Erf": (np.vectorize(math.erf), 7),
    "Tanh": (np.tanh, 7),
}


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3", "x86-64"])
def test_error_in_units_of_the_last_place(cpu):
    nodes = " ".join(f"{name}_y = {name}(x)" for name in FUNCTIONS)
    onnx.save(build("float[n] x", nodes, [f"{name}_y" for name in FUNCTIONS]), "model.onnx")
    # Every 4099th bit pattern: denormals and NaN are among them.
    spread = np.arange(0, 2**32, 4099, dtype=np.uint32).view(np.float32)
    x = np.concatenate([spread, np.float32([np.inf, -np.inf, 0, -0.0, 1, 88.72, 88.73, -103.9])])
    outputs = dlc.compile("model.onnx", cpu=cpu).run({"x": x})

    for name, (function, allowed) in FUNCTIONS.items():
        with np.errstate(all="ignore"):
            exact = function(x.astype(np.float64))
            rounded = exact.astype(np.float32)
        actual, finite = outputs[f"{name}_y"], np.isfinite(rounded)
        np.testing.assert_array_equal(actual[~finite], rounded[~finite], name)
        errors = np.abs(actual[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))
        assert errors.max() <= allowed, f"{name}({x[finite][errors.argmax()]})"
