"""The inputs and weights of the timed models, which follow from seeds."""

import json
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from library import Array

TOKENS = 128
# The relative L2 error allowed of fp16 against fp32.
TOLERANCE = 1e-2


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


def draw_weight(name: str, shape: Sequence[int]) -> Array:
    """Its scale keeps the activations near 1."""
    values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)
    if len(shape) > 1:
        values /= np.sqrt(values[0].size)
    else:
        values /= 10
        values += name.endswith(("weight", "running_var"))
    return values


def write_weights(folder: Path, network: str, scratch: Path) -> Path | None:
    shapes = json.loads((folder / f"{network}.json").read_text())
    if not shapes:
        return None
    path = scratch / f"{network}.safetensors"
    save_file({name: draw_weight(name, shape) for name, shape in shapes.items()}, path)
    return path
