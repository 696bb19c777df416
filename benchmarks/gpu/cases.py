"""The inputs and weights of the timed models, which follow from seeds."""

import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from library import Array

TOKENS = 128


def make_images(batch: int) -> list[Array]:
    return [np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)]


def make_sentences(batch: int) -> list[Array]:
    random, shape = np.random.default_rng(0), (batch, TOKENS)
    kept = np.arange(TOKENS) < random.integers(TOKENS // 2, TOKENS, (batch, 1))
    return [random.integers(0, 30522, shape), random.integers(0, 2, shape), kept.astype(np.int64)]


def make_factors(side: int) -> list[Array]:
    factors = np.random.default_rng(0).standard_normal((2, side, side), np.float32)
    return list(factors.astype(np.float16))


INPUTS: dict[str, Callable[[int], list[Array]]] = {
    "resnet50": make_images,
    "bert": make_sentences,
    "product": make_factors,
}


def draw_weights(shapes: Mapping[str, Sequence[int]]) -> dict[str, Array]:
    """Their scales keep the activations near 1."""
    weights = {}
    for name, shape in shapes.items():
        values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)
        if len(shape) > 1:
            values /= np.float32(np.sqrt(values[0].size))
        else:
            values = values / 10 + name.endswith(("weight", "running_var"))
        weights[name] = values
    return weights
