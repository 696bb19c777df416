"""Runs pytorch_checks.py where PyTorch is installed. `make test-models` runs this."""

import subprocess

from decoders import make_environment
from suite import HERE


def test_pytorch() -> None:
    subprocess.check_call([make_environment("pytorch"), "-m", "pytest", HERE / "pytorch_checks.py"])
