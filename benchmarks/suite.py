"""The models that dlc is checked and timed on. Each is fetched once, into build/models.

DLC_MODELS names another folder for them. Exporting needs PyTorch, which is installed
into build/torch unless DLC_TORCH_PYTHON names an interpreter that has it.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
CACHE = Path(os.environ.get("DLC_MODELS", BUILD / "models"))

Arrays = dict[str, NDArray[Any]]


def images(model: "Model", batch: int, tokens: int) -> Arrays:
    shape = (batch, 3, model.side, model.side)
    return {"pixel_values": np.random.default_rng(0).standard_normal(shape, np.float32)}


def features(model: "Model", batch: int, tokens: int) -> Arrays:
    return {"x": np.random.default_rng(0).standard_normal((batch, 30), np.float32)}


def sentences(model: "Model", batch: int, tokens: int) -> Arrays:
    """The first sentence has the full length, and the others end in padding."""
    random = np.random.default_rng(0)
    lengths = np.linspace(tokens, 1, batch, endpoint=False).astype(np.int64)
    mask = (np.arange(tokens) < lengths[:, None]).astype(np.int64)
    return {
        "input_ids": random.integers(1000, 30000, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, mask.shape) * mask,
    }


def sequences(model: "Model", batch: int, tokens: int) -> Arrays:
    """Half as many steps as a text has tokens."""
    shape = (max(tokens // 2, 1), batch, 256)
    return {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}


def next_token(model: "Model", batch: int, tokens: int) -> Arrays:
    """One new token for GPT-2, after `tokens` cached ones."""
    random = np.random.default_rng(0)
    return {
        "input_ids": random.integers(1000, 30000, (batch, 1)),
        "attention_mask": np.ones((batch, tokens + 1), np.int64),
        "position_ids": np.full((batch, 1), tokens),
        **{
            f"past.{layer}.{part}": random.standard_normal((batch, 12, tokens, 64), np.float32)
            for layer in range(12)
            for part in ("key", "value")
        },
    }


@dataclass(frozen=True)
class Model:
    name: str
    source: str
    """`onnx:REPOSITORY` for a file published on the model hub, or what export.py takes."""
    make_inputs: Callable[["Model", int, int], Arrays] = images
    side: int = 224

    def inputs(self, batch: int = 1, tokens: int = 128) -> Arrays:
        return self.make_inputs(self, batch, tokens)

    def fetch(self) -> Path:
        path = CACHE / f"{self.name}.onnx"
        if path.exists():
            return path
        print(f"Fetching {self.name} from {self.source}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        if self.source.startswith("onnx:"):
            from huggingface_hub import hf_hub_download

            repository = self.source.removeprefix("onnx:")
            shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), partial)
        else:
            exporter: list[str | Path] = [torch_python(), "-Wignore", HERE / "export.py"]
            subprocess.check_call([*exporter, self.source, partial, f"--side={self.side}"])
        return partial.replace(path)


# torchvision's models have seeded random weights, as have the LSTM and the perceptron.
SUITE = {
    model.name: model
    for model in [
        Model("resnet18", "timm:resnet18.a1_in1k"),
        Model("resnet50", "hub-classifier:microsoft/resnet-50"),
        Model("vgg16", "torchvision:vgg16"),
        Model("googlenet", "torchvision:googlenet"),
        Model("mobilenet_v2", "torchvision:mobilenet_v2"),
        Model("vit", "hub-classifier:google/vit-base-patch16-224"),
        Model("minilm", "onnx:Xenova/all-MiniLM-L6-v2", sentences),
        Model("bert", "hub-encoder:google-bert/bert-base-uncased", sentences),
        Model("gpt2", "hub-decoder:openai-community/gpt2", next_token),
        Model("lstm", "lstm:2x256", sequences),
        Model("mlp", "perceptron:30-128-64-2", features),
    ]
}

# Further architectures, on small images.
SPREAD = {
    name: Model(name, f"torchvision:{name}", side=side)
    for name, side in {
        "convnext_tiny": 64,
        "densenet121": 64,
        "efficientnet_b0": 64,
        "inception_v3": 96,
        "mnasnet0_5": 64,
        "mobilenet_v3_small": 64,
        "regnet_y_400mf": 64,
        "resnext50_32x4d": 64,
        "shufflenet_v2_x0_5": 64,
        "squeezenet1_1": 64,
    }.items()
}

MODELS = SUITE | SPREAD


def torch_python() -> Path:
    if chosen := os.environ.get("DLC_TORCH_PYTHON"):
        return Path(chosen)
    environment = BUILD / "torch"
    python = environment / "bin" / "python"
    wanted, installed = HERE / "requirements-export.txt", environment / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing PyTorch, which takes several GB, in {environment}", file=sys.stderr)
        subprocess.check_call([sys.executable, "-m", "venv", environment])
        subprocess.check_call([python, "-m", "pip", "install", "--quiet", "-r", wanted])
        shutil.copyfile(wanted, installed)
    return python
