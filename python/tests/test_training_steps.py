"""What one step does, and the state that it leaves."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
from support import TESTS, command, refusal, run
from training_support import assert_same, blobs, cnn, mlp, networks, save, weights

import dlc

X, LABELS = blobs(12)


def test_textbook_step():
    path = save(
        "float[1, 2] x, float[1, 1] t",
        """a = MatMul(x, hidden) h = Sigmoid(a) b = MatMul(h, output) y = Sigmoid(b)
           error = Sub(y, t) square = Mul(error, error) loss = Mul(square, half)""",
        ["y", "loss"],
        hidden=np.float32([[0.3, 0.5], [0.2, 0.5]]),
        output=np.float32([[0.6], [0.4]]),
        half=np.float32([0.5]),
    )
    inputs = {"x": np.float32([[0.4, 0.7]]), "t": np.float32([[0.5]])}
    trainer = dlc.Trainer(path, "output", dlc.SGD(lr=1), freeze="half")
    assert trainer.predict(inputs)["y"].item() == pytest.approx(0.6439239, abs=1e-6)
    trainer.step(inputs)
    after = trainer.parameters()
    assert set(trainer.trained) == {"hidden", "output"}
    hidden = [[0.2980531, 0.1965929], [0.498775, 0.4978563]]
    np.testing.assert_allclose(after["hidden"].T, hidden, 0, 1e-6)
    np.testing.assert_allclose(after["output"].T, [[0.5813672, 0.3790737]], 0, 1e-6)
    assert trainer.predict(inputs)["y"].item() == pytest.approx(0.6383057, abs=1e-6)


def update(optimizer, rate, step, w, g, state):
    """The formulas of PyTorch's manual."""
    if isinstance(optimizer, dlc.AdamW):
        w = w * (1 - rate * optimizer.weight_decay)
    else:
        g = g + optimizer.weight_decay * w
    if isinstance(optimizer, dlc.SGD):
        state[0] = optimizer.momentum * state[0] + g
        return w - rate * (g + optimizer.momentum * state[0] if optimizer.nesterov else state[0])
    for i, beta in enumerate(optimizer.betas):
        state[i] = beta * state[i] + (1 - beta) * g ** (i + 1)
    mean, square = (state[i] / (1 - beta**step) for i, beta in enumerate(optimizer.betas))
    return w - rate * mean / (np.sqrt(square) + optimizer.eps)


@pytest.mark.parametrize(
    "optimizer",
    [
        dlc.SGD(momentum=0.9, weight_decay=0.1),
        dlc.SGD(momentum=0.5, nesterov=True, clip_norm=0.2),
        dlc.Adam(weight_decay=0.1),
        dlc.AdamW(betas=(0.8, 0.9), eps=1e-3, clip_norm=100),
    ],
    ids=repr,
)
def test_optimizers(optimizer):
    trainer = dlc.Trainer(mlp(dtype=np.float64), "cross_entropy", optimizer)
    x, expected = X.astype(np.float64), trainer.parameters()
    states = {name: [0, 0] for name in expected}
    for step, rate in enumerate([0.1, 0.05, 0.2], 1):
        loss, gradients = trainer.gradients(x, LABELS)
        norm = np.sqrt(sum((g**2).sum() for g in gradients.values()))
        scale = min((optimizer.clip_norm or np.inf) / (norm + 1e-6), 1)
        for name, g in gradients.items():
            expected[name] = update(optimizer, rate, step, expected[name], scale * g, states[name])
        trainer.lr = rate
        assert trainer.step(x, LABELS) == pytest.approx(loss)
        assert_same(trainer.parameters(), expected, 1e-12)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_large_table_is_updated_whole_unless_sparse(target, sparse):
    nodes = "a = Gather(table, x) b = Gather(table, other) y = Mul(a, b)"
    table = weights(40000, 3, dtype=np.float64)
    path = save("int64[n] x, int64[n] other", nodes, table=table)
    optimizer = dlc.AdamW(0.1, clip_norm=0.01, sparse=sparse)
    trainer = dlc.Trainer(path, "mse", optimizer, target=target)
    state = np.zeros((2, *table.shape))
    for step, (x, other) in enumerate([([5, 9, 5, -1], [9, 39999, 5, 0]), ([7, 5], [7, 7])], 1):
        error = 2 * (table[x] * table[other] - 1) / (3 * len(x))
        g = np.zeros_like(table)
        np.add.at(g, x, error * table[other])
        np.add.at(g, other, error * table[x])
        g *= min(0.01 / (np.linalg.norm(g) + 1e-6), 1)
        rows = g.any(1) | (not sparse)
        part = state[:, rows]
        table[rows] = update(optimizer, 0.1, step, table[rows], g[rows], part)
        state[:, rows] = part
        trainer.step({"x": x, "other": other}, np.ones((len(x), 3)))
        np.testing.assert_allclose(trainer.parameters()["table"], table, atol=1e-12)
    # Plain SGD gives the same either way.
    choice = "--sparse" if sparse else "--optimizer=sgd"
    kernels = command(path, "--train", "--loss=mse", choice, "--emit=kernels")
    assert not re.search(r"to (40000|120000)\b", kernels)


def test_batch_norm_keeps_running_statistics():
    nodes = "y = BatchNormalization<momentum = 0.75>(x, scale, shift, mean, variance)"
    start = {"scale": [2, 3], "shift": [1, 0], "mean": [4, 0], "variance": [1, 2]}
    path = save("float[n, 2, 3] x", nodes, **{k: np.float32(v) for k, v in start.items()})
    trainer, x = dlc.Trainer(path, "mse", dlc.SGD(0)), weights(5, 2, 3)

    def normalise(mean, variance):
        y = (x.transpose(0, 2, 1) - mean) / np.sqrt(variance + 1e-5) * [2, 3] + [1, 0]
        return y.transpose(0, 2, 1)

    assert trainer.step(x, normalise(x.mean((0, 2)), x.var((0, 2)))) < 1e-10
    mean = np.array([3, 0]) + x.mean((0, 2)) / 4
    variance = np.array([0.75, 1.5]) + x.var((0, 2), ddof=1) / 4
    assert_same(trainer.parameters(), start | {"mean": mean, "variance": variance}, 1e-6)
    np.testing.assert_allclose(trainer.predict(x)["y"], normalise(mean, variance), 1e-5)

    frozen = dlc.Trainer(path, "mse", dlc.SGD(0), freeze="scale")
    frozen.step(x, x)
    assert_same(frozen.parameters(), start)


def test_dropout_is_inverted_seeded_and_only_for_training():
    nodes = "m = Mul(x, w) d = Dropout(m, ratio) y = ReduceSum(d)"
    x = np.ones(4000, np.float32)
    path = save("float[4000] x", nodes, w=2 * x, ratio=np.float32(0.2))

    def draw_masks(seed):
        trainer = dlc.Trainer(path, "output", dlc.SGD(1), seed=seed)
        assert trainer.evaluate(x) == 8000
        for _ in range(2):
            before = trainer.parameters()["w"]
            trainer.step(x)
            yield before - trainer.parameters()["w"]

    first, second = draw_masks(1)
    assert set(first) == {0, 1.25}
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert (first != second).mean() == pytest.approx(0.32, abs=0.03)
    assert np.array_equal(list(draw_masks(1)), [first, second])
    assert all((mask != second).any() for mask in draw_masks(2))


def test_onnx_runtime_runs_the_export():
    model = onnx.load(cnn())
    norm = model.graph.node[1]
    norm.attribute.append(onnx.helper.make_attribute("training_mode", 1))
    norm.output.extend(["next_mean", "next_variance"])
    onnx.save(model, "model.onnx")
    _, x, labels = networks()["cnn"]
    trainer = dlc.Trainer("model.onnx", "cross_entropy", dlc.Adam(0.01))
    losses = [trainer.step(x, labels) for _ in range(20)]
    assert losses[-1] < losses[0] / 4
    trainer.export("trained.onnx")
    (y,) = onnxruntime.InferenceSession("trained.onnx").run(None, {"x": x})
    np.testing.assert_allclose(y, trainer.predict(x)["y"], 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        (X * np.nan, LABELS, "the loss is NaN or infinite, so no step was taken$"),
        (X, LABELS + 1, r"a label is past the last class \(3 vs 2\)"),
        (X, LABELS - 1, "a label is negative"),
        (X, LABELS + 0.5, "the target holds 0.5"),
        (X, LABELS[1:], "has size 11 on axis 0"),
        (X, None, "takes a target"),
    ],
)
def test_a_failed_step_changes_nothing(x, labels, message):
    trainer = dlc.Trainer(mlp(), "cross_entropy")
    trainer.step(X, LABELS)
    trainer.save("before")
    with pytest.raises(dlc.Error, match=message):
        trainer.step(x, labels)
    trainer.save("after")
    assert_same(*map(safetensors.numpy.load_file, ["after", "before"]))


def test_checkpoints(tmp_path):
    path = mlp(dropout=0.5)
    first, second = (dlc.Trainer(path, "cross_entropy", seed=seed) for seed in (1, 2))
    first.step(X, LABELS)
    first.save("state")
    with safetensors.safe_open("state", "numpy") as file:
        assert file.metadata() == {"dlc_checkpoint_format": "1"}
    state = safetensors.numpy.load_file("state")
    np.testing.assert_array_equal(state["w1"], first.parameters()["w1"])
    second.restore("state")
    assert first.step(X, LABELS) == second.step(X, LABELS)
    assert_same(first.parameters(), second.parameters())

    safetensors.numpy.save_file(state, "newer", {"dlc_checkpoint_format": "2"})
    safetensors.numpy.save_file(state | {"w2": state["w1"]}, "other")
    safetensors.numpy.save_file({k: v for k, v in state.items() if "square" not in k}, "part")
    (tmp_path / "short").write_bytes((tmp_path / "state").read_bytes()[:-1])
    causes = {"newer": "newer dlc", "other": "'w2' is", "part": "is missing", "short": "truncated"}
    for name, cause in causes.items():
        with pytest.raises(dlc.RunError, match=cause):
            second.restore(name)
    assert_same(first.parameters(), second.parameters())
    with pytest.raises(dlc.RunError, match="cannot save the state: Is a directory"):
        first.save(tmp_path)


def test_from_c():
    command(mlp(), "--train", "--loss", "cross_entropy", "--optimizer", "adam", "-o", "m.so")
    run(
        "clang-22", "-std=c99", "-Wall", "-Werror", "-I.", TESTS / "training.c", "./m.so", "-o", "a"
    )
    assert run("./a") == "ok\n"
    # The state is also what an ordinary load takes.
    x = np.eye(4, dtype=np.float32)[:3]
    assert dlc.load("m.so", weights="state").run({"x": x})["y"].argmax(1).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--loss=mse", "--loss needs --train"),
        ("--train", "--train needs a --loss"),
        ("--train --loss=mse --momentum=0.9", "--momentum is for --optimizer sgd"),
        ("--train --loss=mse --beta1=1", "--beta1 must be at least 0, and less than 1"),
        ("--train --loss=mse --freeze=w3", "no parameter's name matches 'w3'; the model has: w1"),
        ("--train --loss=mse --freeze=*", "depends on no parameter that is trained"),
        ("--train --loss=output", "no output of the model is a single float"),
        ("--train --loss=mse --target=cuda --precision=fp16", "vanish in fp16"),
    ],
)
def test_refusals(options, message):
    assert message in refusal(mlp(), *options.split(), "-o", "m.so")
