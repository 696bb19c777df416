"""Races what dlc's own language gives against the same model from ONNX, SciPy and `@`.

Run it with the Python that has PyTorch, as `make bench-language` does.
"""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download

import dlc
from engines import race
from race import print_row

EXAMPLES = Path(__file__).parent.parent / "examples"
TOLERANCE = 1e-4

Contest = tuple[Callable[[], Any], Callable[[], Any], Any]
"""Ours, the rival, and the right answer."""


def compile_text(folder: Path, text: str) -> dlc.Model:
    (folder / "net.dl").write_text(text)
    return dlc.compile(folder / "net.dl", threads=2)


def bind(model: dlc.Model, *arrays: Any) -> Callable[[], Any]:
    feeds = {info.name: array for info, array in zip(model.inputs, arrays, strict=True)}
    return lambda: next(iter(model.run(feeds).values()))


def against_onnx(folder: Path, ours: dlc.Model, network: Any, x: Any, axes: list[str]) -> Contest:
    path, dynamic = folder / "net.onnx", [dict(enumerate(axes))]
    torch.onnx.export(network, (torch.cat([x, x]),), path, dynamic_shapes=dynamic, verbose=False)
    with torch.no_grad():
        expected = network(x).numpy()
    return bind(ours, x.numpy()), bind(dlc.compile(path, threads=2), x.numpy()), expected


def resnet18(folder: Path) -> Contest:
    import timm

    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    ours = dlc.compile(EXAMPLES / "resnet/resnet18.dl", weights=weights, threads=2)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    return against_onnx(folder, ours, network, torch.randn(1, 3, 224, 224), ["batch"])


def gpt(folder: Path) -> Contest:
    import transformers

    class Logits(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")

        def forward(self, ids: Any) -> Any:
            return self.model(ids, use_cache=False).logits

    weights = hf_hub_download("distilbert/distilgpt2", "model.safetensors")
    ours = compile_text(
        folder,
        f"""import "{EXAMPLES}/gpt/gpt.dl" as gpt
            net = load(gpt.GPT(), "{weights}", ignore="*.attn.bias")""",
    )
    ids = torch.randint(30000, (1, 128))
    return against_onnx(folder, ours, Logits().eval(), ids, ["batch", "length"])


def distances(folder: Path) -> Contest:
    from scipy.spatial.distance import cdist

    a, b = torch.randn(2, 2048, 128).numpy()
    ours = dlc.compile(EXAMPLES / "distances/distances.dl", threads=2)
    rival = partial(cdist, a.astype(np.float64), b.astype(np.float64), "sqeuclidean")
    return bind(ours, a, b), rival, rival()


def matmul(folder: Path) -> Contest:
    a, b = torch.randn(2, 1024, 1024).numpy()
    start = "export fn f(a: f32[n, d], b: f32[d, m]) -> (out: f32[n, m])"
    ours = compile_text(folder, start + "{ out[i, j] = sum[k](a[i, k] * b[k, j]) }")
    return bind(ours, a, b), bind(compile_text(folder, start + "= a @ b"), a, b), a @ b


RIVALS = {resnet18: "ONNX", gpt: "ONNX", distances: "SciPy", matmul: "@"}


def main() -> int:
    names = [contest.__name__ for contest in RIVALS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)

    print("Median milliseconds on 2 threads.\n")
    print_row("model", "language", "rival", "", "speed", "error")
    errors = []
    for prepare, rival in RIVALS.items():
        if prepare.__name__ not in options.models:
            continue
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, expected = prepare(Path(folder))
        errors.append(np.abs(ours() - expected).max() / np.abs(expected).max())
        first, second = race({"ours": ours, "theirs": theirs}, options.rounds).values()
        times = [f"{seconds * 1e3:#.4g}" for seconds in (first, second)]
        print_row(prepare.__name__, *times, rival, f"{second / first:.2f}x", f"{errors[-1]:.1e}")
    return 0 if np.max(errors) <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
