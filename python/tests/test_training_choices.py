"""What is trained, and where the classes are: nothing of it is guessed."""

import numpy as np
import onnx
import pytest
from onnx_support import softmax
from support import command
from training_support import assert_same, blobs, mlp, save, weights

import dlc

X, LABELS = blobs(12)


def test_unclear_tensors_are_listed_and_can_be_named():
    path = save(
        "float[n, 4] x",
        """a = Sub(x, centre) b = MatMul(a, w) c = Add(b, bias) d = Mul(c, gate)
           y = Clip(d, low, high)""",
        centre=np.float32([1, 2, 3, 4]),
        w=weights(4, 3),
        bias=np.float32([0, 1, 2e5]),
        gate=np.float32([0]),
        low=np.float32(-9),
        high=np.float32(9),
    )
    with pytest.raises(dlc.CompileError, match=r"fixed: centre, gate; .*unfreeze.*freeze"):
        dlc.Trainer(path, "mse")
    trainer = dlc.Trainer(path, "mse", freeze="centre", unfreeze="gate")
    assert (set(trainer.trained), trainer.frozen) == ({"w", "bias", "gate"}, ("centre",))
    printed = command(path, "--train", "--loss=mse", "--freeze=[cg]*", "-o", "m.so")
    assert "trained   w, bias\nfrozen    centre, gate\n" in printed


def test_fit_shows_what_is_trained_once(capsys):
    trainer = dlc.Trainer(mlp(), "cross_entropy", freeze="*1")
    for _ in range(2):
        trainer.fit(X, LABELS)
    assert capsys.readouterr().err.count("trained  w2, b2\nfrozen  b1, w1\n") == 1


def sign(path, *lines):
    """Adds the list that PyTorch's exporter writes."""
    model = onnx.load(path)
    entries = [line.split() for line in lines]
    text = "\n".join(f"    p_{name}: {kind} target='{name}'" for kind, name in entries)
    key = "pkg.torch.export.ExportedProgram.graph_signature"
    model.graph.metadata_props.add(key=key, value=text)
    onnx.save(model, path)
    return path


def test_the_list_of_pytorch_decides():
    tensors = {"gate": np.float32([0]), "projection": weights(4, 4)}
    path = save("float[n, 4] x", "a = MatMul(x, projection) y = Mul(a, gate)", **tensors)
    trainer = dlc.Trainer(sign(path, "PARAMETER gate", "BUFFER projection"), "mse")
    assert (trainer.trained, trainer.frozen) == (("gate",), ("projection",))


def test_a_file_that_has_lost_parameters_is_refused():
    path = save("float[n, 4] x", "y = MatMul(x, folded)", folded=weights(4, 4))
    with pytest.raises(dlc.CompileError, match=r"folded away 1 .*\(w\).*optimize=False"):
        dlc.Trainer(sign(path, "PARAMETER w"), "mse")


def test_parameters_that_the_exporter_tied_are_trained_and_loaded_apart():
    nodes = "second = Identity(first) a = Add(x, first) b = Tanh(a) y = Add(b, second)"
    model = onnx.load(save("float[n, 4] x", nodes, first=np.zeros(4, np.float32)))
    model.producer_name = "pytorch"
    onnx.save(model, "model.onnx")
    trainer = dlc.Trainer("model.onnx", "mse", dlc.SGD(1), unfreeze="*")
    trainer.step(X, X)
    assert (trainer.parameters()["first"] != trainer.parameters()["second"]).all()
    trainer.export("trained.onnx")
    trainer.export("trained.safetensors")
    dlc.compile("model.onnx", "m.so", external_weights=True)
    for loaded in dlc.compile("trained.onnx"), dlc.load("m.so", weights="trained.safetensors"):
        assert_same(loaded.run({"x": X}), trainer.predict(X), 1e-6)


def entropy(logits, labels, axis):
    chosen = np.take_along_axis(softmax(logits, axis), np.expand_dims(labels, axis), axis)
    return -np.log(chosen).mean()


@pytest.mark.parametrize(
    "tail",
    [
        "u = Unsqueeze(z, axes) p = Softmax<axis = 1>(u) y = Flatten(p)",
        "t = Transpose(z) p = LogSoftmax<axis = 0>(t) y = Transpose(p)",
        "e = Exp(z) s = ReduceSum(e, last) y = Div(e, s)",
    ],
)
def test_a_softmax_is_not_applied_twice(tail):
    w, constants = weights(4, 3), {"axes": np.array([2, 3]), "last": np.array([1])}
    path = save("float[n, 4] x", f"z = MatMul(x, w) {tail}", w=w, **constants)
    loss = dlc.Trainer(path, "cross_entropy").evaluate(X, LABELS)
    assert loss == pytest.approx(entropy(X @ w, LABELS, 1), 1e-5)


def test_accuracy_has_the_axis_of_the_loss():
    x, w = weights(8, 4, 4, 3), weights(3, 4)
    path = save("float[n, 4, 4, 3] x", "z = MatMul(x, w) y = Softmax(z)", w=w)
    assert dlc.Trainer(path, "cross_entropy").score(x, (x @ w).argmax(3))["accuracy"] == 1


@pytest.mark.parametrize("axis", [1, -1])
def test_an_ambiguous_class_axis_must_be_given(axis):
    x, w = weights(8, 4, 3), weights(3, 4)
    path, labels = save("float[n, 4, 3] x", "y = MatMul(x, w)", w=w), (x @ w).argmax(axis)
    with pytest.raises(dlc.CompileError, match="on axis 1 or on axis 2"):
        dlc.Trainer(path, "cross_entropy")
    figures = dlc.Trainer(path, "cross_entropy", class_axis=axis).score(x, labels)
    assert figures == pytest.approx({"loss": entropy(x @ w, labels, axis), "accuracy": 1}, 1e-5)


def test_metrics_that_mean_nothing_are_refused():
    trainer = dlc.Trainer(
        save("float[n, 4] x", "y = MatMul(x, w)", w=np.eye(4, 3, dtype="f")), "mse"
    )
    found = trainer.score(X, np.eye(3)[LABELS], metrics=["accuracy", lambda *_: 1, lambda *_: 2])
    assert list(found.values())[1:] == pytest.approx([np.mean(X[:, :3].argmax(1) == LABELS), 1, 2])
    with pytest.raises(dlc.DataError, match="no accuracy"):
        trainer.score(X, X[:, :3], metrics=["accuracy"])
    with pytest.raises(dlc.DataError, match="as mae needs"):
        dlc.Trainer(mlp(), "cross_entropy").score(X, LABELS, metrics=["mae"])


def with_batch_norm(batch):
    ones, zeros = np.ones(3, np.float32), np.zeros(3, np.float32)
    nodes = "z = MatMul(x, w) y = BatchNormalization(z, scale, shift, mean, variance)"
    statistics = {"scale": ones, "shift": zeros, "mean": zeros, "variance": ones}
    return save(f"float[{batch}, 4] x", nodes, w=weights(4, 3), **statistics)


def test_batch_norm_over_one_value_is_an_error():
    with pytest.raises(dlc.CompileError, match="more than one value for each channel"):
        dlc.Trainer(with_batch_norm(1), "cross_entropy")
    trainer = dlc.Trainer(with_batch_norm("n"), "cross_entropy")
    with pytest.raises(dlc.RunError, match="more than one value for each channel"):
        trainer.step(X[:1], LABELS[:1])
    assert trainer.predict(X[:1])["y"].shape == (1, 3)

    other = dlc.Trainer("model.onnx", "cross_entropy")
    other.step(X, LABELS)
    trainer.fit(X, LABELS, batch_size=len(X) - 1, shuffle=False)
    assert_same(trainer.parameters(), other.parameters())
