"""Checks that packages give ONNX Runtime's results on dlc. `make test-models` runs this."""

import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from applications import APPLICATIONS, OLDER_VAD
from decoders import make_environment, make_once, run_quietly
from suite import HERE

# ONNX Runtime's own samples are up to 1.5e-4 from those in double precision.
TOLERANCES = {"piper": 1e-3}


@pytest.fixture(scope="module")
def search_path(tmp_path_factory: pytest.TempPathFactory) -> str:
    """Has dlc, and links to all of the environment's packages but ONNX Runtime."""
    python, folders = make_environment("applications"), [os.environ["PYTHONPATH"]]
    install = "-m", "pip", "install", "--no-deps", "silero-vad==6.2.1", "--target"
    make_once(OLDER_VAD, lambda path: run_quietly(python, *install, path))
    paths = run_quietly(python, "-c", "import sys; print(*sys.path, sep='\\n')").splitlines()
    for site in (Path(path) for path in paths if path.endswith("site-packages")):
        folders.append(str(tmp_path_factory.mktemp("packages")))
        for entry in site.iterdir():
            if not entry.name.startswith("onnxruntime"):
                Path(folders[-1], entry.name).symlink_to(entry)
    return os.pathsep.join(folders)


@pytest.mark.parametrize("name", APPLICATIONS)
def test_application(
    name: str, search_path: str, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    def run(runtime: str) -> dict[str, Any]:
        path, python = tmp_path / f"{runtime}.npz", make_environment("applications")
        command = HERE / "applications.py", name, runtime, path
        if runtime == "dlc":
            subprocess.check_call(
                [python, "-S", *command], env=os.environ | {"PYTHONPATH": search_path}
            )
        else:
            subprocess.check_call([python, *command])
        return dict(np.load(path))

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
