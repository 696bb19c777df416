"""Checks models from Hugging Face folders against transformers. `make test-models` runs this."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import dlc
from architectures import REAL, SMALL, TOKENS
from decoders import fetch_folder
from suite import HERE, torch_python


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("architectures")
    subprocess.check_call([torch_python(), HERE / "architectures.py", path])
    return path


@pytest.mark.parametrize("name", SMALL)
def test_logits(folder: Path, name: str) -> None:
    decoder = dlc.Decoder(dlc.compile(folder / name, cache=False))
    expected = np.load(folder / f"{name}.npy")
    for end in (1, 70, 71, 72, 75, 149, 150):
        logits = decoder.append(TOKENS[decoder.length : end])
        np.testing.assert_allclose(logits, expected[end - 1], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("repository", REAL)
def test_greedy_tokens(folder: Path, repository: str) -> None:
    expected = np.load(folder / f"{Path(repository).name}.npz")
    decoder = dlc.Decoder(dlc.compile(fetch_folder(repository), cache=False))
    answer = decoder.generate(expected["prompt"], len(expected["answer"]), stop=[])
    assert list(answer) == expected["answer"].tolist()
