"""What is on the disk survives a write that fails."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import EXECUTABLE, command, refusal
from training_support import blobs, mlp

import dlc

X, LABELS = blobs(12)
TRAIN = "train model.onnx --data data.npz --epochs 1"


def read_folder():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "line",
    [
        "model.onnx -o out.so",
        "model.onnx -o out.a",
        "model.onnx -o out.safetensors",
        "model.onnx --external-weights -o out.o",
        "model.onnx --emit=graph -o out.mlir",
        "bench m.so --seconds 0.01 --trace out.json",
        "run m.so x.npy -o outputs",
        f"{TRAIN} -o out.onnx",
        f"{TRAIN} -o out.safetensors",
    ],
)
def test_a_write_that_fails_leaves_the_earlier_files(line):
    np.savez("data.npz", x=X, y=LABELS)
    np.save("x.npy", X)
    command(mlp(), "-o", "m.so")
    command(*line.split())
    earlier = read_folder()
    message = refusal(
        *line.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))
    )
    assert "File too large" in message
    assert "LLVM ERROR" not in message
    assert "Traceback" not in message
    assert read_folder() == earlier


def test_a_full_standard_output_is_an_error():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([EXECUTABLE, "info", mlp()], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1
    assert result.stderr == b"dlc: error: cannot write the output: No space left on device\n"


def test_a_replaced_file_keeps_its_permissions():
    trainer = dlc.Trainer(mlp(), "cross_entropy")
    for write in trainer.save, trainer.export, lambda path: command("model.onnx", "-o", path):
        Path("private.safetensors").touch(0o600)
        write("private.safetensors")
        assert os.stat("private.safetensors").st_mode & 0o777 == 0o600


def test_compiling_again_keeps_trained_weights():
    for classes in 2, 3:
        command(mlp(classes=classes), "--external-weights", "-o", "m.so")
    trained = {name: value + 1 for name, value in load_file("m.safetensors").items()}
    save_file(trained, "m.safetensors", {"dlc_weights_format": "1"})
    earlier = read_folder()
    assert "may hold trained weights" in refusal("model.onnx", "--external-weights", "-o", "m.so")
    assert read_folder() == earlier


@pytest.mark.parametrize("names", [("a-b", "a_b"), ("\u6a21", "\u7f51")])
def test_libraries_of_one_name_have_weights_of_their_own(names):
    for _ in range(2):
        for classes, name in enumerate(names, 2):
            command(mlp(classes=classes), "--external-weights", "-o", f"{name}.so")
    assert [dlc.load(f"{name}.so").run({"x": X})["y"].shape[1] for name in names] == [2, 3]
