"""The networks that training.py trains, in PyTorch. Each is a classifier."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn


class Trainee(NamedTuple):
    build: Callable[[], Any]
    draw_batch: Callable[[], Any]


def mlp(width: int = 256) -> Any:
    sizes = [(784, width), (width, width // 2)]
    layers = [layer for size in sizes for layer in (nn.Linear(*size), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(width // 2, 10))


def cnn(width: int = 32) -> Any:
    layers = []
    for channels in [(1, width), (width, 2 * width)]:
        layers += [nn.Conv2d(*channels, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    head = [nn.Flatten(), nn.Linear(2 * width * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*layers, *head)


class Recurrent(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.embedding = nn.Embedding(10000, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.head = nn.Linear(width, 10)

    def forward(self, tokens: Any) -> Any:
        return self.head(self.lstm(self.embedding(tokens))[0][:, -1])


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True)
        self.head = nn.Linear(width, 10)

    def forward(self, x: Any) -> Any:
        return self.head(self.layer(x).mean(1))


class DistilBERT(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        from transformers import DistilBertConfig, DistilBertForSequenceClassification

        super().__init__()
        rates = {"dropout": 0.0, "attention_dropout": 0.0, "seq_classif_dropout": 0.0}
        self.body = DistilBertForSequenceClassification(DistilBertConfig(num_labels=10, **rates))

    def forward(self, x: Any) -> Any:
        return self.body(x).logits


def resnet18() -> Any:
    import torchvision

    return torchvision.models.resnet18(num_classes=10)


def list_small(suffix: str, width: float, batch: float) -> dict[str, Trainee]:
    """The width and the batch are factors of the usual ones."""
    wide, rows = int(128 * width), int(32 * batch)
    return {
        f"mlp{suffix}": Trainee(partial(mlp, 2 * wide), lambda: torch.randn(2 * rows, 784)),
        f"cnn{suffix}": Trainee(partial(cnn, wide // 4), lambda: torch.randn(rows, 1, 28, 28)),
        f"lstm{suffix}": Trainee(
            partial(Recurrent, wide), lambda: torch.randint(10000, (rows, 32))
        ),
        f"transformer{suffix}": Trainee(
            partial(Transformer, wide), lambda: torch.randn(rows // 2, 64, wide)
        ),
    }


SMALL = list_small("", 1, 1) | list_small("-small", 0.5, 0.5) | list_small("-large", 2, 1.5)
TRAINEES = SMALL | {
    "resnet18": Trainee(resnet18, lambda: torch.randn(16, 3, 224, 224)),
    "distilbert": Trainee(DistilBERT, lambda: torch.randint(1, 30000, (8, 128))),
}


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
