"""ResNet-50 and BERT-base in plain PyTorch, with weights that follow from a seed.

As a program, it exports one of them: networks.py NAME FILE.onnx
"""

import sys
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

TOKENS = 128


def convolve(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.narrow = convolve(inputs, width, 1)
        self.mix = convolve(width, width, 3, stride)
        self.widen = convolve(width, 4 * width, 1)
        self.skip = nn.Identity() if inputs == 4 * width else convolve(inputs, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.widen(self.mix(self.narrow(x).relu()).relu()) + self.skip(x)).relu()


def make_resnet() -> nn.Module:
    layers, channels = [convolve(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for stage, count in enumerate((3, 4, 6, 3)):
        for block in range(count):
            layers.append(Bottleneck(channels, 64 << stage, 2 if stage and not block else 1))
            channels = 256 << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


class EncoderLayer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.join = (nn.Linear(768, 768) for _ in range(4))
        self.feed = nn.Sequential(nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768))
        self.first_norm, self.second_norm = nn.LayerNorm(768), nn.LayerNorm(768)

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        projections = self.query, self.key, self.value
        heads = (layer(x).reshape(-1, TOKENS, 12, 64).transpose(1, 2) for layer in projections)
        mixed = functional.scaled_dot_product_attention(*heads, attn_mask=mask)
        x = self.first_norm(x + self.join(mixed.transpose(1, 2).reshape(-1, TOKENS, 768)))
        return self.second_norm(x + self.feed(x))


class Bert(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words, self.segments = nn.Embedding(30522, 768), nn.Embedding(2, 768)
        self.positions = nn.Parameter(torch.empty(512, 768))
        self.norm = nn.LayerNorm(768)
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(12))

    def forward(
        self, words: torch.Tensor, segments: torch.Tensor, kept: torch.Tensor
    ) -> torch.Tensor:
        x = self.norm(self.words(words) + self.segments(segments) + self.positions[:TOKENS])
        mask = (1 - kept[:, None, None, :].to(x.dtype)) * -1e4
        for layer in self.layers:
            x = layer(x, mask)
        return x


def make_images(batch: int) -> list[NDArray[Any]]:
    return [np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)]


def make_sentences(batch: int) -> list[NDArray[Any]]:
    random, shape = np.random.default_rng(0), (batch, TOKENS)
    kept = np.arange(TOKENS) < random.integers(TOKENS // 2, TOKENS, (batch, 1))
    return [random.integers(0, 30522, shape), random.integers(0, 2, shape), kept.astype(np.int64)]


NETWORKS: dict[str, tuple[Callable[[], nn.Module], Callable[[int], list[NDArray[Any]]]]] = {
    "resnet50": (make_resnet, make_images),
    "bert": (Bert, make_sentences),
}


def draw_weights(network: nn.Module) -> dict[str, NDArray[Any]]:
    """Sets and gives them. Their scales keep the activations near 1."""
    weights = {}
    for name, tensor in network.state_dict().items():
        if not tensor.is_floating_point():
            continue
        values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(tensor.shape)
        if tensor.dim() > 1:
            values /= np.sqrt(tensor[0].numel())
        else:
            values = values / 10 + name.endswith(("weight", "running_var"))
        weights[name] = values.astype(np.float32)
        tensor.copy_(torch.from_numpy(weights[name]))
    return weights


def export(name: str, path: str) -> None:
    make, make_inputs = NETWORKS[name]
    network, inputs = make().eval(), make_inputs(2)
    draw_weights(network)
    names = [f"x{i}" for i in range(len(inputs))]
    # Folding would give the weights other names and values.
    torch.onnx.export(
        network,
        tuple(map(torch.from_numpy, inputs)),
        path,
        input_names=names,
        dynamic_axes={name: {0: "batch"} for name in names},
        do_constant_folding=False,
        dynamo=False,
    )


if __name__ == "__main__":
    export(*sys.argv[1:])
