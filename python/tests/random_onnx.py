"""Makes up ONNX graphs on dynamic sizes.

A step only proposes nodes. ONNX Runtime runs them at once, and they stay if it takes them and
their results are small. So no step has to know a rule of shapes.
"""

import random

import numpy as np
import onnx
import onnxruntime
from onnx_support import build

SIZES = [{"m": 3, "n": 5}, {"m": 1, "n": 2}, {"m": 7, "n": 19}]

UNARY = [
    "Relu",
    "Sigmoid",
    "Tanh",
    "Erf",
    "Softplus",
    "Softsign",
    "Elu",
    "Selu",
    "Celu",
    "HardSigmoid",
    "HardSwish",
    "Mish",
    "LeakyRelu",
    "Neg",
    "Abs",
    "Sin",
    "Cos",
    "Atan",
    "Asinh",
    "Identity",
]


class Graph:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.pick = self.random.choice
        shape = [self.pick(["m", "n", 1, 2, 4, 6, 16, 24]) for _ in range(self.pick([2, 3, 4, 4]))]
        self.inputs = f"float[{', '.join(map(str, shape))}] v0"
        shapes = [[sizes.get(size, size) for size in shape] for sizes in SIZES]
        # For each value, what it is in each sample.
        self.values = {"v0": [self.floats(*each) for each in shapes]}
        self.nodes, self.constants = [], {}
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(self.random.randint(10, 30)):
            names = list(self.values)
            self.x = self.pick([*names[-1:] * 2 * len(names), *names])
            self.shapes = [array.shape for array in self.values[self.x]]
            self.rank, self.drafted = len(self.shapes[0]), {}
            if text := self.pick(steps)():
                self.propose(text)

    def get_samples(self):
        return [{"v0": array} for array in self.values["v0"]]

    def get_model(self):
        names = list(self.values)
        outputs = {names[-1], *(name for name in names if self.random.random() < 0.2)}
        return build(self.inputs, "\n".join(self.nodes), sorted(outputs), **self.constants)

    def propose(self, text):
        """In the text, `$x` is the operand, `$y` the result, and `#` ends any other name."""
        name = f"v{len(self.values)}"
        text = text.replace("$x", self.x).replace("$y", name).replace("#", name)
        used = {key: arrays for key, arrays in self.values.items() if key in text}
        inputs = ", ".join(f"float[{','.join('?' * used[key][0].ndim)}] {key}" for key in used)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        model = build(inputs, text, [name], **self.drafted).SerializeToString()
        try:
            # ONNX Runtime aborts on some wrong ranks.
            onnx.shape_inference.infer_shapes(model, strict_mode=True)
            session = onnxruntime.InferenceSession(model, options)
            feeds = [{key: used[key][i] for key in used} for i in range(len(SIZES))]
            results = [session.run(None, each)[0] for each in feeds]
        except Exception:
            return
        if all(0 < y.size < 1e5 and 0 < y.ndim < 6 and abs(y).max() < 8 for y in results):
            self.values[name] = results
            self.nodes.append(text)
            self.constants |= self.drafted

    def floats(self, *shape):
        return self.numbers.uniform(-1, 1, shape).astype(np.float32)

    def constant(self, value):
        name = f"c{len(self.constants) + len(self.drafted)}"
        self.drafted[name] = value
        return name

    def weights(self, *shape, terms=1):
        return self.constant(self.floats(*shape) / np.float32(terms**0.5))

    def integers(self, choices, count):
        return [self.pick(choices) for _ in range(count)]

    def axis(self):
        return self.random.randrange(-self.rank, self.rank)

    def axes(self):
        chosen = self.random.sample(range(self.rank), self.random.randint(1, min(self.rank, 2)))
        return [axis - self.pick([0, self.rank]) for axis in chosen]

    def size(self, axis):
        """In the first sample. If it is dynamic, the other samples refuse what relies on it."""
        return self.shapes[0][axis % self.rank]

    def partner(self):
        if self.random.random() < 0.5:
            return self.pick(list(self.values))
        shape = [self.pick([1, size]) for size in self.shapes[0]]
        return self.weights(*shape[self.random.randint(0, self.rank) :])

    def windows(self, kernel):
        spatial = len(kernel)
        text = f"kernel_shape = {kernel}, strides = {self.integers([1, 1, 2], spatial)}"
        return f"{text}, pads = {[self.random.randrange(size) for size in kernel * 2]}"

    def kernel(self):
        """ONNX Runtime would also take some windows that do not fit, though ONNX does not."""
        least = np.min(self.shapes, 0)[2:].tolist() or [1]
        return [min(self.pick([1, 2, 3, 3]), size) for size in least]

    def step_unary(self):
        return f"$y = {self.pick(UNARY)}($x)"

    def step_binary(self):
        operator = self.pick(["Add", "Sub", "Mul", "Max", "Min", "Mean", "Sum"])
        return f"$y = {operator}({', '.join(self.random.sample(['$x', self.partner()], 2))})"

    def step_where(self):
        # Only the input is the same to the bit on both sides.
        return f"c# = Less(v0, {self.weights()}) $y = Where(c#, $x, {self.partner()})"

    def step_transpose(self):
        return f"$y = Transpose<perm = {self.random.sample(range(self.rank), self.rank)}>($x)"

    def step_reshape(self):
        shape = [0] * self.random.randrange(self.rank) + self.pick([[-1], [2, -1], [-1, 2]])
        return f"$y = Reshape($x, {self.constant(shape)})"

    def step_reshape_like(self):
        return "t# = Transpose($x) s# = Shape($x) $y = Reshape(t#, s#)"

    def step_rank(self):
        return self.pick(
            [
                f"$y = Flatten<axis = {self.axis()}>($x)",
                f"$y = Unsqueeze($x, {self.constant([self.axis()])})",
                f"$y = Squeeze($x, {self.constant([self.axis()])})",
            ]
        )

    def step_slice(self):
        axes, bounds = self.axes(), [-99, -3, -1, 0, 1, 2, 99]
        parts = [self.integers(each, len(axes)) for each in (bounds, bounds, [1, 1, 2, -1])]
        return f"$y = Slice($x, {', '.join(map(self.constant, [*parts[:2], axes, parts[2]]))})"

    def step_split(self):
        return f"a#, b# = Split<axis = {self.axis()}, num_outputs = 2>($x) $y = Sub(a#, b#)"

    def step_concat(self):
        return f"$y = Concat<axis = {self.axis()}>($x, {self.pick(list(self.values))})"

    def step_pad(self):
        mode = self.pick(["constant", "constant", "edge", "reflect"])
        amounts = self.constant(self.integers([0, 0, 0, 1, 2], 2 * self.rank))
        return f'$y = Pad<mode = "{mode}">($x, {amounts})'

    def step_repeat(self):
        counts = self.constant(self.integers([1, 1, 2, 3], self.rank))
        return f"$y = {self.pick(['Tile', 'Expand'])}($x, {counts})"

    def step_gather(self):
        indices = self.numbers.integers(-2, 2, self.pick([(), (3,), (2, 2)]))
        return f"$y = Gather<axis = {self.axis()}>($x, {self.constant(indices)})"

    def step_reduce(self):
        kind = self.pick(["Sum", "Mean", "Max", "Min", "L1", "L2", "LogSumExp", "SumSquare"])
        return (
            f"$y = Reduce{kind}<keepdims = {self.pick([0, 1])}>($x, {self.constant(self.axes())})"
        )

    def step_scan(self):
        flags = f"reverse = {self.pick([0, 1])}, exclusive = {self.pick([0, 1])}"
        return f"$y = CumSum<{flags}>($x, {self.constant(self.axis())})"

    def step_softmax(self):
        return f"$y = {self.pick(['Softmax', 'LogSoftmax'])}<axis = {self.axis()}>($x)"

    def step_top(self):
        return f"$y, i# = TopK<axis = {self.axis()}>($x, {self.constant([self.pick([1, 2])])})"

    def step_triangle(self):
        return (
            f"$y = Trilu<upper = {self.pick([0, 1])}>($x, {self.constant(self.pick([-1, 0, 2]))})"
        )

    def step_norm(self):
        scale, shift = self.weights(self.size(1)), self.weights(self.size(1))
        variance = self.constant(self.floats(self.size(1)) + 2)
        return self.pick(
            [
                f"$y = LayerNormalization<epsilon = 0.1>($x, {self.weights(self.size(-1))})",
                f"$y = InstanceNormalization<epsilon = 0.1>($x, {scale}, {shift})",
                f"$y = BatchNormalization($x, {scale}, {shift}, {shift}, {variance})",
            ]
        )

    def step_matmul(self):
        depth = self.size(-1)
        return f"$y = MatMul($x, {self.weights(depth, self.pick([1, 5, 16, 40]), terms=depth)})"

    def step_attention(self):
        order = [*range(self.rank - 2), self.rank - 1, max(self.rank - 2, 0)]
        return f"""k# = Transpose<perm = {order}>($x) s# = MatMul($x, k#)
            t# = Mul(s#, {self.constant(np.float32(0.05))}) w# = Softmax(t#) $y = MatMul(w#, $x)"""

    def step_conv(self):
        kernel, channels = self.kernel(), self.size(1)
        group = self.pick([1, 1, 2, channels])
        features, terms = group * self.pick([1, 3, 16]), channels * np.prod(kernel)
        operator, shape = self.pick(
            [("Conv", (features, channels // group))] * 3
            + [("ConvTranspose", (channels, features // group))]
        )
        text = f"{self.windows(kernel)}, dilations = {self.integers([1, 1, 2], len(kernel))}"
        operands = f"$x, {self.weights(*shape, *kernel, terms=terms)}, {self.weights(features)}"
        return f"$y = {operator}<{text}, group = {group}>({operands})"

    def step_pool(self):
        text = self.windows(self.kernel())
        return self.pick(
            [
                f"$y = MaxPool<{text}>($x)",
                f"$y = AveragePool<{text}, count_include_pad = {self.pick([0, 1])}>($x)",
                f"$y = Global{self.pick(['Average', 'Max'])}Pool($x)",
            ]
        )

    def step_resize(self):
        scales = np.float32([1] * (self.rank - 2) + self.integers([0.5, 1, 2, 4], 2))
        mode = self.pick(["nearest", "linear"])
        return f'$y = Resize<mode = "{mode}">($x, "", {self.constant(scales)})'

    def step_recurrent(self):
        if len({shape[-1] for shape in self.shapes}) > 1:
            return None
        operator, gates = self.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        direction, count = self.pick([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
        weights = [self.weights(count, gates * 4, size, terms=size) for size in (self.size(-1), 4)]
        text = f'hidden_size = 4, direction = "{direction}"'
        return f"$y = {operator}<{text}>($x, {', '.join(weights)})"

    def step_branch(self):
        bound = self.constant(np.float32(-0.97))
        return f"""low# = ReduceMin<keepdims = 0>(v0) c# = Less(low#, {bound})
            $y = If(c#) <then_branch = t () => (float[] a#) {{ a# = Tanh($x) }},
                else_branch = e () => (float[] b#) {{ b# = Add($x, {self.weights()}) }}>"""

    def step_loop(self):
        return f"""$y = Loop({self.constant(self.pick([0, 1, 3]))}, "", $x) <body =
            b (int64 i#, bool c#, float[] a#) => (bool d#, float[] b#) {{
                d# = Identity(c#) s# = Add(a#, $x) b# = Tanh(s#) }}>"""
