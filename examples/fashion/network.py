"""Writes fashion.onnx, an untrained convolutional network for images of 28 by 28."""

import numpy as np
import onnx

NETWORK = """<ir_version: 8, opset_import: ["": 17]>
fashion (float[batch, 1, 28, 28] image) => (float[batch, 10] scores) <float ratio = {0.3}> {
    c1 = Conv<pads = [1, 1, 1, 1]>(image, w1, b1)
    r1 = Relu(c1)
    p1 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r1)
    c2 = Conv<pads = [1, 1, 1, 1]>(p1, w2, b2)
    r2 = Relu(c2)
    p2 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r2)
    flat = Flatten(p2)
    hidden = Gemm<transB = 1>(flat, w3, b3)
    r3 = Relu(hidden)
    kept = Dropout(r3, ratio)
    scores = Gemm<transB = 1>(kept, w4, b4)
}"""

model, random = onnx.parser.parse_model(NETWORK), np.random.default_rng(0)
for layer, shape in enumerate([(32, 1, 3, 3), (64, 32, 3, 3), (128, 3136), (10, 128)], 1):
    weights = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
    for name, value in [(f"w{layer}", weights), (f"b{layer}", np.zeros(shape[0]))]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(value.astype("f4"), name))
onnx.save(model, "fashion.onnx")
