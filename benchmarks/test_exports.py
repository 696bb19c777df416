"""Checks fresh exports of small models against ONNX Runtime. `make test-models` runs this."""

import pickle
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pytest

import dlc
from decoders import make_environment, make_once, run_quietly
from suite import CACHE, HERE

# As a share of the largest result. These may round differently on the way.
TOLERANCES = {"half": 1e-2, "dynamic": 3e-2, "qdq": 3e-2, "qoperator": 3e-2}


def export(source: str) -> Path:
    script = HERE / "exports" / f"from_{source}.py"

    def write(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        run_quietly(make_environment("exporters"), script, folder)

    return make_once(CACHE / "exports" / source, write)


def assert_same(actual: Any, expected: Any, tolerance: float) -> None:
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(pair[0], pair[1], tolerance)
    elif isinstance(expected, dict):
        assert actual == pytest.approx(expected, abs=tolerance)
    elif expected.dtype.kind == "f":
        largest = abs(expected).max(initial=0, where=np.isfinite(expected))
        np.testing.assert_allclose(actual, expected, 0, tolerance * largest, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def ask_onnxruntime(path: Path) -> list[tuple[Any, Any]]:
    """The inputs that it runs, and its results."""
    options, answers = onnxruntime.SessionOptions(), []
    options.log_severity_level = 4
    for feeds in pickle.loads(path.with_suffix(".pickle").read_bytes()):
        try:
            answers.append((feeds, onnxruntime.InferenceSession(path, options).run(None, feeds)))
        except Exception:  # It has no one class for its errors.
            continue
    return answers


def ask_in_own_process(path: Path) -> list[tuple[Any, Any]]:
    """ONNX Runtime crashes on some of what its own tools write."""
    with ProcessPoolExecutor(1) as pool, suppress(BrokenProcessPool):
        return pool.submit(ask_onnxruntime, path).result()
    return []


@pytest.mark.parametrize("source", ["pytorch", "tensorflow", "sklearn"])
def test_exports(source: str, capsys: pytest.CaptureFixture[str]) -> None:
    count, late, faults = 0, [], []
    for path in sorted(export(source).glob("*.onnx")):
        if not (answers := ask_in_own_process(path)):
            continue
        count += 1
        tolerance = TOLERANCES.get(path.stem.split("-")[1], 1e-4) if "tools" in path.stem else 1e-4
        try:
            session = dlc.InferenceSession(path, cache=False)
            for feeds, expected in answers:
                assert_same(session.run(None, feeds), expected, tolerance)
            if len(session._variants._compiled) > 1:
                late.append(path.stem)
        except (dlc.Error, AssertionError) as error:
            faults.append(f"{path.stem}: {' '.join(str(error).split())[:300]}")
    with capsys.disabled():
        print(f"\n{source}: {count - len(faults)} of {count} agree; compiled for a call: {late}")
    assert count > 0
    assert not faults, "\n".join(faults)
