"""YOLOv3 (Redmon and Farhadi, 2018), from an image to the boxes that survive suppression."""

import torch
from torch import nn
from torchvision.ops import nms

CLASSES = 80
# Widths and heights in pixels, for the strides 32, 16 and 8.
ANCHORS = [
    [(116, 90), (156, 198), (373, 326)],
    [(30, 61), (62, 45), (59, 119)],
    [(10, 13), (16, 30), (33, 23)],
]


def unit(channels: int, features: int, window: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, features, window, stride, window // 2, bias=False),
        nn.BatchNorm2d(features),
        nn.LeakyReLU(0.1),
    )


class Residual(nn.Sequential):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__(unit(width, width // 2, 1), unit(width // 2, width, 3))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def stage(width: int, blocks: int) -> nn.Module:
    return nn.Sequential(unit(width // 2, width, 3, 2), *(Residual(width) for _ in range(blocks)))


def neck(channels: int, width: int) -> nn.Module:
    layers = [unit(channels, width, 1)]
    for _ in range(2):
        layers += [unit(width, 2 * width, 3), unit(2 * width, width, 1)]
    return nn.Sequential(*layers)


class Darknet(nn.Module):  # type: ignore[misc]
    """Gives a grid of raw predictions for each stride, the largest stride first."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(unit(3, 32, 3), stage(64, 1), stage(128, 2))
        self.stages = nn.ModuleList([stage(256, 8), stage(512, 8), stage(1024, 4)])
        self.necks = nn.ModuleList([neck(1024, 512), neck(768, 256), neck(384, 128)])
        self.lifts = nn.ModuleList(
            nn.Sequential(unit(width, width // 2, 1), nn.Upsample(scale_factor=2))
            for width in (512, 256)
        )
        self.heads = nn.ModuleList(
            nn.Sequential(unit(width, 2 * width, 3), nn.Conv2d(2 * width, 3 * (5 + CLASSES), 1))
            for width in (512, 256, 128)
        )

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        x = self.stem(x)
        features = [x := layers(x) for layers in self.stages]
        grids = []
        for level, feature in enumerate(reversed(features)):
            if level > 0:
                feature = torch.cat([self.lifts[level - 1](x), feature], 1)
            x = self.necks[level](feature)
            grids.append(self.heads[level](x))
        return grids


def decode(grid: torch.Tensor, level: int) -> torch.Tensor:
    """A row for each prediction: two corners, and a score for each class."""
    height, width = grid.shape[2:]
    raw = grid.reshape(3, 5 + CLASSES, height, width).permute(0, 2, 3, 1)
    cells = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), 2)
    centres = (raw[..., :2].sigmoid() + cells) * (32 >> level)
    # Untrained sizes would be astronomical.
    radii = raw[..., 2:4].tanh().exp() * torch.tensor(ANCHORS[level]).reshape(3, 1, 1, 2) / 2
    scores = (raw[..., 4:5] / 4).sigmoid() * (raw[..., 5:] / 4).sigmoid()
    return torch.cat([centres - radii, centres + radii, scores], 3).reshape(-1, 4 + CLASSES)


class YOLOv3(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.network = Darknet()

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rows = torch.cat([decode(grid, level) for level, grid in enumerate(self.network(image))])
        scores, classes = rows[:, 4:].max(1)
        likely = scores > 0.55
        boxes, scores, classes = rows[:, :4][likely], scores[likely], classes[likely]
        kept = nms(boxes, scores, 0.45)
        return boxes[kept], scores[kept], classes[kept]
