"""Models that between them use each kind of kernel, at sizes that the node tests never reach."""

from collections.abc import Iterator
from typing import NamedTuple

import onnx

PRODUCT = "(float[m, k] a, float[k, n] b) => (y) { y = MatMul(a, b) }"
ALIGNED = "(float[m, 2048] a, float[2048, 264] b) => (y) { p = MatMul(a, b) y = Tanh(p) }"
TRANSPOSED = "(float[72, 2000] a, float[264, 72] b) => (y) { y = Gemm<transA=1, transB=1>(a, b) }"
CONVOLUTION = """(float[n, 3, 37, 37] x, float[32, 3, 5, 5] v, float[72, 32, 3, 3] w) => (y) {
    a = Conv<strides=[2, 2]>(x, v)  b = Relu(a)  y = Conv<pads=[1, 1, 1, 1]>(b, w) }"""
ATTENTION = """(float[3, m, 64] q, float[3, n, 64] k, float[3, n, 64] v, float[m, n] mask) => (y) {
    t = Transpose<perm=[0, 2, 1]>(k)  s = MatMul(q, t)  eight = Constant<value_float=8.0>()
    d = Div(s, eight)  b = Add(d, mask)  p = Softmax(b)  y = MatMul(p, v) }"""
CAUSAL = """(float[3, m, 64] q, float[3, n, 64] k, float[3, n, 64] v) => (y) {
    t = Transpose<perm=[0, 2, 1]>(k)  s = MatMul(q, t)  sizes = Shape<start=1>(s)
    hidden = ConstantOfShape<value=float[1] {-inf}>(sizes)  one = Constant<value_int=1>()
    mask = Trilu(hidden, one)  b = Add(s, mask)  p = Softmax(b)  y = MatMul(p, v) }"""
# The scales are powers of two, so that both sides round alike.
BYTES = """(float[m, 264] a, float[264, 136] b, float[n, 32, 9, 9] x, float[40, 32, 3, 3] w)
    => (y, z) { scale = Constant<value_float=0.03125>()  middle = Constant<value=uint8 {128}>()
    zero = Constant<value=int8 {0}>()  c = QuantizeLinear(a, scale, middle)
    d = QuantizeLinear(b, scale, zero)  y = MatMulInteger(c, d, middle)
    e = QuantizeLinear(x, scale, middle)  f = QuantizeLinear(w, scale, middle)
    z = ConvInteger<pads=[1, 1, 1, 1]>(e, f, middle, middle) }"""
SCANS = """(float[m, n] x) => (a, b, c) {
    zero = Constant<value_int=0>()  one = Constant<value_int=1>()  a = CumSum(x, zero)
    b = CumSum<reverse=1>(x, one)  signs = Sign(x)  kept = Relu(signs)  c = NonZero(kept) }"""
SCATTERS = """(float[500] x, float[n] places, float[n] u) => (a, b, c) {
    spread = Constant<value_float=200.0>()  p = Mul(places, spread)  i = Cast<to=7>(p)
    a = ScatterElements(x, i, u)  b = ScatterElements<reduction="add">(x, i, u)
    counts = Cast<to=7>(x)  c = ScatterElements<reduction="add">(counts, i, i) }"""
ROWS = """(float[m, n] x, float[n] gain) => (a, b, c, d, e) {
    a = Softmax(x)  b = LayerNormalization(x, gain)  c = ReduceMax(x)
    d = ReduceMean<axes=[0]>(x)  e = Transpose(x) }"""
SORTS = """(float[2, n] x) => (a, b) {
    few = Constant<value_ints=[5]>()  a, i = TopK(x, few)
    many = Constant<value_ints=[100]>()  b, j = TopK(x, many) }"""
FUNCTIONS = """(float[n] x) => (a, b, c, d, e, f) {
    a = Exp(x)  b = Erf(x)  c = Tanh(x)  d = Sin(x)  e = Softplus(x)  f = Sigmoid(x) }"""
RECURRENT = """(float[t, 2, 16] x, float[1, 64, 16] w, float[1, 64, 16] r) => (y) {
    y = LSTM<hidden_size=16>(x, w, r) }"""

# The relative L2 error allowed.
TOLERANCES = {"fp32": 1e-5, "tf32": 3e-3, "fp16": 3e-3, "bf16": 3e-2}


class Kernel(NamedTuple):
    name: str
    model: onnx.ModelProto
    precision: str
    sizes: list[dict[str, int]]


def list_kernels() -> Iterator[Kernel]:
    products: dict[str, tuple[str, list[dict[str, int]]]] = {
        "product": (PRODUCT, [{"m": 131, "k": 67, "n": 45}, {"m": 3, "k": 5000, "n": 9}]),
        "aligned": (ALIGNED, [{"m": 1}, {"m": 900}]),
        "large": (ALIGNED.replace("2048", "160").replace("264", "1544"), [{"m": 1400}]),
        "transposed": (TRANSPOSED, [{}]),
        "convolution": (CONVOLUTION, [{"n": 1}, {"n": 9}]),
        "attention": (ATTENTION, [{"m": 1, "n": 77}, {"m": 1200, "n": 130}, {"m": 2, "n": 3001}]),
        "causal": (CAUSAL, [{"m": 300, "n": 300}]),
    }
    others: dict[str, tuple[str, list[dict[str, int]]]] = {
        "rows": (ROWS, [{"m": 33, "n": 70}, {"m": 3, "n": 50001}, {"m": 3000, "n": 20}]),
        "sorts": (SORTS, [{"n": 100}, {"n": 3000}]),
        "functions": (FUNCTIONS, [{"n": 100_001}]),
        "recurrent": (RECURRENT, [{"t": 5}]),
        "bytes": (BYTES, [{"m": 1, "n": 1}, {"m": 700, "n": 9}]),
        "scans": (SCANS, [{"m": 2, "n": 20_001}, {"m": 3000, "n": 5}]),
        "scatters": (SCATTERS, [{"n": 9}, {"n": 3000}]),
    }
    for name, (text, sizes) in (products | others).items():
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}')
        for precision in TOLERANCES if name in products else ["fp32"]:
            yield Kernel(f"{name}-{precision}", model, precision, sizes)
