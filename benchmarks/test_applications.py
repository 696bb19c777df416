"""Checks that packages give ONNX Runtime's results on dlc. `make test-models` runs this."""

import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from applications import APPLICATIONS
from decoders import make_environment
from suite import HERE

# ONNX Runtime's own samples are up to 1.5e-4 from those in double precision.
TOLERANCES = {"piper": 1e-3}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_application(name: str, tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    def run(runtime: str) -> dict[str, Any]:
        path = tmp_path / f"{runtime}.npz"
        subprocess.check_call(
            [make_environment("applications"), HERE / "applications.py", name, runtime, path]
        )
        results = dict(np.load(path))
        assert results.pop("used_onnxruntime") == (runtime != "dlc")
        return results

    ours, theirs = run("dlc"), run("onnxruntime")
    own, other = (1e3 * each.pop("seconds") for each in (ours, theirs))
    with capsys.disabled():
        print(f"\n{name}: {own:.2f} ms, and {other:.2f} ms on ONNX Runtime ({other / own:.2f}x)")
    assert ours.keys() == theirs.keys()
    for key, expected in theirs.items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(ours[key], expected, 1e-4, TOLERANCES.get(name, 1e-4))
        else:
            np.testing.assert_array_equal(ours[key], expected)
