"""Cases for the operators of ONNX's own domain."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import numpy_helper

from recipe import Case, Size, codes, fixed, flags, floats, given, integers, weight, weights

Cases = Iterator[Case]
Sizes = dict[str, Size]

UNARY = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity
    IsInf IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus
    Softsign Tan Tanh ThresholdedRelu Dropout"""
BINARY = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
SCALE, ZERO = fixed(0.02, "float32"), fixed(128, "uint8")


def list_elementwise(s: Sizes) -> Cases:
    n, k = s["rows"], s["columns"]
    x, positive, whole = floats(n, k), floats(n, k, low=1, high=9), integers(n, k, dtype="int32")
    yield from (Case(name, [x]) for name in UNARY.split())
    yield Case("Swish", [x], opset=24)
    yield from (Case(name, [positive]) for name in ("Acosh", "Log", "Sqrt"))
    yield from (Case(name, [floats(n, k, low=-1, high=1)]) for name in ("Acos", "Asin", "Atanh"))
    for name in "Cos", "Exp", "Log", "Sigmoid", "Sin", "Tanh":
        yield Case(name, [floats(n, k, low=0.1, dtype="float64")], label="f64")
    yield from (Case(name, [x, x]) for name in BINARY.split())
    yield Case("Add", [x, floats(k)], label="row")
    yield Case("Add", [x, floats(Size(n, "lines"), Size(k, "cells"))], label="other names")
    yield Case("Mul", [x, floats(n, 1)], label="column")
    yield Case("Add", [floats(n, k, dtype="float16")] * 2, label="f16")
    yield Case("PRelu", [x, weights(k)])
    yield Case("Pow", [positive, x])
    yield Case("Pow", [positive, fixed(0.75, "float32")], label="constant")
    yield Case("Mod", [positive, floats(n, k, low=0.1)], {"fmod": 1}, "f32")
    for dtype in "int32", "int64":
        operands = [integers(n, k, high=10**6, dtype=dtype), integers(n, k, low=1, dtype=dtype)]
        yield from (Case(name, operands, label=dtype) for name in ("Div", "Mod"))
    yield from (Case(name, [flags(n, k)] * 2) for name in ("And", "Or", "Xor"))
    yield from (Case(f"Bitwise{name}", [whole] * 2) for name in ("And", "Or", "Xor"))
    yield Case("Not", [flags(n, k)])
    yield Case("BitwiseNot", [whole])
    yield Case("BitShift", [integers(n, k, high=8, dtype="uint32")] * 2, {"direction": "LEFT"})
    yield Case("BitCast", [x], {"to": 6}, opset=26)
    for label, to in {"int8": 3, "int64": 7, "bool": 9, "f16": 10, "f64": 11}.items():
        yield Case("Cast", [x], {"to": to}, f"to {label}")
    yield Case("Cast", [codes(n, k)], {"to": 1}, "from uint8")
    yield Case("CastLike", [whole, fixed(0, "float32")])
    yield Case("Clip", [x, fixed(-1, "float32"), fixed(1, "float32")])
    yield Case("Where", [flags(n, k), x, x])
    yield Case("QuantizeLinear", [x, SCALE, ZERO])
    yield Case("DequantizeLinear", [codes(n, k), SCALE, ZERO])
    yield Case("DynamicQuantizeLinear", [x], outputs=3)


def list_reductions(s: Sizes) -> Cases:
    n, k, c = s["rows"], s["columns"], s["channels"]
    x, near_one = floats(n, k), floats(n, k, low=0.99, high=1.01)
    image = floats(s["batch"], c, s["height"], s["width"])
    for axis in 0, 1:
        label = f"axis {axis}"
        for name in REDUCTIONS.split():
            yield Case(f"Reduce{name}", [near_one, fixed([axis])], label=label)
        for name in "ArgMax", "ArgMin", "Hardmax", "LogSoftmax", "LpNormalization", "Softmax":
            yield Case(name, [x], {"axis": axis}, label)
        yield Case("CumSum", [near_one, fixed(axis)], label=label)
        yield Case("CumProd", [near_one, fixed(axis)], label=label, opset=26)
        yield Case("TopK", [x, fixed([3])], {"axis": axis}, label, outputs=2)
    yield Case("ReduceSum", [near_one], label="all")
    yield Case("ReduceMax", [floats(s["samples"], 3), fixed([1])], label="of 3")
    yield Case("Softmax", [floats(s["samples"], 2)], label="of 2")
    for count in 5, 100:
        yield Case("TopK", [floats(1, s["samples"]), fixed([count])], {}, f"{count}", outputs=2)
    yield Case("LayerNormalization", [x, weights(k), weights(k)])
    yield Case("RMSNormalization", [x, weights(k)], opset=23)
    yield Case("SimplifiedLayerNormalization", [x, weights(k)], opset=16)
    variance = weight(floats(c, low=1))
    yield Case("BatchNormalization", [image, weights(c), weights(c), weights(c), variance])
    yield Case("InstanceNormalization", [image, weights(c), weights(c)])
    grouped = floats(s["batch"], 4 * c, s["height"], s["width"])
    yield Case("GroupNormalization", [grouped, weights(4 * c), weights(4 * c)], {"num_groups": 4})
    yield Case("MeanVarianceNormalization", [image])
    yield Case("LRN", [image], {"size": 5})
    yield from (Case(f"Global{name}Pool", [image]) for name in ("Average", "Lp", "Max"))
    for name in "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss":
        yield Case(name, [x, integers(n, high=k)])


def list_movements(s: Sizes) -> Cases:
    n, k, b, c, h, w = (
        s[name] for name in ["rows", "columns", "batch", "channels", "height", "width"]
    )
    x, image = floats(n, k), floats(b, c, h, w)
    three = Size(3, "colours")
    yield Case("Transpose", [x], label="matrix")
    yield Case("Transpose", [image], {"perm": [0, 2, 3, 1]}, "to NHWC")
    yield Case("Transpose", [floats(b, h, w, c)], {"perm": [0, 3, 1, 2]}, "to NCHW")
    yield Case("Transpose", [image], {"perm": [0, 2, 1, 3]}, "heads")
    for dtype in "float32", "uint8":
        planes, pixels = (three, n, k), (n, k, three)
        yield Case("Transpose", [codes(*planes, dtype=dtype)], {"perm": [1, 2, 0]}, f"CHW {dtype}")
        yield Case("Transpose", [codes(*pixels, dtype=dtype)], {"perm": [2, 0, 1]}, f"HWC {dtype}")
    yield from (Case("Concat", [x, x], {"axis": axis}, f"axis {axis}") for axis in (0, 1))
    yield Case("Concat", [floats(s["samples"], 1)] * 3, {"axis": 1}, "columns")
    yield Case("Split", [x], {"axis": 1, "num_outputs": 2}, outputs=2)
    for label, wrap in {"constant": fixed, "input": given}.items():
        for step in 1, 2, -1:
            bounds = [[1], [10**6]] if step > 0 else [[-2], [0]]
            inputs = [x, *map(fixed, bounds), fixed([1]), wrap([step])]
            yield Case("Slice", inputs, label=f"{label} step {step}")
        for mode in "constant", "edge", "reflect", "wrap":
            yield Case("Pad", [image, wrap([0, 0, 2, 3] * 2)], {"mode": mode}, f"{mode} by {label}")
    yield Case("CenterCropPad", [floats(h, w, c), fixed([h + 3, w - 3])], {"axes": [0, 1]})
    yield Case("Reshape", [x, fixed([-1])])
    yield Case("Flatten", [image])
    yield Case("Squeeze", [floats(n, 1, k), fixed([1])])
    yield Case("Unsqueeze", [x, fixed([1])])
    yield Case("Expand", [floats(n, 1), fixed([1, k])])
    yield Case("Tile", [floats(n, w), fixed([2, 3])])
    yield Case("Trilu", [x])
    yield Case("DepthToSpace", [floats(b, 4 * c, h, w)], {"blocksize": 2})
    yield Case("DepthToSpace", [floats(b, 9 * c, h, w)], {"blocksize": 3, "mode": "CRD"}, "CRD")
    yield Case("SpaceToDepth", [floats(b, c, 2 * h, 2 * w)], {"blocksize": 2})
    lengths = integers(c, low=1, high=h)
    yield Case("ReverseSequence", [floats(h, c, w), lengths])
    yield Case("Gather", [x, integers(n, high=n)], label="rows")
    yield Case("Gather", [x, integers(k, high=k)], {"axis": 1}, "columns")
    yield Case("GatherElements", [x, integers(n, k, high=k)], {"axis": 1})
    yield Case("GatherND", [x, integers(s["samples"], 2, high=min(n, k))])
    shuffled = floats(n, k).map(lambda keys: keys.argsort(1))
    yield Case("ScatterElements", [x, shuffled, x], {"axis": 1})
    yield Case("ScatterElements", [x, integers(n, k, high=n), x], {"reduction": "add"}, "add")
    yield Case("Scatter", [x, shuffled, x], {"axis": 1}, opset=10)
    yield Case("ScatterND", [x, floats(n, 1).map(lambda keys: keys.argsort(0)), x])
    yield Case("TensorScatter", [image, floats(b, c, 1, w), integers(b, high=h)], opset=24)
    yield Case("OneHot", [integers(n, high=k), fixed(k), fixed([0, 1], "float32")])
    yield Case("Compress", [x, flags(n)], {"axis": 0}, "rows")
    yield Case("Compress", [floats(s["samples"]), flags(s["samples"])])
    yield Case("NonZero", [flags(n, k, share=0.1)])
    yield Case("Unique", [integers(s["samples"], high=1000)], outputs=4)


def list_sources(s: Sizes) -> Cases:
    n, k = s["rows"], s["columns"]
    x = floats(n, k)
    yield from (Case(name, [x]) for name in ("EyeLike", "Shape", "Size"))
    yield Case("Constant", [], {"value": numpy_helper.from_array(np.ones((n, k), np.float32))})
    yield Case("ConstantOfShape", [given([n, k])])
    yield Case("Range", [given(0), given(s["samples"]), given(1)])
    for name in "RandomNormal", "RandomUniform":
        yield Case(name, [], {"shape": [n, k]}, is_random=True)
        yield Case(f"{name}Like", [x], is_random=True)
    yield Case("Bernoulli", [floats(n, k, low=0, high=1)], is_random=True)
    yield Case("Multinomial", [x], {"sample_size": 4}, is_random=True)


def list_windows(s: Sizes) -> Cases:
    b, c, h, w = (s[name] for name in ("batch", "channels", "height", "width"))
    image, same = floats(b, c, h, w), {"pads": [1] * 4}
    yield Case("Conv", [image, weights(48, c, 3, 3), weights(48)], same)
    yield Case("Conv", [image, weights(48, c, 1, 1)], label="pointwise")
    yield Case("Conv", [image, weights(c, 1, 3, 3)], {"group": int(c), **same}, "depthwise")
    yield Case("Conv", [floats(b, 1, s["samples"]), weights(32, 1, 9)], {"strides": [4]}, "1-D")
    yield Case("Conv", [floats(b, 4, c, h, w), weights(8, 4, 3, 3, 3)], label="3-D")
    pixels = floats(s["rows"], c, Size(1, "height"), Size(1, "width"))
    yield Case("Conv", [pixels, weights(48, c, 1, 1)], label="1x1 images")
    yield Case("Conv", [pixels, weights(48, c, 3, 3)], same, "3x3 on 1x1 images")
    yield Case("ConvTranspose", [image, weights(c, 24, 4, 4)], {"strides": [2, 2], **same})
    yield Case("DeformConv", [image, weights(24, c, 3, 3), floats(b, 18, h, w)], same, opset=22)
    filters = weight(integers(48, c, 3, 3, low=-64, high=64, dtype="int8"))
    yield Case("ConvInteger", [codes(b, c, h, w), weight(codes(48, c, 3, 3)), ZERO], same)
    inputs = [codes(b, c, h, w), SCALE, ZERO, filters, SCALE, fixed(0, "int8")]
    yield Case("QLinearConv", [*inputs, fixed(0.5, "float32"), ZERO], same)
    for name in "AveragePool", "LpPool", "MaxPool":
        yield Case(name, [image], {"kernel_shape": [3, 3], "strides": [2, 2], **same})
        yield Case(name, [image], {"kernel_shape": [13, 13], "pads": [6] * 4}, "13x13")
    halves: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield Case("MaxPool", [image], halves, "2x2")
    yield Case("MaxPool", [image], halves, "indices", outputs=2)
    places = image.map(lambda x: np.arange(x.size).reshape(x.shape) * 4)
    yield Case("MaxUnpool", [image, places], halves)
    patches = [floats(b, 9 * c, h * w), fixed([h, w]), fixed([3, 3])]
    yield Case("Col2Im", patches, same)
    yield Case("Col2Im", [patches[0], given([h, w]), given([3, 3])], same, "by inputs")


def list_samplers(s: Sizes) -> Cases:
    b, c, h, w = (s[name] for name in ("batch", "channels", "height", "width"))
    image, twice = floats(b, c, h, w), fixed([1, 1, 2, 2], "float32")
    regions = floats(s["tokens"], 5, low=0, high=min(h, w) / 2)
    regions = regions.map(lambda r: np.c_[0 * r[:, 0], r[:, 1:3], r[:, 1:3] + r[:, 3:]])
    yield Case("MaxRoiPool", [image, regions], {"pooled_shape": [7, 7]})
    for mode in "nearest", "linear", "cubic":
        yield Case("Resize", [image, None, twice], {"mode": mode}, f"{mode} x2")
    for dtype in "float32", "uint8":
        photo = [codes(1, 3, s["rows"], s["columns"], dtype=dtype), None, None]
        sizes = fixed([1, 3, 2 * h + 1, 2 * w + 1])
        for mode in "nearest", "linear":
            yield Case("Resize", [*photo, sizes], {"mode": mode}, f"{mode} {dtype}")
        yield Case("Resize", [*photo, sizes], {"mode": "linear", "antialias": 1}, f"smooth {dtype}")
    yield Case("Upsample", [image, twice], opset=9)
    yield Case("GridSample", [image, floats(b, h, w, 2, low=-1, high=1)])
    yield Case("AffineGrid", [floats(b, 2, 3), given([b, c, 4 * h, 4 * w])])

    def to_boxes(corners: Any) -> Any:
        corners[..., 2:] = corners[..., :2] + 1 + corners[..., 2:] / 5
        return corners

    regions = floats(s["tokens"], 4, low=0, high=min(h, w) * 0.7).map(to_boxes)
    yield Case(
        "RoiAlign",
        [image, regions, integers(s["tokens"], high=b)],
        {"output_height": 7, "output_width": 7, "sampling_ratio": 2},
    )
    count = Size(s["samples"] // 4, "boxes")
    boxes = floats(1, count, 4, low=0, high=600).map(to_boxes)
    scores = floats(1, c, count, low=0, high=1).map(lambda x: x**60)
    limits = [fixed([100]), fixed([0.5], "float32"), fixed([0.25], "float32")]
    yield Case("NonMaxSuppression", [boxes, scores, *limits])


def list_signals(s: Sizes) -> Cases:
    length, b = s["samples"], s["batch"]
    round_length = Size(length // 100 * 100, "samples")
    power = Size(1 << (length.bit_length() - 1), "samples")
    for label, size in {"any": length, "round": round_length, "power of 2": power}.items():
        yield Case("DFT", [floats(b, size, 2)], label=label)
        yield Case("DFT", [floats(b, size, 1)], {"onesided": 1}, f"{label}, real")
    yield Case("DFT", [floats(s["rows"], 256, 2)], {"inverse": 1}, "rows")
    for frame in 128, 100:
        yield Case("STFT", [floats(b, length, 1), fixed(40), weights(frame)], label=f"{frame}")
    for name in "Blackman", "Hamming", "Hann":
        yield Case(f"{name}Window", [given(length)])
    edges = [given(20, "float32"), given(7000, "float32")]
    yield Case("MelWeightMatrix", [given(s["height"]), given(s["rows"]), given(16000), *edges])


def list_products(s: Sizes) -> Cases:
    n, k, b, t, heads = (s[name] for name in ("rows", "columns", "batch", "tokens", "heads"))
    x, states = floats(n, k), floats(b, heads, t, 64)
    yield Case("MatMul", [x, weights(k, 200)])
    yield Case("MatMul", [states, floats(b, heads, 64, t)], label="batched")
    yield Case("MatMul", [x, floats(k)], label="vector")
    yield Case("Gemm", [x, weights(200, k), weights(200)], {"transB": 1})
    yield Case("Einsum", [states, states], {"equation": "bhid,bhjd->bhij"})
    signed = weight(integers(k, 200, low=-64, high=64, dtype="int8"))
    yield Case("MatMulInteger", [codes(n, k), signed, ZERO])
    inputs = [codes(n, k), SCALE, ZERO, signed, SCALE, fixed(0, "int8")]
    yield Case("QLinearMatMul", [*inputs, fixed(1, "float32"), ZERO])
    yield Case("Det", [floats(n, 3, 3)], label="3x3")
    yield Case("Det", [floats(b, 24, 24, low=-0.5, high=0.5)])
    yield Case("Attention", [states] * 3, {"is_causal": 1}, opset=23)
    angles = floats(b, t, 32)
    yield Case("RotaryEmbedding", [states, angles, angles], opset=23)
    hidden = 16 * heads
    for name, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items():
        matrices = [weights(1, gates * hidden, size) for size in (40, hidden)]
        yield Case(name, [floats(t, b, 40), *matrices], {"hidden_size": hidden})
    yield Case("ai.onnx.preview.FlexAttention", [states] * 3, opset=26)
    packed = floats(b, t, 256, low=-0.2, high=0.2)
    attributes = {"q_num_heads": 4, "kv_num_heads": 4, "update_rule": "linear"}
    yield Case("LinearAttention", [packed] * 3, attributes, outputs=2, opset=27)
    yield Case("CausalConvWithState", [floats(b, k, t), weights(k, 1, 4)], outputs=2, opset=27)


def list_control(s: Sizes) -> Cases:
    n, k = s["rows"], s["columns"]
    inputs = [floats(n, k), fixed(0), given(True, "bool"), given(8)]
    pair = "s = SequenceConstruct(x0, x0) "
    join = " y0 = ConcatFromSequence<axis=0>(t)"
    texts = {
        "If": """y0 = If(x2) <then_branch = a () => (float[?,?] p) { p = Neg(x0) },
            else_branch = b () => (float[?,?] q) { q = Abs(x0) }>""",
        "Loop": """y0 = Loop(x3, x2, x0) <body = a (int64 i, bool c, float[?,?] v) =>
            (bool d, float[?,?] u) { d = Identity(c) u = Add(v, x0) }>""",
        "Scan": """first = Gather(x0, x1) last, y0 = Scan(first, x0) <num_scan_inputs = 1,
            body = a (float[?] v, float[?] r) => (float[?] u, float[?] o)
            { u = Max(v, r) o = Identity(u) }>""",
        "Optional": "o = Optional(x0) y0 = OptionalGetElement(o)",
        "OptionalGetElement": "y0 = OptionalGetElement(x0)",
        "OptionalHasElement": "o = Optional(x0) y0 = OptionalHasElement(o)",
        "SequenceConstruct": "t = SequenceConstruct(x0)" + join,
        "ConcatFromSequence": pair + "y0 = ConcatFromSequence<axis=1, new_axis=1>(s)",
        "SequenceAt": pair + "y0 = SequenceAt(s, x1)",
        "SequenceEmpty": "s = SequenceEmpty() t = SequenceInsert(s, x0)" + join,
        "SequenceErase": pair + "t = SequenceErase(s)" + join,
        "SequenceInsert": pair + "t = SequenceInsert(s, x0, x1)" + join,
        "SequenceLength": pair + "y0 = SequenceLength(s)",
        "SequenceMap": pair
        + "t = SequenceMap(s) <body = a (float[?,?] v) => (float[?,?] u) { u = Neg(v) }>"
        + join,
        "SplitToSequence": "t = SplitToSequence(x0)" + join,
    }
    yield from (Case(name, inputs, text=text) for name, text in texts.items())


def list_recent(s: Sizes) -> Cases:
    """Those of opsets 28 and 29."""
    n, k = s["rows"], int(s["columns"])
    x = floats(n, k)
    yield Case("Expm1", [x], opset=29)
    yield Case("Log1p", [floats(n, k, low=0)], opset=29)
    yield from (Case(name, [x, x], opset=29) for name in ("GeGLU", "SwiGLU"))
    yield Case("LogCumSumExp", [x], {"axis": 0}, opset=29)
    yield Case("GroupedMatMul", [x, weights(8, k, 64), integers(n, 2, high=8)], opset=29)
    yield Case("Pack", [integers(n, k, high=16, dtype="uint8")], {"bits": 4}, opset=29)
    yield Case("Unpack", [codes(n, k), fixed(2 * k)], {"bits": 4}, opset=29)
    blocks = {"format": "gguf:q4_0", "shape": [int(n), 32 * k]}
    yield Case("DequantizePacked", [integers(18 * n * k, high=60, dtype="uint8")], blocks, opset=29)


GROUPS = [
    list_recent,
    list_elementwise,
    list_reductions,
    list_movements,
    list_sources,
    list_windows,
    list_samplers,
    list_signals,
    list_products,
    list_control,
]
