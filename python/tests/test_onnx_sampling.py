"""Operators that sample images, signals and random numbers."""

import numpy as np
import pytest
from onnx_support import assert_agrees, assert_gives, build, compile_text, ints, normal

import dlc

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample_inside_and_far_outside(mode):
    options = [(pad, align) for pad in ("zeros", "border", "reflection") for align in (0, 1)]
    nodes = "".join(
        f'{pad}{align} = GridSample<mode="{mode}", padding_mode="{pad}", '
        f"align_corners={align}>(x, g) "
        for pad, align in options
    )
    names = [f"{pad}{align}" for pad, align in options]
    model = build("float[n, 3, h, w] x, float[n, a, b, 2] g", nodes, names, opset=20)
    assert_agrees(model, {"x": normal(2, 3, 5, 7), "g": normal(2, 4, 6, 2) * 1.5})


@pytest.mark.parametrize("ratio", [0, 2])
def test_regions_of_any_size(ratio):
    nodes = f"y = RoiAlign<output_height=2, output_width=3, sampling_ratio={ratio}>(x, r, i)"
    model = build("float[2, 4, h, w] x, float[k, 4] r, int64[k] i", nodes, ["y"])
    regions = np.float32([[0, 0, 9, 7], [2.2, 1, 2.9, 1.5], [-4, -3, 14, 12], [3, 3, 3, 3]])
    inputs = {"x": normal(2, 4, 8, 10), "r": regions, "i": ints(0, 1, 1, 0)}
    assert_agrees(model, inputs, inputs | {"r": regions[:0], "i": ints()})


def test_transposed_convolutions_in_two_dimensions():
    forms = [
        ("strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1]", (4, 6, 3, 3)),
        ("strides=[3, 2], pads=[0, 2, 1, 0], group=2", (4, 3, 2, 5)),
        ("strides=[2, 3], dilations=[2, 1], group=4", (4, 1, 2, 3)),
    ]
    nodes = "".join(f"y{i} = ConvTranspose<{text}>(x, w{i}) " for i, (text, _) in enumerate(forms))
    weights = {f"w{i}": normal(*shape) for i, (_, shape) in enumerate(forms)}
    model = build("float[n, 4, h, w] x", nodes, ["y0", "y1", "y2"], **weights)
    assert_agrees(model, {"x": normal(2, 4, 5, 3)}, {"x": normal(1, 4, 1, 1)})


@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_a_filter_takes_its_window_from_the_attribute(operator):
    nodes = f"y = {operator}<kernel_shape=[3, 2]>(x, f)"
    model = build("float[1, 2, 5, 5] x, float[2, 2, h, w] f", nodes, ["y"])
    compiled = assert_agrees(model, {"x": normal(1, 2, 5, 5), "f": normal(2, 2, 3, 2)})
    with pytest.raises(dlc.RunError, match="kernel_shape"):
        compiled.run({"x": normal(1, 2, 5, 5), "f": normal(2, 2, 2, 3)})


def test_a_pool_finds_its_peaks_and_unpools_them():
    nodes = """
        y, at = MaxPool<kernel_shape=[2, 3], strides=[2, 2], pads=[0, 1, 0, 1], ceil_mode=1>(x)
        y2, at2 = MaxPool<kernel_shape=[2, 2], strides=[2, 2], storage_order=1>(x)
        y3, at3 = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(x)
        back = MaxUnpool<kernel_shape=[2, 2], strides=[2, 2]>(y3, at3)"""
    model = build("float[2, 3, h, w] x", nodes, ["at", "at2", "back"])
    assert_agrees(model, {"x": np.round(normal(2, 3, 6, 8))})


@pytest.mark.parametrize("length", [1, 131, 400, 521, 2 * 263, 2 * 67 * 71, 4096, "n"])
@pytest.mark.parametrize(("element", "tolerance"), [("float", 2e-6), ("double", 1e-14)])
def test_fourier_transforms(length, element, tolerance):
    nodes = """
        full = DFT(x)
        half = DFT<onesided=1>(x)
        back = DFT<inverse=1>(full)"""
    model = compile_text(f"{element}[b, {length}, 1] x", nodes, ["full", "half", "back"])
    for size in [1, 2, 37, 64, 67, 600, 2 * 263] if length == "n" else [length]:
        x = normal(2, size).astype(float)
        outputs = model.run({"x": x[..., None].astype(model.inputs[0].dtype)})
        for name, exact in {"full": np.fft.fft(x), "half": np.fft.rfft(x), "back": x}.items():
            error = np.linalg.norm(outputs[name] @ [1, 1j] - exact)
            assert error <= tolerance * np.linalg.norm(exact), (name, size)
    assert model.run({"x": np.zeros((0, size, 1), model.inputs[0].dtype)})["full"].size == 0


def test_determinants_pivot():
    x = normal(4, 6, 6)
    x[1, 0, 0] = x[2, :, 3] = 0
    assert_gives(
        compile_text("float[b, n, n] x", "y = Det(x)", ["y"]), {"x": x}, y=np.linalg.det(x)
    )


def test_recurrent_activations_take_their_parameters_in_turn():
    nodes = """y = LSTM<hidden_size=3, activations=["HardSigmoid", "Softsign", "LeakyRelu"],
        activation_alpha=[0.3, 0.1], activation_beta=[0.4]>(x, w, r)"""
    model = build("float[t, 2, 4] x", nodes, ["y"], w=normal(1, 12, 4), r=normal(1, 12, 3))
    assert_agrees(model, {"x": normal(5, 2, 4)})


def test_random_numbers_have_their_distributions():
    nodes = """
        u = RandomUniformLike<low=2.0, high=4.0>(x)
        g = RandomNormalLike<mean=1.0, scale=3.0>(x)
        h = RandomNormalLike<mean=1.0, scale=3.0>(x)
        coin = Bernoulli(x)
        dropped = Dropout(x, ratio, training)
        drawn = Multinomial<sample_size=100000>(logits)"""
    constants = {"ratio": np.float32(0.25), "training": True, "logits": np.log([[0.1, 0.2, 0.7]])}
    names = ["u", "g", "h", "coin", "dropped", "drawn"]
    model = compile_text("float[n] x", nodes, names, **constants)
    inputs = {"x": np.full(100_000, 0.3, np.float32)}
    u, g, h, coin, dropped, drawn = model.run(inputs).values()
    assert 2 <= u.min() < 2.001 < 3.999 < u.max() <= 4
    np.testing.assert_allclose([u.mean(), g.mean(), g.std()], [3, 1, 3], atol=0.04)
    np.testing.assert_allclose([coin.mean(), (dropped == 0).mean()], [0.3, 0.25], atol=0.01)
    np.testing.assert_allclose(dropped.max(), 0.4)
    np.testing.assert_allclose(np.bincount(drawn[0]) / 1e5, [0.1, 0.2, 0.7], atol=0.01)
    for other in (h, np.roll(g, 1), model.run(inputs)["g"]):
        assert abs(np.corrcoef(g, other)[0, 1]) < 0.02


def test_random_numbers_repeat_in_a_new_context_but_not_in_a_loop():
    nodes = """y = Loop<body = l (int64 i, bool go) => (bool on, float[4] r) {
        on = Identity(go)
        r = RandomUniform<shape=[4], seed=7.0>()
    }>(trips, "")"""
    first = compile_text("int64 trips", nodes, ["y"]).run({"trips": 5})["y"]
    assert len(np.unique(first)) == 20
    assert_gives(dlc.compile("model.onnx", threads=1), {"trips": 5}, y=first)
