"""Small models from both of PyTorch's exporters, and from ONNX Runtime's tools on those."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
import torchvision
from onnxruntime import quantization
from onnxruntime.transformers import float16, optimizer
from saving import exporting, normal
from torch import nn
from torch.nn import functional as F

Models = dict[str, Callable[..., Any]]


def assign_by_mask(x: Any) -> Any:
    y = x.clone()
    y[y > 0.5] = 0
    y[:, 1:3] += x[:, :2] * 2
    return y


def double_until_large(x: torch.Tensor) -> torch.Tensor:
    while x.abs().sum() < 1000:
        x = x * 2 + 1
    return x


def sum_prefixes(x: torch.Tensor) -> torch.Tensor:
    sums = []
    for i in range(x.size(1)):
        sums.append(x[:, : i + 1].sum(1))
    return torch.stack(sums, 1)


def pack_and_run(layer: Any, x: Any) -> Any:
    lengths = (x[:, 0, 0] > 0).long() + 2
    packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    return nn.utils.rnn.pad_packed_sequence(layer(packed)[0], batch_first=True)[0]


def to_boxes(x: Any) -> Any:
    corners = x.flatten(0, 1).abs() * 4
    return torch.cat([corners[:, :2], corners[:, :2] + corners[:, 2:4] + 1], 1)


def to_ids(x: Any) -> Any:
    return (x[..., 0].abs() * 3).long().clamp(max=9)


class Wrapper(nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x: Any) -> Any:
        return self.function(*self.layers, x)


def list_sequence_models() -> Models:
    """They take [batch, tokens, 16]."""
    encoder = nn.TransformerEncoderLayer(16, 4, 32, batch_first=True, activation="gelu")
    decoder = nn.TransformerDecoderLayer(16, 2, 32, batch_first=True, norm_first=True)
    bag = nn.EmbeddingBag(10, 4)
    return {
        "mlp": nn.Sequential(
            nn.Linear(16, 32), nn.Mish(), nn.LayerNorm(32), nn.Linear(32, 4), nn.LogSoftmax(-1)
        ),
        "encoder": nn.Sequential(encoder),
        "decoder": Wrapper(lambda layer, x: layer(x, x.flip(1)), decoder),
        "lstm": Wrapper(
            lambda layer, x: layer(x)[0], nn.LSTM(16, 8, 2, batch_first=True, bidirectional=True)
        ),
        "gru": Wrapper(lambda layer, x: layer(x)[1], nn.GRU(16, 8, batch_first=True)),
        "rnn": Wrapper(lambda layer, x: layer(x)[0], nn.RNN(16, 8, nonlinearity="relu")),
        "packed": Wrapper(pack_and_run, nn.GRU(16, 8, batch_first=True)),
        "embedding": Wrapper(lambda layer, x: layer(to_ids(x)), nn.Embedding(10, 6)),
        "bag": Wrapper(lambda layer, x: layer(to_ids(x)), bag),
        "bag_offsets": Wrapper(
            lambda layer, x: layer(to_ids(x).flatten(), torch.arange(x.size(0)) * 2), bag
        ),
        "bilinear": Wrapper(lambda layer, x: layer(x, x), nn.Bilinear(16, 16, 3)),
        "conv1d": Wrapper(
            lambda layer, x: F.glu(layer(x.mT), 1), nn.Conv1d(16, 8, 3, padding=2, dilation=2)
        ),
        "rms": nn.Sequential(nn.RMSNorm(16), nn.SELU(), nn.Softsign(), nn.Hardshrink(0.1)),
        "causal": lambda x: F.scaled_dot_product_attention(*[x[:, None]] * 3, is_causal=True),
        "squeeze": lambda x: x[:, :1].squeeze(1).relu() @ torch.ones(16, 3),
        "squeeze_all": lambda x: x.mean(1, keepdim=True).squeeze().softmax(-1),
        "squeeze_dynamic": lambda x: x.squeeze(0).sum(-1).flatten(),
        "mask": assign_by_mask,
        "select": lambda x: (x[x > 0], torch.nonzero(x < -1)),
        "masked_scatter": lambda x: x.masked_scatter(x > 0, x.flatten() * 2),
        "sort": lambda x: (*x.sort(1, descending=True), *x.topk(3), x.argsort()),
        "unique": lambda x: torch.unique(to_ids(x), return_inverse=True, return_counts=True),
        "repeat_interleave": lambda x: x.repeat_interleave(to_ids(x)[0], 1),
        "repeat": lambda x: x.repeat(1, 2, 3).repeat_interleave(2, 1).roll((1, -3), (1, 2)),
        "unbind": lambda x: torch.stack(x.unbind(2)[::3]),
        "chunk": lambda x: torch.cat(x.chunk(3, 2)[::-1], 2),
        "cumulative": lambda x: (x.cumsum(1), x.logsumexp(1), x.prod(2)),
        "moments": lambda x: (x.std(1), *torch.var_mean(x, (0, 2)), x.norm(3, 2)),
        "distances": lambda x: (torch.cdist(x, x + 1), F.cosine_similarity(x, x.flip(2))),
        "einsum": lambda x: torch.einsum("btd,bsd,bs->bt", x, x, x[..., 0]),
        "triangles": lambda x: (x.tril(1), x.triu(-1), (x @ x.mT).diagonal(1, 1, 2)),
        "scatter": lambda x: x.scatter_add(2, to_ids(x)[..., None], x[..., :1]),
        "scatter_max": lambda x: x.scatter_reduce(2, to_ids(x)[..., None], x[..., :1], "amax"),
        "index": lambda x: x[torch.arange(x.size(0))[:, None], to_ids(x) % x.size(1)],
        "index_put": lambda x: x.index_put((to_ids(x)[0] % x.size(0),), x[:1], accumulate=True),
        "one_hot": lambda x: F.one_hot(to_ids(x), 10) + torch.eye(10)[3],
        "buckets": lambda x: torch.bucketize(x, torch.tensor([-1.0, 0, 1])),
        "integers": lambda x: (to_ids(x) // 3, -to_ids(x) % 4, to_ids(x) & 5, to_ids(x) << 2),
        "functions": lambda x: (torch.atan2(x, x.flip(2)), x.erf().expm1(), x.sinc(), x.frac()),
        "not_finite": lambda x: (x.log().nan_to_num(1, 2, 3), x.log().isfinite(), x.sign()),
        "unfold": lambda x: x.unfold(2, 4, 3).mean(-1),
        "stft": lambda x: torch.stft(
            x.flatten(1), 16, 4, window=torch.hann_window(16), return_complex=False
        ),
        "fft": lambda x: torch.fft.irfft(torch.fft.rfft(x, dim=1) * 2, dim=1),
        "grid": lambda x: torch.stack(
            torch.meshgrid(x[0, :, 0], torch.linspace(0, 1, 5), indexing="ij")
        ),
        "determinant": lambda x: torch.linalg.det(x.unflatten(2, (4, 4))),
        "cross": lambda x: torch.cross(x[..., :3], x[..., 3:6], dim=2),
        "loss": lambda x: F.cross_entropy(x.mT, to_ids(x), ignore_index=2),
        "nms": lambda x: torchvision.ops.nms(to_boxes(x), x[..., 5].flatten(), 0.3),
        "while": torch.jit.script(double_until_large),
        "prefixes": torch.jit.script(sum_prefixes),
    }


def list_image_models() -> Models:
    """They take [batch, 4, height, width]."""

    def resize(mode: str, **options: Any) -> Callable[..., Any]:
        return partial(F.interpolate, mode=mode, **options)

    def warp(x: Any) -> Any:
        grid = F.affine_grid(x[:, :2, 0, :3], x.shape, align_corners=False)
        return F.grid_sample(x, grid, padding_mode="reflection", align_corners=False)

    regions = torch.tensor([[0.0, 1, 1, 6, 7], [0, 0, 2, 9, 5]])
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3), nn.Tanh()
    return {
        "cnn": nn.Sequential(
            nn.Conv2d(4, 8, 3),
            nn.BatchNorm2d(8),
            nn.ReLU6(),
            nn.MaxPool2d(2, ceil_mode=True),
            *head,
        ),
        "depthwise": nn.Sequential(
            nn.Conv2d(4, 8, 5, 2, 2, groups=4),
            nn.Hardswish(),
            nn.Conv2d(8, 8, 1),
            nn.LeakyReLU(),
            *head,
        ),
        "transposed": nn.Sequential(
            nn.ConvTranspose2d(4, 6, 3, 2, 1, 1), nn.GroupNorm(2, 6), nn.SiLU()
        ),
        "volume": Wrapper(lambda layer, x: F.avg_pool3d(layer(x[:, None]), 2), nn.Conv3d(1, 2, 3)),
        "circular": nn.Sequential(
            nn.Conv2d(4, 4, 3, padding=1, padding_mode="circular"), nn.PReLU(4)
        ),
        "norms": nn.Sequential(nn.InstanceNorm2d(4, affine=True), nn.LocalResponseNorm(3)),
        "pads": nn.Sequential(
            nn.ReflectionPad2d((1, 2, 0, 3)), nn.ReplicationPad2d(2), nn.ZeroPad2d(-1)
        ),
        "shuffle": nn.Sequential(nn.PixelShuffle(2), nn.PixelUnshuffle(2)),
        "nearest": resize("nearest", scale_factor=1.7),
        "aligned": resize("bilinear", scale_factor=0.5, align_corners=True),
        "cubic": resize("bicubic", size=(7, 13)),
        "antialiased": resize("bilinear", size=(5, 4), antialias=True),
        "warp": warp,
        "fold": lambda x: F.fold(F.unfold(x, 3, padding=1), x.shape[2:], 3, padding=1),
        "unpool": lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
        "lp_pool": lambda x: F.lp_pool2d(x, 2, 2) + F.avg_pool2d(x, 2, divisor_override=3),
        "template": lambda x: F.conv2d(x, x[:, :, 4:, 5:]),
        "roi_align": lambda x: torchvision.ops.roi_align(x, regions, 3, aligned=True),
        "roi_pool": lambda x: torchvision.ops.roi_pool(x, regions, 2),
        "rotate": lambda x: x.rot90(1, (2, 3)).flip(1).amax((1, 2)),
    }


def apply_tools(source: Path, samples: list[list[Any]]) -> None:
    def optimize(path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(source, options)

    def quantize(form: Any, path: Path) -> None:
        feeds = iter([{"x": x} for (x,) in samples])
        reader = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
        quantization.quantize_static(source, path, reader, quant_format=form, per_channel=True)

    tools: dict[str, Callable[[Path], Any]] = {
        "optimized": optimize,
        "fused": lambda path: optimizer.optimize_model(str(source), opt_level=0).save_model_to_file(
            str(path)
        ),
        "half": lambda path: onnx.save(
            float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), path
        ),
        "dynamic": partial(
            quantization.quantize_dynamic, source, weight_type=quantization.QuantType.QUInt8
        ),
        "qdq": partial(quantize, quantization.QuantFormat.QDQ),
        "qoperator": partial(quantize, quantization.QuantFormat.QOperator),
    }
    for name, tool in tools.items():
        with exporting(f"tools-{name}-{source.stem.rpartition('-')[2]}", samples) as path:
            tool(path)


def export(models: Models, shapes: list[tuple[int, ...]], dynamic_axes: list[int]) -> None:
    samples = [[normal(*shape)] for shape in shapes]
    ways: dict[str, dict[str, Any]] = {
        "dynamo": {
            "dynamo": True,
            "dynamic_shapes": [dict.fromkeys(dynamic_axes, torch.export.Dim.AUTO)],
            "external_data": False,
            "verbose": False,
        },
        "script": {
            "dynamo": False,
            "dynamic_axes": {"x": {axis: f"size{axis}" for axis in dynamic_axes}},
        },
    }
    for name, model in models.items():
        module = (model if isinstance(model, nn.Module) else Wrapper(model)).eval()
        for way, options in ways.items():
            with exporting(f"{way}-{name}", samples) as path:
                torch.onnx.export(
                    module, (torch.from_numpy(samples[0][0]),), path, input_names=["x"], **options
                )
        if name in ("mlp", "encoder", "lstm", "embedding", "cnn", "depthwise", "transposed"):
            apply_tools(path, samples)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    export(list_sequence_models(), [(3, 7, 16), (1, 5, 16)], [0, 1])
    export(list_image_models(), [(2, 4, 10, 12), (1, 4, 9, 15)], [0, 2, 3])
