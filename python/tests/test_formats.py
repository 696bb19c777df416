"""What earlier releases wrote must still open. The files in formats/ are never written again."""

import shutil

import numpy as np
import pytest
from support import TESTS, command
from training_support import blobs

import dlc

V1 = TESTS / "formats" / "v1"
X, LABELS = blobs()
# As the release that wrote the files computed them.
LOGITS = [[0.32599574, -0.27045006, -0.34986776], [-1.0968796, 1.2009556, -0.6271033]]
LOSSES = [0.96694714, 0.62245476, 0.38770655]


def test_a_library_runs_and_describes_itself():
    model = dlc.load(V1 / "library.so", weights=V1 / "weights.safetensors", seed=1)
    np.testing.assert_allclose(model.run({"x": X[:2]})["y"], LOGITS, 1e-5)
    assert "loaded from old.safetensors" in command("info", V1 / "library.so")


def test_a_program_compiles_with_its_weights():
    model = dlc.compile(V1 / "net.dl", weights=V1 / "weights.safetensors")
    np.testing.assert_allclose(model.run({"x": X[:2]})["y"], LOGITS, 1e-5)


def test_a_checkpoint_resumes():
    checkpoint = shutil.copy(V1 / "checkpoint.safetensors", "run")
    history = dlc.Trainer(V1 / "net.dl").fit(X, LABELS, epochs=3, checkpoint=checkpoint)
    assert [epoch["loss"] for epoch in history] == pytest.approx(LOSSES, 1e-5)
