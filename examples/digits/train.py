"""Trains the digit classifier, and writes digits.onnx and a sample beside this file.

Needs PyTorch, onnx and scikit-learn. The images are scikit-learn's copy of "Optical
Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI Machine Learning
Repository, 1998).
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
HELD_OUT = 297
INK = 16


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / INK
    labels = torch.tensor(digits.target)

    network = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(32 * 4 * 4, 10),
    )
    optimizer = torch.optim.AdamW(network.parameters(), lr=2e-3)
    for _ in range(20):
        for batch in torch.randperm(len(images) - HELD_OUT).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()

    classifier = nn.Sequential(network, nn.Softmax(dim=1)).eval()
    right = classifier(images[-HELD_OUT:]).argmax(dim=1) == labels[-HELD_OUT:]
    print(f"{right.sum()} of {HELD_OUT} held-out images are right; the sample is {labels[-1]}")
    torch.onnx.export(
        classifier,
        (images[:2],),
        FOLDER / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    np.savetxt(FOLDER / "sample.pgm", digits.images[-1], "%2d", header=f"P2 8 8 {INK}", comments="")


if __name__ == "__main__":
    main()
