"""A .dl model that is written as ONNX gives the same results in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from language_support import assert_close, floats, write
from support import EXAMPLES, command, refusal

import dlc

PROGRAMS = {
    "functions": "= gelu(x) + expm1(x / 1e4) * 1e4 + log1p(abs(x)) - erf(x) % 0.3, x > 0, round(x)",
    "views": "= transpose(x)[::-2, 1:], pad(x, [1, 2], [0, 3], 5), concat([x, -x], 1), x[:, 1::3]",
    "reductions": "= softmax(x), normalize(x), cumsum(x, 0), argmax(x, 1), var(x), any(x > 1, 1)",
    "sorting": "= sort(x), take_along(x, argsort(-x)), cumprod(x, 1)",
    "bits": "= (argsort(x) << 2) ^ (-argsort(x) >> 1), nonzero(x > 0), x[x > 0]",
    "signals": "= rfft(x), resize(reshape(x, [1, 1, n, 8]), [5, 3])",
    "windows": """{
        image = reshape(x, [1, 2, n, 4])
        filtered = conv(image, reshape(x[:2], [4, 1, 2, 2]), groups=2)
        return max_pool(image, 2), avg_pool(image, 3, 1, 1), filtered
    }""",
    "loops": """{
        total = x[0]
        for t in range(n) {
            total = total * 0.5 + x[t]
            rows[t] = total
        }
        while sum(abs(total)) < 100 { total = total * 2 }
        if sum(x) > 0 { total = -total }
        return total, rows
    }""",
    "gradients": """{
        table = tanh(x)
        return grad(sum(square(table[argmax(x, 0)] @ transpose(x))), x)
    }""",
}


def compare(source, feeds, *options, **same):
    command(source, "-o", "m.onnx", *options)
    onnx.checker.check_model("m.onnx", full_check=True)
    model, peer = dlc.compile(source, **same), onnxruntime.InferenceSession("m.onnx")
    again = dlc.compile("m.onnx")
    for inputs in feeds:
        expected = model.run(inputs)
        for outputs in peer.run(list(expected), inputs), again.run(inputs).values():
            for pair in zip(outputs, expected.values(), strict=True):
                assert_close(*pair)


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name):
    source = write(f"export fn f(x: f32[n, 8]) {PROGRAMS[name]}")
    compare(source, [{"x": floats(n, 8)} for n in (2, 7)])


def test_layers():
    source = write("""
        import nn
        model M {
          table = nn.Embedding(9, 8)
          lstm = nn.LSTM(8, 8)
          attention = nn.MultiheadAttention(8, 2)
          fn forward(tokens: i64[b, t]) = attention(lstm(table(tokens))[0], causal=true)
        }""")
    compare(
        source, [{"tokens": np.arange(12).reshape(b, -1) % 9} for b in (1, 4)], "--seed=1", seed=1
    )


def test_resnet(resnet_weights):
    source, feeds = EXAMPLES / "resnet/resnet18.dl", [{"image": floats(1, 3, 224, 224)}]
    compare(source, feeds, "--weights", resnet_weights, weights=resnet_weights)


def test_a_trained_model():
    source = write(
        "import nn\nmodel M {\nline = nn.Linear(8, 3)\nfn forward(x: f32[n, 8]) = line(x)\n}"
    )
    trainer, x = dlc.Trainer(source, "cross_entropy", dlc.SGD(0.5)), floats(6, 8)
    trainer.step(x, np.arange(6) % 3)
    trainer.export("m.onnx")
    assert_close(
        onnxruntime.InferenceSession("m.onnx").run(None, {"x": x})[0], *trainer.predict(x).values()
    )
    assert "--weights" in refusal(source, "-o", "random.onnx")


def test_what_onnx_cannot_express():
    source = write("export fn f(x: f32[n]) = x + normal([n])")
    assert "ONNX cannot express random numbers" in refusal(source, "-o", "m.onnx")
