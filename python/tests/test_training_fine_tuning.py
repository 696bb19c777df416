"""Class weights, smoothing, soft labels, parameter groups, accumulation, bf16 and loaders."""

import numpy as np
import onnx
import pytest
from onnx_support import build, normal, softmax

import dlc

X, LABELS = normal(12, 5), np.array([0, 1, 2, 2, -100, 1, 0, 2, 2, 2, 1, -100])
WEIGHTS = np.array([1, 3, 0.5])


def write(nodes="y = Gemm(x, w, b)", **more):
    onnx.save(build("float[n, 5] x", nodes, "y", w=normal(5, 3), b=normal(3), **more), "m.onnx")
    return "m.onnx"


@pytest.mark.parametrize("is_soft", [False, True])
@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_cross_entropy(weights, smoothing, is_soft):
    """As PyTorch defines it: with labels, the mean is over their weights."""
    trainer = dlc.Trainer(
        write(),
        "cross_entropy",
        class_weights=weights,
        label_smoothing=smoothing,
        soft_labels=is_soft,
    )
    weights = np.ones(3) if weights is None else weights
    hard = softmax(normal(12, 3)) if is_soft else np.eye(3)[LABELS % 3] * (LABELS >= 0)[:, None]
    shares = (hard * (1 - smoothing) + hard.sum(1, keepdims=True) * smoothing / 3) * weights
    shares /= 12 if is_soft else (hard * weights).sum()
    chances, target = softmax(X @ normal(5, 3) + normal(3)), hard if is_soft else LABELS

    loss, gradients = trainer.gradients(X, target)
    assert loss == pytest.approx(-(shares * np.log(chances)).sum(), 1e-5)
    expected = X.T @ (chances * shares.sum(1, keepdims=True) - shares)
    np.testing.assert_allclose(gradients["w"], expected, 1e-4, 1e-6)
    if not smoothing or is_soft:
        assert trainer.score(X, target, batch_size=5)["loss"] == pytest.approx(loss, 1e-5)


@pytest.mark.parametrize("kind", [dlc.SGD, dlc.Adam, dlc.AdamW])
def test_groups(kind):
    def step(optimizer):
        trainer = dlc.Trainer(write(), "cross_entropy", optimizer)
        trainer.step(X, LABELS)
        return trainer.parameters()

    grouped = step(
        kind(0.1, weight_decay=0.5, lr_factors={"*": 9, "w": 1, "b": 3}, weight_decays={"b": 0.2})
    )
    np.testing.assert_allclose(grouped["w"], step(kind(0.1, weight_decay=0.5))["w"], 1e-5)
    np.testing.assert_allclose(grouped["b"], step(kind(0.3, weight_decay=0.2))["b"], 1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": dlc.Adam(lr_factors={"head.*": 2})}, "no trained parameter's name matches"),
        ({"optimizer": dlc.Adam(weight_decays={"w": -1})}, "no negative number"),
        ({"class_weights": [1, 2]}, "a weight for each class"),
        ({"label_smoothing": 2}, "from 0 to 1"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(dlc.CompileError, match=message):
        dlc.Trainer(write(), "cross_entropy", **options)


@pytest.mark.parametrize("parts", [2, 5, 20])
def test_accumulation_equals_the_whole_batch(parts):
    options = {"optimizer": dlc.Adam(0.1), "class_weights": WEIGHTS}
    whole, split = (
        dlc.Trainer(write(), "cross_entropy", accumulate=n, **options) for n in (1, parts)
    )
    for _ in range(3):
        assert split.step(X, LABELS) == pytest.approx(whole.step(X, LABELS), 1e-5)
    np.testing.assert_allclose(split.parameters()["w"], whole.parameters()["w"], 1e-4, 1e-6)


@pytest.mark.parametrize(
    "loss",
    [
        "loss = SoftmaxCrossEntropyLoss<ignore_index = -100>(y, labels, weights)",
        'loss = SoftmaxCrossEntropyLoss<ignore_index = -100, reduction = "sum">(y, labels)',
        "m = SoftmaxCrossEntropyLoss<ignore_index = -100>(y, labels) loss = Mul(half, m)",
        "s = Mul(y, y) t = ReduceSum<keepdims = 0>(s) loss = Mul(t, half)",
        "s = Mul(y, y) loss = ReduceMean<keepdims = 0>(s)",
    ],
)
@pytest.mark.parametrize("parts", [5, 12])
def test_accumulation_with_the_models_own_loss(loss, parts):
    constants = {"weights": WEIGHTS.astype(np.float32), "half": np.float32(0.5)}
    constants |= {"w": normal(5, 3), "b": normal(3)}
    nodes = f"y = Gemm(x, w, b) {loss}"
    onnx.save(build("float[n, 5] x, int64[n] labels", nodes, ["loss"], **constants), "m.onnx")
    frozen = [name for name in ("weights", "half") if name in loss]
    whole, split = (
        dlc.Trainer("m.onnx", "output", dlc.SGD(0.01), freeze=frozen, accumulate=n)
        for n in (1, parts)
    )
    batch = {"x": X, "labels": LABELS}
    for _ in range(2):
        assert split.step(batch) == pytest.approx(whole.step(batch), 1e-5)
    np.testing.assert_allclose(split.parameters()["w"], whole.parameters()["w"], 1e-5, 1e-6)


def test_accumulation_moves_statistics_for_each_part():
    ones = np.ones(5, np.float32)
    nodes = "z = BatchNormalization(x, scale, shift, mean, variance) y = Gemm(z, w, b)"
    path = write(nodes, scale=ones, shift=0 * ones, mean=0 * ones, variance=ones)
    trainer = dlc.Trainer(path, "cross_entropy", accumulate=2)
    with pytest.raises(dlc.RunError, match="past the last class"):
        trainer.step(X, np.arange(12) // 3)
    trainer.step(X, LABELS)
    expected = 0.09 * X[:6].mean(0) + 0.1 * X[6:].mean(0)
    np.testing.assert_allclose(trainer.parameters()["mean"], expected, 1e-4)


def test_bf16_keeps_small_updates():
    """Each is below a bf16 weight's last digit."""
    trainers = [
        dlc.Trainer(write(), "cross_entropy", dlc.SGD(1e-4), precision=p) for p in (None, "bf16")
    ]
    for trainer in trainers * 20:
        trainer.step(X, LABELS)
    exact, rounded = (trainer.parameters()["w"] - normal(5, 3) for trainer in trainers)
    np.testing.assert_allclose(rounded, exact, atol=0.02 * abs(exact).max())


class Loader:
    def __init__(self, make):
        self.batches = [make(X[i : i + 5], LABELS[i : i + 5]) for i in (0, 5, 10)]

    def __len__(self):
        return len(self.batches)

    def __iter__(self):
        return iter(self.batches)


@pytest.mark.parametrize("make", [lambda x, y: (x, y), lambda x, y: {"x": x, "labels": y}])
def test_a_loader(make):
    own, loaded = (dlc.Trainer(write(), "cross_entropy", dlc.Adam(0.1)) for _ in range(2))
    options = {"epochs": 3, "schedule": "cosine", "progress": False}
    expected = own.fit(X, LABELS, batch_size=5, shuffle=False, validation=(X, LABELS), **options)
    actual = loaded.fit(Loader(make), validation=Loader(make), **options)
    assert actual == [pytest.approx(figures) for figures in expected]
