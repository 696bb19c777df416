"""Tensors of more than 2**31 elements, on the processor. This takes about 10 GB."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import dlc

ROWS, COLUMNS = 2**16 + 3, 2**15 + 5

# What a program gives for `x`, and what NumPy does for the last rows.
PROGRAMS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "elementwise": ("(x + 1)", lambda tail: tail + 1),
    "transpose": ("x.T", lambda tail: tail),
    "reverse": ("x[:, ::-1]", lambda tail: tail[:, ::-1]),
    "pad": (
        "pad(x, [2, 1], [0, 0], 7)",
        lambda tail: np.pad(tail, [(0, 0), (1, 0)], constant_values=7),
    ),
    "concat": ("concat([x[:5], x])", lambda tail: tail),
    "gather": ("x[arange(4) + len(x) - 4]", lambda tail: tail),
    "flat gather": (
        "reshape(x, [-1])[i64(x[-4:, :9]) - 300]",
        lambda tail: tail[-1, tail[:, :9].astype(int) - 300],
    ),
    "rows": ("sum(i32(x), 1)", lambda tail: tail.sum(1)),
    "scan": ("cumsum(x, 1)", lambda tail: tail.cumsum(1, np.uint8)),
    "product": ("f32(x) @ ones([x.shape[1], 2])", lambda tail: tail.sum(1)[:, None]),
}


@pytest.fixture(scope="module")
def x() -> Any:
    array = np.zeros((ROWS, COLUMNS), np.uint8)
    array[-4:] = np.random.default_rng(0).integers(0, 200, (4, COLUMNS))
    assert array[:-4].size > 2**31
    return array


@pytest.mark.parametrize("shape", ["n, m", f"{ROWS}, {COLUMNS}"], ids=["dynamic", "static"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_last_rows_are_right(name: str, shape: str, x: Any, tmp_path: Path) -> None:
    expression, reference = PROGRAMS[name]
    source = tmp_path / "large.dl"
    source.write_text(f"export fn f(x: u8[{shape}]) = {expression}")
    (y,) = dlc.compile(source, tmp_path / "large.so").run({"x": x}).values()
    assert ((y.T if name == "transpose" else y)[-4:] == reference(x[-4:])).all()
