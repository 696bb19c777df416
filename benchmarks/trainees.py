"""The networks that training.py trains, in PyTorch. Each is a classifier."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn


class Trainee(NamedTuple):
    build: Callable[[], Any]
    draw_batch: Callable[[], Any]


def mlp() -> Any:
    sizes = [(784, 256), (256, 128)]
    layers = [layer for size in sizes for layer in (nn.Linear(*size), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(128, 10))


def cnn() -> Any:
    layers = []
    for channels in [(1, 32), (32, 64)]:
        layers += [nn.Conv2d(*channels, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    head = [nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*layers, *head)


class Recurrent(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(10000, 128)
        self.lstm = nn.LSTM(128, 128, batch_first=True)
        self.head = nn.Linear(128, 10)

    def forward(self, tokens: Any) -> Any:
        return self.head(self.lstm(self.embedding(tokens))[0][:, -1])


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(128, 4, 512, 0.0, "gelu", batch_first=True)
        self.head = nn.Linear(128, 10)

    def forward(self, x: Any) -> Any:
        return self.head(self.layer(x).mean(1))


def resnet18() -> Any:
    import torchvision

    return torchvision.models.resnet18(num_classes=10)


SMALL = {
    "mlp": Trainee(mlp, lambda: torch.randn(64, 784)),
    "cnn": Trainee(cnn, lambda: torch.randn(32, 1, 28, 28)),
    "lstm": Trainee(Recurrent, lambda: torch.randint(10000, (32, 32))),
    "transformer": Trainee(Transformer, lambda: torch.randn(16, 64, 128)),
}
TRAINEES = SMALL | {"resnet18": Trainee(resnet18, lambda: torch.randn(16, 3, 224, 224))}


def prepare(name: str) -> tuple[Any, Any, Any]:
    """A network, a batch and its labels, the same each time."""
    torch.manual_seed(0)
    network, x = TRAINEES[name].build(), TRAINEES[name].draw_batch()
    return network, x, torch.randint(10, (len(x),))


def export(network: Any, x: Any, path: Path) -> None:
    torch.onnx.export(
        network,
        (x,),
        path,
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": {0: "batch"}},
        training=torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=False,
        dynamo=False,
    )


def make_step(network: Any, optimizer: Any, x: Any, labels: Any) -> Callable[[], float]:
    def step() -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(x), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
