"""Attention over several blocks of queries and keys, of which the mask hides some."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import command, each_target

import dlc

LOWEST = np.finfo(np.float32).min
SOURCE = """
export fn main(q: f32[2, {group}, m, 24], k: f32[2, 1, n, 24], v: f32[2, 1, n, 40],
               mask: {mask}[m, n]) {{
  scores = q @ k.T
  return softmax({masked}) @ v
}}
"""


@pytest.mark.parametrize("group", [1, 3, 7])
@pytest.mark.parametrize("hidden", [None, -np.inf, LOWEST, -1e4])
@each_target
def test_masks(group, hidden, target):
    masked = "where(mask, scores, -inf)" if hidden is None else "scores + mask"
    kind = "bool" if hidden is None else "f32"
    Path("net.dl").write_text(SOURCE.format(group=group, mask=kind, masked=masked))
    model = dlc.compile("net.dl", target=target)
    draw = np.random.default_rng(group).normal
    for m, n in (1, 300), (4, 129), (5, 64), (150, 333):
        q, k, v = (
            draw(size=shape).astype(np.float32)
            for shape in [(2, group, m, 24), (2, 1, n, 24), (2, 1, n, 40)]
        )
        age = np.arange(n - m, n)[:, None] - np.arange(n)
        visible = (age >= 0) & (age < 70)
        # With the least float, a row that sees nothing is the mean of all values.
        visible[m // 2] = m == 1 or hidden == -1e4
        bias = np.where(visible, 0, hidden or -np.inf).astype(np.float32)
        scores = (q.astype(float) @ k.swapaxes(2, 3)).astype(np.float32) + bias
        with np.errstate(invalid="ignore"):
            weights = np.exp(scores.astype(float) - scores.max(-1, keepdims=True))
        (y,) = model.run({"q": q, "k": k, "v": v, "mask": bias if hidden else visible}).values()
        assert_allclose(y, weights / weights.sum(-1, keepdims=True) @ v, atol=3e-5)


def test_a_causal_mask_is_never_stored():
    Path("net.dl").write_text(
        "export fn main(x: f32[4, 32768, 64]) = attention(x, x, x, causal=true)"
    )
    sizes = [
        int(line.split()[3])
        for line in command("net.dl", "--emit", "program").splitlines()
        if "program.alloc" in line
    ]
    assert max(sizes) <= 4 * 32768 * 64
