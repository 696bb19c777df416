"""The timed models in plain PyTorch."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from cases import TOKENS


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


class Product(nn.Module):  # type: ignore[misc]
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a @ b


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "resnet50": make_resnet,
    "bert": Bert,
    "product": Product,
}
