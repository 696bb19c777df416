"""Small networks on a GPU against the evaluator, and what ptxas makes of them."""

import re

import numpy as np
import onnx
import pytest
from onnx_support import build, ints
from support import EXECUTABLE, command, needs_tool, run, write_model


def draw(*shape):
    """Scaled so that a product with it keeps the size of its input."""
    values = np.random.default_rng(shape).standard_normal(shape) / np.sqrt(
        np.prod(shape) / shape[0]
    )
    return values.astype(np.float32)


NETWORKS = {
    "cnn": (
        "float[2, 3, 18, 18] input",
        """a = Conv<pads=[1, 1, 1, 1]>(x, w1, b1)  b = Relu(a)
        c = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(b)
        d = Conv<pads=[1, 1, 1, 1]>(c, w2)  e = Add(c, d)
        f = Conv<group=16, strides=[2, 2]>(e, w3)  g = GlobalAveragePool(f)
        h = Flatten(g)  y = Gemm<transB=1>(h, w4)""",
        {
            "w1": (16, 3, 3, 3),
            "b1": (16,),
            "w2": (16, 16, 3, 3),
            "w3": (16, 1, 3, 3),
            "w4": (40, 16),
        },
    ),
    "transformer": (
        "float[2, 70, 64] input",
        """n = LayerNormalization(x, gain)  p = MatMul(n, w1)  h = Reshape(p, heads)
        t = Transpose<perm=[0, 2, 1, 3]>(h)  q, k, v = Split<axis=1, num_outputs=3>(t)
        keys = Transpose<perm=[0, 1, 3, 2]>(k)  s = MatMul(q, keys)  weights = Softmax(s)
        o = MatMul(weights, v)  u = Transpose<perm=[0, 2, 1, 3]>(o)  j = Reshape(u, joined)
        r = Add(x, j)  m = MatMul(r, w2)  g = Gelu(m)  y = MatMul(g, w3)""",
        {"gain": (64,), "w1": (64, 192), "w2": (64, 136), "w3": (136, 64)},
    ),
    "lstm": (
        "float[6, 3, 24] input",
        'y = LSTM<hidden_size=32, direction="bidirectional">(x, w, r, b)',
        {"w": (2, 128, 24), "r": (2, 128, 32), "b": (2, 256)},
    ),
}
# As a share of the largest result: about four units in the last place of a factor.
TOLERANCES = {"fp32": 2e-5, "tf32": 4e-3, "fp16": 4e-3, "bf16": 3e-2}
TYPES = {"fp16": onnx.TensorProto.FLOAT16, "bf16": onnx.TensorProto.BFLOAT16}


def save(network, element=onnx.TensorProto.FLOAT):
    inputs, nodes, shapes = NETWORKS[network]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
    weights = {name: draw(*shape).astype(dtype) for name, shape in shapes.items()}
    nodes = f"x = Cast<to={element}>(input) {nodes} output = Cast<to=1>(y)"
    sizes = {"heads": ints(0, 0, 6, 32), "joined": ints(0, 0, 64)}
    onnx.save(build(inputs, nodes, ["output"], opset=22, **weights, **sizes), "model.onnx")


def check(*options):
    tools = EXECUTABLE.parent
    run(tools / "dlc-translate", "--import-onnx", "model.onnx", "-o", "model.mlir")
    assert run(tools / "dlc-check", "model.mlir", "--gpu=sm_80", *options) == "1 right, 0 wrong\n"


def emit_ptx(*options):
    return command("model.onnx", "--target=cuda", "--emit=ptx", *options)


def find_factors(ptx):
    return set(re.findall(r"mma\.sync\S*\.f32\.(\w+)\.\1\.f32", ptx))


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("network", NETWORKS)
def test_precision(network, precision):
    save(network)
    check(f"--precision={precision}", f"--tolerance={TOLERANCES[precision]}")


@pytest.mark.parametrize("precision", TYPES)
@pytest.mark.parametrize("network", NETWORKS)
def test_a_model_in_halves_uses_tensor_cores(network, precision):
    save(network, TYPES[precision])
    check(f"--tolerance={TOLERANCES[precision]}")
    assert find_factors(emit_ptx()) == {precision.replace("fp", "f")}


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90a"])
def test_inputs_in_halves_are_read_in_place(gpu):
    graph = "(float16[256, 256] a, float16[256, 256] b) => (y) { y = MatMul(a, b) }"
    write_model("model.onnx", graph)
    assert re.findall(r"\.entry ([a-z]+)", emit_ptx(f"--gpu={gpu}")) == ["matmul"]


def test_the_main_loop_stays_rolled():
    """Unrolled, it takes ptxas thirty times as long."""
    save("transformer", TYPES["fp16"])
    assert '.pragma "nounroll"' in emit_ptx("--gpu=sm_90a")


def test_no_precision_is_dropped_unasked():
    save("transformer")
    assert not re.search(r"f16|tf32", emit_ptx())
    save("transformer", TYPES["fp16"])
    assert not find_factors(emit_ptx("--precision=fp32"))


@pytest.mark.parametrize("precision", TYPES)
def test_attention_is_one_kernel(precision):
    save("transformer", TYPES[precision])
    kernels = re.findall(r"\.entry ([a-z]+)", emit_ptx())
    assert "attention" in kernels
    assert "softmax" not in kernels


@needs_tool("ptxas")
@pytest.mark.parametrize(
    ("gpu", "precision"), [("sm_80", "fp32"), ("sm_90", "fp16"), ("sm_90a", "bf16")]
)
@pytest.mark.parametrize("network", NETWORKS)
def test_ptx_assembles_without_spills(network, gpu, precision):
    save(network)
    emit_ptx(f"--gpu={gpu}", f"--precision={precision}", "-o", "model.ptx")
    strict = "--warn-on-spills", "--warn-on-local-memory-usage", "--warning-as-error"
    assert run("ptxas", f"-arch={gpu}", *strict, "model.ptx") == ""
