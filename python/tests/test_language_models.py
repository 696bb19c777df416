"""Models in the language: layers, files of weights, imported models and training."""

import re
from pathlib import Path

import numpy as np
import onnx_support
import onnxruntime
import pytest
from language_support import assert_close, build, call, floats, sigmoid, softmax, write
from safetensors.numpy import load_file, save_file
from support import EXAMPLES, command, refusal
from training_support import cnn, save

import dlc

CLASSIFIER = """
    import nn
    model Classifier {
      body = [nn.Linear(4, 16), nn.BatchNorm(16), relu, nn.Dropout(0.1)]
      head = nn.Linear(16, 3)
      fn forward(x: f32[batch, 4]) -> (scores: f32[batch, 3]) = head(body(x))
    }
    train Classifier { loss = cross_entropy, optimizer = adam(lr=0.03), epochs = 7 }
"""


def read_weights(path="net.dl", *options):
    command(path, "-o", "first.safetensors", *options)
    return load_file("first.safetensors")


def classes(count=120):
    x = floats(count, 4)
    return x, x[:, :3].argmax(1)


def try_layer(layer, shape, result="layer(x)"):
    """The output for random weights, and those."""
    write(f"import nn\nmodel M {{\nlayer = {layer}\nfn forward(x: f32{list(shape)}) = {result}\n}}")
    weights = {
        name: floats(*w.shape, seed=i) / 2 for i, (name, w) in enumerate(read_weights().items())
    }
    weights |= {name: abs(w) for name, w in weights.items() if name.endswith("_var")}
    save_file(weights, "w.safetensors")
    output = call(dlc.compile("net.dl", weights="w.safetensors"), floats(*shape))
    return output, {name.removeprefix("layer."): w for name, w in weights.items()}


@pytest.mark.parametrize(
    ("layer", "shape", "node"),
    [
        ("nn.Linear(5, 3)", (2, 5), "Gemm<transB = 1>(x, weight, bias)"),
        ("nn.Conv1d(2, 3, 3, dilation=2, bias=false)", (2, 2, 9),
         "Conv<dilations = [2]>(x, weight)"),
        ("nn.Conv2d(4, 6, [3, 1], 2, [1, 0], groups=2)", (2, 4, 7, 5),
         "Conv<strides = [2, 2], pads = [1, 0, 1, 0], group = 2>(x, weight, bias)"),
        ("nn.Conv3d(1, 2, 2)", (1, 1, 3, 4, 5), "Conv(x, weight, bias)"),
        ("nn.ConvTranspose2d(3, 2, 3, 2, 1)", (2, 3, 4, 5),
         "ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1]>(x, weight, bias)"),
        ("nn.BatchNorm(3)", (2, 3, 4),
         "BatchNormalization(x, weight, bias, running_mean, running_var)"),
        ("nn.LayerNorm(6)", (2, 3, 6), "LayerNormalization(x, weight, bias)"),
        ("nn.RMSNorm(6)", (2, 6), "RMSNormalization<epsilon = 1e-6>(x, weight)"),
        ("nn.GroupNorm(2, 4)", (2, 4, 5), "GroupNormalization<num_groups = 2>(x, weight, bias)"),
    ],
)  # fmt: skip
def test_layers_agree_with_onnx_runtime(layer, shape, node):
    output, weights = try_layer(layer, shape)
    model = onnx_support.build(f"float{list(shape)} x", f"y = {node}", "y", opset=23, **weights)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert_close(output, session.run(None, {"x": floats(*shape)})[0])


def test_pools():
    model = build("""export fn f(x: f32[n, c, h, w]) =
        max_pool(x, 2), avg_pool(x, [1, 2]), global_avg_pool(x), upsample(x),
        max_pool(x, 3, 9, 1)""")
    x = floats(2, 3, 4, 6)
    expected = [
        x.reshape(2, 3, 2, 2, 3, 2).max((3, 5)),
        x.reshape(2, 3, 4, 3, 2).mean(4),
        x.mean((2, 3)),
        x.repeat(2, 2).repeat(2, 3),
        x[..., :2, :2].max((2, 3), keepdims=True),
    ]
    for actual, wanted in zip(call(model, x), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers(kind):
    outputs, w = try_layer(f"nn.{kind}(3, 5)", (2, 4, 3))
    h = c = np.zeros((2, 5), np.float32)
    for t, x in enumerate(floats(2, 4, 3).swapaxes(0, 1)):
        a, b = x @ w["weight_ih_l0"].T + w["bias_ih_l0"], h @ w["weight_hh_l0"].T + w["bias_hh_l0"]
        gates = np.split(sigmoid(a + b), a.shape[1] // 5, 1)
        if kind == "LSTM":
            c = gates[1] * c + gates[0] * np.tanh((a + b)[:, 10:15])
            h = gates[3] * np.tanh(c)
        elif kind == "GRU":
            h = (1 - gates[1]) * np.tanh(a[:, 10:] + gates[0] * b[:, 10:]) + gates[1] * h
        else:
            h = np.tanh(a + b)
        assert_close(outputs[0][:, t], h)
    assert_close(outputs[1], h)


def test_attention():
    output, w = try_layer("nn.MultiheadAttention(6, 2)", (2, 4, 6), "layer(x, causal=true)")
    parts = floats(2, 4, 6) @ w["in_proj_weight"].T + w["in_proj_bias"]
    q, k, v = parts.reshape(2, 4, 3, 2, 3).transpose(2, 0, 3, 1, 4)
    scores = np.where(np.tri(4), q @ k.mT / np.sqrt(3), -np.inf)
    heads = (softmax(scores) @ v).swapaxes(1, 2).reshape(2, 4, 6)
    assert_close(output, heads @ w["out_proj.weight"].T + w["out_proj.bias"])


def test_losses():
    model = build("""export fn f(x: f32[n, 3], t: f32[n, 3], k: i64[n]) = stack([
        mse(x, t), l1_loss(x, t), huber_loss(x, t), cross_entropy(x, k),
        binary_cross_entropy(sigmoid(x), t), binary_cross_entropy_with_logits(x, t)])""")
    x, t, k = floats(4, 3), sigmoid(floats(4, 3, seed=1)), np.array([2, 0, -100, 1])
    error, p = abs(x - t), sigmoid(x)
    binary = -(t * np.log(p) + (1 - t) * np.log(1 - p))
    huber = np.where(error < 1, error**2 / 2, error - 0.5)
    chosen = -np.log(softmax(x)[[0, 1, 3], [2, 0, 1]])
    assert_close(
        call(model, x, t, k), [a.mean() for a in (error**2, error, huber, chosen, binary, binary)]
    )
    with pytest.raises(dlc.RunError, match="a label is not a class"):
        call(model, x, t, k + 1)


def test_first_weights_follow_the_seed():
    write("""a = param(uniform([200, 100], -2, 4))
             b = param(normal([200, 100], 1, 3))
             export fn f() = a + b""")
    first = read_weights()
    assert -2 <= first["a"].min() < -1.99
    assert 3.99 < first["a"].max() <= 4
    assert abs(first["b"].mean() - 1) < 0.1
    assert abs(first["b"].std() - 3) < 0.1
    assert abs(np.corrcoef(first["a"].ravel(), first["b"].ravel())[0, 1]) < 0.03
    assert_close(call(dlc.compile("net.dl", seed=0)), first["a"] + first["b"])
    with pytest.raises(dlc.CompileError, match=r"'a' would be random.*--weights.*--seed"):
        dlc.compile("net.dl")
    assert "output0" in command("info", "net.dl")
    command("verify", "net.dl")
    assert (read_weights("net.dl", "--seed", "1")["a"] != first["a"]).mean() > 0.99


def test_loading():
    table = floats(5, 2).astype(np.float16)
    save_file({"m.head.weight": table, "m.extra": table, "other": table}, "w.safetensors")
    source = """
        import nn
        model Tied {
          words = nn.Embedding(5, 2)
          head = words
          load(self, "w.safetensors", prefix="m.", ignore="*.extra")
          fn forward(ids: i64[n]) = words(ids) @ head.weight.T
        }"""
    wide = table.astype(np.float32)
    for external in (False, True):
        assert_close(
            call(build(source, output="net.so", external_weights=external), np.arange(5)),
            wide @ wide.T,
        )
    assert list(load_file("net.safetensors")) == ["words.weight"]
    for old, new, message in [
        ("(5, 2)", "(5, 3)", r"'m.head.weight' is f32\[5, 3\], but '.*' has f16\[5, 2\]"),
        ('"*.extra"', "[]", "has 'm.extra', which the model lacks"),
        ("= words\n", "= nn.Embedding(5, 2)\n", "has no 'm.words.weight'"),
        ("w.safetensors", "net.dl", "not a safetensors file"),
    ]:
        with pytest.raises(dlc.CompileError, match=message):
            build(source.replace(old, new))


def test_training_from_the_block():
    write(CLASSIFIER)
    x, y = classes()
    np.savez("data.npz", x=x, y=y)
    printed = command(
        "train", "net.dl", "--data", "data.npz", "--test", "data.npz", "--log-dir", "log"
    )
    assert float(re.search(r"accuracy ([\d.]+)", printed)[1]) > 0.9
    trained = load_file("net.trained.safetensors")
    assert trained["body.1.running_mean"].any()
    scores = call(dlc.compile("net.dl", weights="net.trained.safetensors"), x)
    assert (scores.argmax(1) == y).mean() > 0.9

    trainer = dlc.Trainer("net.dl")
    assert (trainer.loss, trainer.lr) == ("cross_entropy", 0.03)
    assert len(trainer.fit(x, y, progress=False)) == 7
    for name, array in trainer.parameters().items():
        np.testing.assert_array_equal(array, trained[name])
    with pytest.raises(dlc.DataError, match="safetensors"):
        trainer.export("net.pt")
    trainer.export("net.onnx")
    np.testing.assert_allclose(call(dlc.compile("net.onnx"), x), scores, rtol=1e-4, atol=1e-5)


def test_the_command_line_overrides_the_block():
    write(CLASSIFIER)
    command("net.dl", "--train", "-o", "adam.so")
    command("net.dl", "--train", "--optimizer", "sgd", "-o", "sgd.so")
    assert dlc.load("adam.so").functions == ("forward", "evaluate", "step")
    assert len(dlc.load("adam.so")._parameters) > len(dlc.load("sgd.so")._parameters) + 10


def test_a_step_is_that_of_the_same_onnx_model():
    write("""
        import nn
        model M {
          c = nn.Conv2d(2, 4, 3, pad=1, bias=false)
          b = nn.BatchNorm(4)
          fn forward(x: f32[n, 2, 6, 6]) = global_avg_pool(relu(b(c(x))))
        }""")
    first = {name.replace(".", "_"): array for name, array in read_weights().items()}
    nodes = """c = Conv<pads = [1, 1, 1, 1]>(x, c_weight)
               b = BatchNormalization(c, b_weight, b_bias, b_running_mean, b_running_var)
               r = Relu(b) g = GlobalAveragePool(r) y = Flatten(g)"""
    ours, theirs = (
        dlc.Trainer(path, "cross_entropy", dlc.SGD(0.5))
        for path in ("net.dl", save("float[n, 2, 6, 6] x", nodes, **first))
    )
    for trainer in (ours, theirs, ours, theirs):
        trainer.step(floats(4, 2, 6, 6), np.arange(4))
    for name, array in ours.parameters().items():
        assert_close(array, theirs.parameters()[name.replace(".", "_")])


@pytest.mark.parametrize(
    ("loss", "takes_target"),
    [("outside", True), ("l1_loss", True), ("inside", True), ("alone", False)],
)
def test_custom_losses(loss, takes_target):
    write(f"""
        fn outside(y, target) = abs(y - target)
        model M {{
          w = param([1.0, 2])
          fn forward(x: f32[n, 2]) = x * w
          fn inside(x, target: f32[len(x), 2]) = l1_loss(forward(x), target)
          fn alone(x) = abs(forward(x))
        }}
        train M {{ loss = {loss}, optimizer = sgd(lr=1) }}""")
    trainer, x = dlc.Trainer("net.dl"), floats(3, 2)
    target = np.zeros_like(x) if takes_target else None
    assert trainer.evaluate(x, target) == pytest.approx(abs(x * [1, 2]).mean())
    assert trainer.step(x, target) == pytest.approx(abs(x * [1, 2]).mean())
    assert_close(trainer.parameters()["w"], [1, 2] - abs(x).sum(0) / 6)


def test_an_onnx_model_as_a_layer():
    x, whole = floats(5, 2, 6, 6), onnxruntime.InferenceSession(cnn())
    model = build('net = onnx("model.onnx")\nexport fn f(x: f32[b, 2, 6, 6]) = net(x) + net(x)')
    assert_close(call(model, x), 2 * whole.run(None, {"x": x})[0])

    write("""
        import nn
        model M {
          body = frozen(onnx("model.onnx", until="r"))
          head = nn.Linear(4, 3)
          fn forward(x: f32[b, 2, 6, 6]) = head(global_avg_pool(body(x)))
        }""")
    first = read_weights()
    for unfreeze, changing in [((), {"head"}), ("body.*", {"head", "body"})]:
        trainer = dlc.Trainer("net.dl", "cross_entropy", unfreeze=unfreeze)
        trainer.step(x, np.arange(5) % 3)
        after = trainer.parameters()
        assert sorted(after) == sorted(first)
        assert "body.mean" in after
        assert "body.w" not in after
        for name, array in after.items():
            assert (array != first[name]).any() == (name[:4] in changing), name

    for old, new, message in [
        ('"r"', '"R"', "has no tensor 'R'; did you mean 'r'"),
        ("6, 6]", "6, 7]", "'x' of 'model.onnx' must be f32[n, 2, 6, 6], but is f32[b, 2, 6, 7]"),
    ]:
        assert message in refusal(
            "info", write(Path("net.dl").read_text().replace(old, new), "bad.dl")
        )


def test_layer_table():
    rows = [
        re.split(r"\s{2,}", row.strip())
        for row in command("info", write(CLASSIFIER), "--dim", "batch=10").splitlines()
    ]
    assert ["body.0", "Linear", "f32[10, 16]", "80", "1,440"] in rows
    assert ["forward", "Classifier", "f32[10, 3]", "163", "2,910"] in rows
    assert re.search(
        r"ResNet18 .* 11,689,512 +3,6", command("info", EXAMPLES / "resnet/resnet18.dl")
    )


def test_adam_in_the_language_is_the_trainers():
    model = build("""
        import nn
        model M {
          line = nn.Linear(2, 2)
          adam = nn.Adam(line)
          fn forward(x: f32[n, 2]) = line(x)
          export fn learn(x: f32[n, 2]) { adam.step(mse(line(x), x), 0.1) }
        }""")
    trainer, x = dlc.Trainer("net.dl", "mse", dlc.Adam(0.1)), floats(5, 2)
    for _ in range(3):
        call(model.function("learn"), x)
        trainer.step(x, x)
    assert_close(call(model, x), call(trainer._model, x))
