"""`fit` and `dlc train`: whole runs, on one process and on several."""

import gzip
import os
import re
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
import dlc, dlc.train._fit
from training_support import blobs

def schedule(done):
    if done > 0.55:
        os.kill(os.getpid(), signal.SIGKILL)
    return 1

dlc.train._fit.CHECKPOINT_SECONDS = 0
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


def test_a_finished_checkpoint_does_not_pass_for_other_data():
    trainer = dlc.Trainer(mlp(), "cross_entropy")
    history = trainer.fit(X, LABELS, checkpoint="run")
    with pytest.warns(UserWarning, match="ended after epoch 1, so nothing more is trained"):
        assert trainer.fit(X.astype(np.float64), LABELS, checkpoint="run") == history
    for data in (X + 1, LABELS), (X, LABELS[::-1]):
        with pytest.raises(dlc.DataError, match="that run had other data"):
            trainer.fit(*data, checkpoint="run")


def test_the_trainer_keeps_the_model_that_it_was_made_from():
    trainer = dlc.Trainer(mlp(), "cross_entropy", freeze="w1")
    trainer.fit(X, LABELS)
    save("float[n, 4] x", "y = MatMul(x, w1)", w1=weights(4, 3))
    assert trainer.gradients(X, LABELS)[1].keys() == {"b1", "w2", "b2"}
    assert trainer.parameters()["w1"].shape == (16, 4)
    trainer.export("trained.onnx")
    assert_same(dlc.compile("trained.onnx").run({"x": X}), trainer.predict(X), 1e-5)


@pytest.mark.parametrize("optimizer", [dlc.SGD(0.01), dlc.Adam(0.01)], ids=["sgd", "adam"])
def test_an_update_that_is_not_finite_is_not_made(optimizer):
    # The loss is finite in the step whose gradient is not.
    path = save("float[n, 1] x", "m = Mul(x, w) y = Sqrt(m)", w=np.float32([1, 2]))
    trainer, other = (dlc.Trainer(path, "mse", optimizer) for _ in range(2))
    x = np.float32([[1], [0], [1]])
    with pytest.raises(dlc.RunError, match="stopped at epoch 1, batch 2: a gradient"):
        trainer.fit(x, np.ones((3, 2)), batch_size=1, shuffle=False)
    other.step(x[:1], np.ones((1, 2)))
    assert_same(trainer._read(), other._read())


def test_a_fixed_batch_size_scores_every_example():
    w, y = weights(4, 3), weights(150, 3)
    trainer = dlc.Trainer(save("float[16, 4] x", "y = MatMul(x, w)", w=w), "mse")
    for count in 150, 5:
        error = (X @ w - y)[:count]
        expected = {"loss": np.mean(error**2), "mae": np.mean(abs(error))}
        assert trainer.score(X[:count], y[:count]) == pytest.approx(expected, 1e-5)


def test_examples_must_fit():
    trainer = dlc.Trainer(save("float[8, 2, 3] x", "y = MatMul(x, w)", w=weights(3, 1)), "mse")
    x, y = weights(20, 2, 3), weights(20, 2)
    assert len(trainer.fit(x.reshape(20, 6).astype(np.float64), y)) == 1
    for arguments, options, message in [
        ((x, y[1:]), {}, "input 'x' has 20, the target has 19"),
        ((x.reshape(20, 3, 2), y), {}, r"each example is \[3, 2\], but input 'x' takes \[2, 3\]"),
        ((x, y), {"batch_size": 4}, "batch size is fixed at 8"),
        ((x, y), {"validation": 0.9}, "2 examples are too few"),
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
    for data in ["data.npz --divide-by 255", "a-images-idx3-ubyte.gz", *tables]:
        printed = command("train", "model.onnx", "--lr=0.1", "--epochs=5", "--data", *data.split())
        assert_same(read_weights("model.trained.onnx"), trainer.parameters() | {"ratio": 0})
    assert "classes  cat, dog, eel\ntest  loss" in printed
    assert "label is column 'd', unless" in refusal("train", "model.onnx", "--data", "data.csv")
    assert "none.csv: No such file" in refusal("train", "model.onnx", "--data", "none.csv")


def train(model, data, *options, **more):
    return command("train", model, "--data", data, "--lr=0", "--epochs=1", *options, **more)


def test_bytes_are_scaled_only_as_said_and_recorded():
    pixels = (X * 20 + 100).astype(np.uint8)
    np.savez("bytes.npz", x=pixels, y=LABELS)
    np.savez("floats.npz", x=pixels / 255, y=LABELS)
    trainer = dlc.Trainer(mlp(), "cross_entropy")
    for options, divisor in ([], 1), (["--divide-by=x=50"], 50):
        printed = train("model.onnx", "bytes.npz", "--test=bytes.npz", *options)
        assert f"test  loss {trainer.evaluate(pixels / np.float32(divisor), LABELS):.4g}" in printed
        assert f"expects   x / {divisor}\n" in command("info", "model.trained.onnx")
    assert "x is divided by 50" in train("model.trained.onnx", "bytes.npz")
    assert "give --divide-by 50, or" in train("model.trained.onnx", "floats.npz", status=1)


@pytest.mark.parametrize("kind", ["onnx", "dl"])
def test_classes_and_columns_keep_their_places(kind):
    w = np.float32([[-1, 0, 1], [0, 0, 0]])
    save("float[n, 2] x", "y = MatMul(x, w)", w=w)
    Path("model.dl").write_text(
        f"model M {{ w = param(f32({w.tolist()}))\n fn forward(x: f32[n, 2]) = x @ w }}"
    )
    Path("all.csv").write_text("a,b,kind\n-1,0,ant\n0.1,0,bee\n1,0,cat\n")
    Path("cats.csv").write_text("Kind,B,A\nCat,-5,1\ncat,-5,1\n")
    Path("dogs.csv").write_text("a,b,kind\n1,0,cat\n1,0,dog\n")
    assert "label  column 'kind'\ncolumns  a, b\n" in train(f"model.{kind}", "all.csv")
    trained, more = ("model.trained.onnx", [])
    if kind == "dl":
        trained, more = "model.dl", ["--weights=model.trained.safetensors"]
    printed = train(trained, "cats.csv", "--test=cats.csv", *more)
    assert re.search(r"classes  ant, bee, cat\ntest .* accuracy 1\n", printed)
    assert "'dog' is not among the model's classes" in train(trained, "dogs.csv", *more, status=1)
    command(trained, *more, "-o", "m.so")
    assert dlc.load("m.so").outputs[0].labels == ("ant", "bee", "cat")
    assert "classes  dog, cat\n" in train(trained, "dogs.csv", "--classes=dog,cat", *more)


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_STEP_NUM_TASKS": "4"},
        {"SLURM_NTASKS": "4", "SLURM_PROCID": "1"},
        {"WORLD_SIZE": "4", "RANK": "0"},
    ],
)
def test_ranks_that_mpi_cannot_join_do_not_train_alone(variables):
    np.savez("data.npz", x=X, y=LABELS)
    message = train(mlp(), "data.npz", env=os.environ | variables, status=1)
    assert "4 processes were started, but MPI joins 1" in message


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
