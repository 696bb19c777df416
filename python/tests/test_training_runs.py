"""`fit` and `dlc train`: whole runs, on one process and on several."""

import gzip
import os
import signal
import struct
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import EXECUTABLE, command, refusal, run
from training_support import assert_same, blobs, mlp, save, weights

import dlc

X, LABELS = blobs()


def read_weights(path):
    return {
        each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer
    }


def test_fit_learns_and_reports(capsys):
    trainer = dlc.Trainer(mlp(), "cross_entropy", dlc.Adam(0.1))

    def largest(output, target):
        return float(output.max())

    options = {"schedule": "linear", "metrics": ["accuracy", largest], "log_dir": "logs"}
    history = trainer.fit(X, LABELS, epochs=4, batch_size=40, validation=0.2, **options)
    assert list(history[0]) == ["loss", "lr", "val_loss", "val_accuracy", "val_largest"]
    assert history[-1]["loss"] < history[0]["loss"] / 2
    assert history[-1]["val_accuracy"] >= 0.9
    assert [each["lr"] for each in history] == pytest.approx([0.1 * n / 12 for n in (10, 7, 4, 1)])
    assert trainer.lr == 0.1
    assert "epoch 4/4  loss" in capsys.readouterr().err
    (events,) = Path("logs").iterdir()
    assert events.read_bytes().count(b"epoch/val_accuracy") == 4
    assert trainer.score(X, LABELS, batch_size=47)["loss"] == pytest.approx(
        trainer.evaluate(X, LABELS)
    )


def test_early_stopping_restores_the_best_weights():
    trainer = dlc.Trainer(mlp(), "cross_entropy", dlc.Adam(0.01))
    noisy = np.where(np.arange(150) < 40, (LABELS + 1) % 3, LABELS)
    history = trainer.fit(X, LABELS, epochs=50, validation=(X, noisy), patience=3)
    losses = [each["val_loss"] for each in history]
    assert 4 < len(losses) == np.argmin(losses) + 4 < 50
    assert trainer.evaluate(X, noisy) == pytest.approx(min(losses))


KILLED = """
import os, signal, sys
import dlc, dlc._fit
from training_support import blobs

def schedule(done):
    if done > 0.55:
        os.kill(os.getpid(), signal.SIGKILL)
    return 1

dlc._fit.CHECKPOINT_SECONDS = 0
trainer = dlc.Trainer("model.onnx", "cross_entropy", seed=3)
trainer.fit(*blobs(), epochs=4, validation=0.2, patience=9, checkpoint="run", schedule=schedule)
"""


def test_a_killed_run_resumes_to_the_same_bits():
    path = mlp(dropout=0.3)
    paths = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parent)])
    run(
        sys.executable, "-c", KILLED, status=-signal.SIGKILL, env=os.environ | {"PYTHONPATH": paths}
    )
    whole, resumed = (dlc.Trainer(path, "cross_entropy", seed=3) for _ in range(2))
    options, steps = {"epochs": 4, "validation": 0.2, "patience": 9}, []
    expected = whole.fit(X, LABELS, **options)
    history = resumed.fit(
        X, LABELS, checkpoint="run", schedule=lambda done: steps.append(done) or 1, **options
    )
    assert (history, len(steps)) == (expected, 7)
    assert_same(resumed.parameters(), whole.parameters())
    with pytest.raises(dlc.DataError, match="that run had batch size 32, and this one has 8"):
        resumed.fit(X, LABELS, checkpoint="run", batch_size=8, **options)


def test_a_loss_that_is_not_finite_leaves_the_last_good_state():
    # The loss is finite in the step whose gradient is not.
    path = save("float[n, 1] x", "m = Mul(x, w) y = Sqrt(m)", w=np.float32([1, 2]))
    trainer = dlc.Trainer(path, "mse", dlc.SGD(0.01))
    x = np.float32([[1], [0], [1]])
    with pytest.raises(dlc.RunError, match="stopped at epoch 1, batch 3: the loss is NaN"):
        trainer.fit(x, np.ones((3, 2)), batch_size=1, shuffle=False, checkpoint="run")
    assert trainer.parameters()["w"].tolist() == [1, 2]
    trainer.restore("run")
    assert trainer.parameters()["w"].tolist() == [1, 2]


def test_examples_must_fit():
    trainer = dlc.Trainer(save("float[8, 2, 3] x", "y = MatMul(x, w)", w=weights(3, 1)), "mse")
    x, y = weights(20, 2, 3), weights(20, 2)
    assert len(trainer.fit(x.reshape(20, 6).astype(np.float64), y)) == 1
    for arguments, options, message in [
        ((x, y[1:]), {}, "input 'x' has 20, the target has 19"),
        ((x.reshape(20, 3, 2), y), {}, r"each example is \[3, 2\], but input 'x' takes \[2, 3\]"),
        ((x, y), {"batch_size": 4}, "batch size is fixed at 8"),
        ((x, y), {"validation": 0.1}, "2 examples are too few"),
        ((x, y), {"patience": 2}, "needs examples for validation"),
    ]:
        with pytest.raises(dlc.DataError, match=message):
            trainer.fit(*arguments, **options)


def write_idx(path, array):
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    Path(path).write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


def test_command_reads_each_format():
    pixels = (X * 20 + 100).astype(np.uint8)
    scaled = pixels / np.float32(255)
    np.savez("data.npz", x_train=pixels, y_train=LABELS)
    write_idx("a-images-idx3-ubyte.gz", pixels.reshape(-1, 2, 2))
    write_idx("a-labels-idx1-ubyte.gz", LABELS)
    words = np.array(["cat", "dog", "eel"])[LABELS]
    rows = [
        ",".join([word, *map(str, row.tolist())]) for word, row in zip(words, scaled, strict=True)
    ]
    Path("data.csv").write_text("\n".join(["Kind,a,b,c,d", *rows]))
    Path("headed.csv").write_text("\n".join(["Label,a,b,c,d", *rows]))

    trainer = dlc.Trainer(mlp(), "cross_entropy", dlc.Adam(0.1))
    trainer.fit(scaled, LABELS, epochs=5)
    tables = ["headed.csv", "data.csv --label kind --test data.csv"]
    for data in ["data.npz", "a-images-idx3-ubyte.gz", *tables]:
        printed = command("train", "model.onnx", "--lr=0.1", "--epochs=5", "--data", *data.split())
        assert_same(read_weights("model.trained.onnx"), trainer.parameters() | {"ratio": 0})
    assert "classes  cat, dog, eel\ntest  loss" in printed
    assert "label is column 'd', unless" in refusal("train", "model.onnx", "--data", "data.csv")
    assert "none.csv: No such file" in refusal("train", "model.onnx", "--data", "none.csv")


def mpirun(*arguments, **options):
    loopback = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
    permissions = ["--allow-run-as-root", "--oversubscribe"]
    return run("mpirun", *permissions, *loopback, "-n", "2", EXECUTABLE, *arguments, **options)


@pytest.mark.parametrize("examples", [69, 65], ids=["uneven", "one rank has none"])
def test_two_ranks_give_the_weights_of_one(examples):
    labels = np.where(np.arange(150) % 7 == 3, -100, LABELS)
    np.savez("data.npz", x=X[:examples], y=labels[:examples])
    arguments = ["train", mlp(), "--data=data.npz", "--epochs=3", "--lr=0.05", "--clip-norm=0.5"]
    arguments += ["--test=data.npz", "--optimizer=sgd", "--momentum=0.9"]
    alone, together = command(*arguments, "-o", "one.onnx"), mpirun(*arguments, "-o", "two.onnx")
    assert together == alone.replace("one.onnx", "two.onnx")
    assert_same(read_weights("two.onnx"), read_weights("one.onnx"), 1e-6)
    assert np.abs(read_weights("two.onnx")["w1"] - weights(16, 4)).max() > 0.01


def test_an_error_on_one_rank_ends_all():
    np.savez("data.npz", x=X[:8], y=[0, 1, 2, 0, 1, 2, 0, 7])
    assert "past the last class" in mpirun("train", mlp(), "--data=data.npz", status=1)
