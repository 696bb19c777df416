"""The gradients of whole ONNX models and of the losses."""

import numpy as np
import onnx
import pytest
from onnx_support import softmax
from support import command, needs_standin
from training_support import assert_same, mlp, networks, save, weights

import dlc

DOUBLES = networks(np.float64)


def assert_matches_differences(trainer, inputs, target=None, step=1e-6):
    _, gradients = trainer.gradients(inputs, target)
    start = trainer.parameters()
    assert gradients
    for name, gradient in gradients.items():
        direction = np.random.default_rng(1).standard_normal(gradient.shape)
        losses = []
        for sign in (1, -1, 0):
            trainer.set_parameters({name: start[name] + sign * step * direction})
            losses.append(trainer.gradients(inputs, target)[0])
        slope = (losses[0] - losses[1]) / (2 * step)
        assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-6, abs=1e-8), name
    return gradients


@pytest.mark.parametrize("kind", DOUBLES)
def test_networks(kind):
    write, x, labels = DOUBLES[kind]
    trainer = dlc.Trainer(write(), "cross_entropy", dlc.SGD(0.5))
    before = trainer.parameters()
    gradients = assert_matches_differences(trainer, x, labels)
    assert gradients.keys() == before.keys() - {"mean", "variance"}

    # The whole step is another function, with the updates fused into it.
    trainer.step(x, labels)
    after = trainer.parameters()
    for name, gradient in gradients.items():
        np.testing.assert_allclose(after[name], before[name] - 0.5 * gradient, atol=1e-13)


def test_control_flow():
    path = save(
        "double[n, 3] x, bool flag, int64 count",
        """z = If<then_branch = a () => (double[n, 3] p) { p = MatMul(x, w) },
                  else_branch = b () => (double[n, 3] q) { q = Mul(x, v) }>(flag)
           y, all = Loop<body = c (int64 i, bool go, double[n, 3] h)
                                  => (bool more, double[n, 3] next, double[n, 3] row) {
               m = MatMul(h, w)
               next = Tanh(m)
               row = Mul(next, v)
               more = Less(i, two)
           }>(count, yes, z)
           rows = ReduceSum<keepdims = 0>(all)
           last = ReduceSumSquare<keepdims = 0>(y)
           loss = Add(rows, last)""",
        ["y", "loss"],
        w=weights(3, 3, dtype=np.float64),
        v=weights(3, dtype=np.float64),
        two=np.int64(2),
        yes=np.True_,
    )
    trainer = dlc.Trainer(path, "output", unfreeze="v")
    for flag, count in [(True, 0), (False, 2), (True, 9)]:
        x = weights(4, 3, dtype=np.float64)
        assert_matches_differences(trainer, {"x": x, "flag": flag, "count": count})


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def binary(p, t):
    return -(t * np.log(p) + (1 - t) * np.log(1 - p)).mean()


def categorical(z, t):
    return -np.log(softmax(z))[[0, 2, 3], t[[0, 2, 3]]].mean()


SHARES, LABELS = np.linspace(0, 1, 12).reshape(4, 3), np.array([2, -100, 0, 1])


@pytest.mark.parametrize(
    ("loss", "last", "target", "formula"),
    [
        ("mse", "Identity", SHARES, lambda z, t: ((z - t) ** 2).mean()),
        ("cross_entropy", "Identity", LABELS, categorical),
        ("cross_entropy", "Softmax", LABELS, categorical),
        ("binary_cross_entropy", "Sigmoid", SHARES, lambda z, t: binary(sigmoid(z), t)),
        ("binary_cross_entropy", "Softmax", SHARES, lambda z, t: binary(softmax(z), t)),
        (
            "binary_cross_entropy_with_logits",
            "Identity",
            SHARES,
            lambda z, t: binary(sigmoid(z), t),
        ),
    ],
)
def test_losses(loss, last, target, formula):
    # The first row's scores are exactly 0, where a careless softplus has no slope.
    x, w = weights(4, 5, dtype=np.float64), weights(5, 3, dtype=np.float64)
    x[0] = 0
    nodes = f"m = MatMul(x, w) z = Add(m, b) y = {last}(z)"
    trainer = dlc.Trainer(save("double[n, 5] x", nodes, w=w, b=np.zeros(3)), loss)
    assert trainer.evaluate(x, target) == pytest.approx(formula(x @ w, target))
    assert_matches_differences(trainer, x, target)


def test_input_gradients():
    trainer = dlc.Trainer(mlp(dtype=np.float64), "cross_entropy")
    _, x, labels = DOUBLES["mlp"]
    nudge = 1e-6 * weights(5, 4, dtype=np.float64)
    rise = trainer.evaluate(x + nudge, labels) - trainer.evaluate(x - nudge, labels)
    assert (trainer.input_gradients(x, labels)["x"] * nudge).sum() == pytest.approx(rise / 2)


def test_a_pool_picks_the_first_of_equals():
    nodes = "m = Mul(x, w) p = MaxPool<kernel_shape = [2, 2]>(m) y = ReduceSum(p)"
    x = np.ones((1, 1, 2, 3), np.float32)
    trainer = dlc.Trainer(save("float[1, 1, 2, 3] x", nodes, w=2 * x), "output")
    assert trainer.gradients(x)[1]["w"].ravel().tolist() == [1, 1, 0, 0, 0, 0]


@needs_standin
@pytest.mark.parametrize(
    ("kind", "precision", "tolerance"),
    [*((kind, None, 1e-5) for kind in networks()), ("transformer", "bf16", 1e-2)],
)
def test_a_gpu_takes_the_same_steps(kind, precision, tolerance):
    write, x, labels = networks()[kind]
    optimizer = dlc.AdamW(0.01, eps=0.1) if kind != "gru" else dlc.SGD(0.1, 0.9, clip_norm=0.1)
    results = []
    for options in [{}, {"target": "cuda", "precision": precision}]:
        trainer = dlc.Trainer(write(), "cross_entropy", optimizer, **options)
        losses = [trainer.step(x[:rows], labels[:rows]) for rows in (5, 3, 5, 5)]
        results.append(trainer.parameters() | {"losses": losses})
    assert_same(*results, tolerance)


@pytest.mark.parametrize("marker", [0, 1e7, -3e30])
@pytest.mark.parametrize("channels", [slice(None), slice(5, 6)])
def test_winograd_filter_gradient_beside_a_masked_marker(marker, channels):
    nodes = "a = Conv<pads = [1, 1, 1, 1]>(x, w) y = Mul(a, mask)"
    path = save("float[2, 64, 24, 24] x, float[2, 1, 24, 24] mask", nodes, w=weights(64, 64, 3, 3))
    assert "f32[36, 64, 64]" in command(path, "--train", "--loss=mse", "--emit=graph")
    x, mask = weights(2, 64, 24, 24), np.ones((2, 1, 24, 24), np.float32)
    mask[0, 0, 9:12, 9:12] = 0
    trainer, target = dlc.Trainer(path, "mse"), np.zeros_like(x)
    # No pixel that counts sees the marker, so the reference needs none.
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x.astype(float), [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3)
    )
    y = np.einsum("nchwij,kcij->nkhw", windows, weights(64, 64, 3, 3), optimize=True) * mask
    expected = np.einsum("nchwij,nkhw->kcij", windows, y, optimize=True) * 2 / y.size
    x[0, channels, 10, 10] = marker
    actual = trainer.gradients({"x": x, "mask": mask}, target)[1]["w"]
    np.testing.assert_allclose(actual, expected, atol=1e-5 * abs(expected).max())


def test_recomputed_activations():
    """A large typical batch has them recomputed. The scales are updated in the same step."""
    layer = "z{i} = MatMul(h{j}, w{i}) s{i} = Mul(z{i}, g{i}) h{i} = Tanh(s{i})"
    nodes = " ".join(layer.format(i=i, j=i - 1) for i in (1, 2, 3)) + " y = MatMul(h3, w4)"
    matrices = {f"w{i}": weights(32, 32) * (1 + i / 4) for i in (1, 2, 3, 4)}
    scales = {f"g{i}": weights(32) + i / 2 for i in (1, 2, 3)}
    path = save("float[n, 32] h0", nodes, **scales, **matrices)
    results = []
    for rows in 32, 1_000_000:
        options = "--train", "--loss=mse", "--unfreeze=g*", f"--dim=n~{rows}"
        program = command(path, *options, "--emit=program")
        assert ("program.recomputes" in program) == (rows > 32)
        trainer = dlc.Trainer(path, "mse", dlc.SGD(0.5), typical_dims={"n": rows}, unfreeze="g*")
        losses = [trainer.step(weights(50, 32), weights(50, 32) ** 2) for _ in range(3)]
        results.append(trainer.parameters() | {"losses": losses})
    assert_same(*results, 2e-6)


def test_winograd_with_filters_that_change():
    nodes = """a = Conv<pads = [1, 1, 1, 1]>(x, first) b = Tanh(a)
               y = Conv<pads = [1, 1, 1, 1]>(b, second)"""
    results = []
    for dtype, kind in [(np.float64, "double"), (np.float32, "float")]:
        first, second = (weights(32, size, 3, 3, dtype=dtype) / 8 for size in (48, 32))
        path = save(f"{kind}[n, 48, 50, 50] x", nodes, first=first, second=second)
        trainer, x = dlc.Trainer(path, "mse", dlc.SGD(1)), weights(2, 48, 50, 50, dtype=dtype) * 7
        losses = [trainer.step(x, x[:, :32]) for _ in range(3)]
        results.append(trainer.parameters() | {"losses": losses})
    assert_same(*results, 2e-6)
    # Each of seven transforms comes after a test of its filters, and a gradient's after a copy.
    assert command(path, "--train", "--loss=mse", "--emit=program").count("launch @filters") == 15


@pytest.mark.parametrize(
    ("node", "at", "expected"),
    [
        ("a = Clip(w, zero, one)", [0, 1, 2], [1, 1, 0]),
        ("a = Asinh(w)", [0, 0.75, -0.75], [1, 0.8, 0.8]),
        ("a = Clip(w, zero, six)", [0, 1, 6], [0, 1, 0]),
        ("a = LeakyRelu<alpha = 0.25>(w)", [0, 2, -2], [0.25, 1, 0.25]),
        ("a = Elu<alpha = 2.0>(w)", [0, 2, 200], [2, 1, 1]),
        ("a = Sign(w)", [0, 2, -2], [0, 0, 0]),
        ("a = Abs(w)", [0, 2, -2], [0, 1, -1]),
        ("a = Relu(w)", [0, 2, -2], [0, 1, 0]),
        ("a = ReduceL2(w)", [0, 0, 0], [0, 0, 0]),
        ("a = ReduceL2(w)", [0, 3, -4], [0, 0.6, -0.8]),
        ("s = Mul(w, w) m = ReduceMean(s) a = Sqrt(m)", [0, 0, 0], [0, 0, 0]),
        ("s = Pow(w, six) m = ReduceSum(s) p = Div(one, six) a = Pow(m, p)", [0, 0, 0], [0, 0, 0]),
        ("a = LpNormalization(w)", [0, 0, 0], [0, 0, 0]),
    ],
)
def test_edges_have_finite_gradients(node, at, expected):
    nodes = f"{node} b = Mul(a, x) y = ReduceSum(b)"
    bounds = {"zero": np.float32(0), "one": np.float32(1), "six": np.float32(6)}
    path = save("float[1] x", nodes, w=np.float32(at), **bounds)
    _, gradients = dlc.Trainer(path, "output", freeze="*", unfreeze="w").gradients(np.float32([1]))
    np.testing.assert_allclose(gradients["w"], expected, 1e-6)


@pytest.mark.parametrize(
    ("node", "origin", "expected"),
    [("Max(w, zero)", "clamp", 1), ("Clip(w, zero)", "hardtanh", 0)],
)
def test_an_edge_is_that_of_the_operator_in_pytorch(node, origin, expected):
    nodes = f"a = {node} y = Mul(a, x)"
    model = onnx.load(save("float[1] x", nodes, w=np.float32([0]), zero=np.float32(0)))
    source = f"%a = call_function[target=torch.ops.aten.{origin}.default](args = (%w,))"
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.fx_node", value=source)
    onnx.save(model, "model.onnx")
    trainer = dlc.Trainer("model.onnx", "output", freeze="*", unfreeze="w")
    assert trainer.gradients(np.float32([1]))[1]["w"] == expected
