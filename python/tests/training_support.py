"""Small models to train, and their data."""

import numpy as np
import onnx
from onnx_support import build


def weights(*shape, dtype=np.float32):
    values = np.random.default_rng(shape).standard_normal(shape) / np.sqrt(shape[-1])
    return values.astype(dtype)


def save(inputs, nodes, outputs=("y",), path="model.onnx", **initializers):
    onnx.save(build(inputs, nodes, outputs, **initializers), path)
    return path


def mlp(features=4, classes=3, dropout=None, path="model.onnx", dtype=np.float32):
    kind = "float" if dtype == np.float32 else "double"
    middle = "d = Identity(h)" if dropout is None else "d = Dropout(h, ratio)"
    return save(
        f"{kind}[n, {features}] x",
        f"a = Gemm<transB = 1>(x, w1, b1) h = Tanh(a) {middle} y = Gemm<transB = 1>(d, w2, b2)",
        path=path,
        w1=weights(16, features, dtype=dtype),
        b1=weights(16, dtype=dtype),
        w2=weights(classes, 16, dtype=dtype),
        b2=weights(classes, dtype=dtype),
        ratio=np.float32(dropout or 0),
    )


def cnn(dtype=np.float32):
    kind = "float" if dtype == np.float32 else "double"
    shapes = {"k": (4, 2, 3, 3), "scale": (4,), "shift": (4,), "up": (4, 2, 2, 2), "w": (72, 3)}
    return save(
        f"{kind}[n, 2, 6, 6] x",
        """c = Conv<pads = [1, 1, 1, 1]>(x, k)
           b = BatchNormalization(c, scale, shift, mean, variance)
           r = Relu(b)
           p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
           u = ConvTranspose<strides = [2, 2]>(p, up)
           f = Flatten(u)
           y = MatMul(f, w)""",
        mean=np.zeros(4, dtype),
        variance=np.ones(4, dtype),
        **{name: weights(*shape, dtype=dtype) for name, shape in shapes.items()},
    )


def recurrent(operator="LSTM", dtype=np.float32, rows=11):
    gates = {"LSTM": 4, "GRU": 3, "RNN": 1}[operator]
    shapes = {"table": (rows, 4), "W": (2, gates * 5, 4), "R": (2, gates * 5, 5), "w": (10, 3)}
    shapes["B"] = (2, gates * 10)
    return save(
        "int64[n, t] x",
        f"""e = Gather(table, x)
            s = Transpose<perm = [1, 0, 2]>(e)
            all, last = {operator}<hidden_size = 5, direction = "bidirectional">(s, W, R, B)
            m = ReduceMean<keepdims = 0>(all, first)
            a = Add(m, last)
            h = Transpose<perm = [1, 0, 2]>(a)
            f = Flatten(h)
            y = MatMul(f, w)""",
        first=np.array([0]),
        **{name: weights(*shape, dtype=dtype) for name, shape in shapes.items()},
    )


def transformer(dtype=np.float32):
    kind = "float" if dtype == np.float32 else "double"
    shapes = {"wq": (8, 24), "scale": (8,), "wo": (8, 3)}
    return save(
        f"{kind}[n, t, 8] x",
        """z = LayerNormalization(x, scale)
           all = MatMul(z, wq)
           heads = Reshape(all, split)
           moved = Transpose<perm = [0, 2, 1, 3]>(heads)
           q, k, v = Split<axis = 3, num_outputs = 3>(moved)
           kt = Transpose<perm = [0, 1, 3, 2]>(k)
           scores = MatMul(q, kt)
           p = Softmax(scores)
           o = MatMul(p, v)
           back = Transpose<perm = [0, 2, 1, 3]>(o)
           joined = Reshape(back, join)
           sum = Add(joined, x)
           g = Softplus(sum)
           y = MatMul(g, wo)""",
        split=np.array([0, 0, 2, 12]),
        join=np.array([0, 0, 8]),
        **{name: weights(*shape, dtype=dtype) for name, shape in shapes.items()},
    )


def networks(dtype=np.float32):
    """For each kind, what writes it, a batch and its labels."""
    rng = np.random.default_rng(0)
    labels, ids = rng.integers(3, size=5), rng.integers(11, size=(5, 4))

    def floats(*shape):
        return rng.standard_normal(shape).astype(dtype)

    return {
        "mlp": (lambda: mlp(dtype=dtype), floats(5, 4), labels),
        "cnn": (lambda: cnn(dtype), floats(5, 2, 6, 6), labels),
        "lstm": (lambda: recurrent("LSTM", dtype), ids, labels),
        "gru": (lambda: recurrent("GRU", dtype), ids, labels),
        "transformer": (lambda: transformer(dtype), floats(5, 4, 8), ids % 3),
    }


def blobs(count=150):
    """Three classes that are easy to tell apart."""
    labels = np.arange(count) % 3
    noise = np.random.default_rng(0).standard_normal((count, 4))
    return (3 * np.eye(4)[labels] + noise).astype(np.float32).round(3), labels


def assert_same(actual, expected, tolerance=0):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, tolerance, tolerance, err_msg=name)
