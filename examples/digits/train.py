"""Makes digits.onnx with `dlc train`, and writes a sample beside it.

The images are scikit-learn's copy of "Optical Recognition of Handwritten Digits"
(E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, 1998).
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from sklearn.datasets import load_digits

FOLDER = Path(__file__).resolve().parent
HELD_OUT = 297
INK = 16

NETWORK = """<ir_version: 8, opset_import: ["": 17]>
digits (float[batch, 1, 8, 8] image) => (float[batch, 10] probabilities) <float ratio = {0.3}> {
    c1 = Conv<pads = [1, 1, 1, 1]>(image, w1, b1)
    r1 = Relu(c1)
    c2 = Conv<pads = [1, 1, 1, 1]>(r1, w2, b2)
    r2 = Relu(c2)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r2)
    flat = Flatten(pooled)
    kept = Dropout(flat, ratio)
    scores = Gemm<transB = 1>(kept, w3, b3)
    probabilities = Softmax(scores)
}"""


def build_network() -> onnx.ModelProto:
    model, random = onnx.parser.parse_model(NETWORK), np.random.default_rng(0)
    for layer, shape in enumerate([(16, 1, 3, 3), (32, 16, 3, 3), (10, 512)], 1):
        weights = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        for name, value in [(f"w{layer}", weights), (f"b{layer}", np.zeros(shape[0]))]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value.astype("f4"), name))
    return model


def main() -> None:
    digits = load_digits()
    x, y = digits.images / INK, digits.target
    with tempfile.TemporaryDirectory() as folder:
        model, data = Path(folder, "untrained.onnx"), Path(folder, "digits.npz")
        onnx.save(build_network(), model)
        n = len(x) - HELD_OUT
        np.savez(data, x_train=x[:n], y_train=y[:n], x_test=x[n:], y_test=y[n:])
        options = ["--optimizer=adamw", "--lr=3e-3", "--epochs=30", "--schedule=cosine"]
        files = [f"--data={data}", f"--test={data}", f"-o={FOLDER / 'digits.onnx'}"]
        subprocess.check_call(["dlc", "train", str(model), *files, *options])
    np.savetxt(FOLDER / "sample.pgm", digits.images[-1], "%2d", header=f"P2 8 8 {INK}", comments="")


if __name__ == "__main__":
    main()
