"""Compiles programs in dlc's own language."""

from pathlib import Path
from textwrap import dedent

import numpy as np

import dlc


def write(source, path="net.dl"):
    Path(path).write_text(dedent(source))
    return path


def build(source, **options):
    return dlc.compile(write(source), **options)


def call(function, *arrays):
    """With the inputs in order. One output is given as itself."""
    feeds = {info.name: array for info, array in zip(function.inputs, arrays, strict=True)}
    outputs = list(function.run(feeds).values())
    return outputs[0] if len(outputs) == 1 else outputs


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def assert_close(actual, expected):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    assert actual.dtype.kind == expected.dtype.kind
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)
