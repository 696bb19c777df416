"""Compares dlc's quantiser with ONNX Runtime's, and quantised models with their originals."""

import argparse
import re
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from sklearn.datasets import load_sample_images
from tokenizers import Tokenizer

import dlc
from engines import as_list, onnxruntime_session, race, relative_error
from quantize import quantize
from suite import MODELS, QUANTIZED, Arrays, Model, images, plain_sentences

THREADS = 2
CALIBRATING, TESTING = 32, 200
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DISTILBERT = Model("distilbert-sst2", f"hub-rater:{SST2}", plain_sentences)


def crop_photographs() -> list[Arrays]:
    """Parts of those that come with scikit-learn, normalised as for ImageNet."""
    random, samples = np.random.default_rng(0), []
    photographs = load_sample_images().images
    for i in range(CALIBRATING + TESTING):
        pixels = photographs[i % len(photographs)]
        top, left = random.integers(0, np.subtract(pixels.shape[:2], 224))
        crop = pixels[top : top + 224, left : left + 224] / 255
        crop = (crop - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        samples.append({"pixel_values": crop.transpose(2, 0, 1)[None].astype(np.float32, "C")})
    return samples


def tokenize_sentences(model: Model) -> list[Arrays]:
    """From Python's own documentation. Both models have BERT's vocabulary."""
    tokenizer = Tokenizer.from_file(
        hf_hub_download("google-bert/bert-base-uncased", "tokenizer.json")
    )
    text = " ".join(" ".join(topics.values()).split())
    sentences = list(dict.fromkeys(re.findall(r"[A-Z][a-z ,]{60,200}\.", text)))
    samples = []
    for encoding in tokenizer.encode_batch(sentences[: CALIBRATING + TESTING]):
        ids = np.array([encoding.ids])
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        samples.append({name: known[name] for name in model.inputs()})
    return samples


def compare_quantizers(model: Model, folder: Path) -> None:
    is_static = model.make_inputs is images
    samples = crop_photographs() if is_static else tokenize_sentences(model)
    calibrating, testing = samples[:CALIBRATING], samples[CALIBRATING:]
    theirs, arrays = folder / "quantized.onnx", folder / "samples.npz"
    quantize("qdq-u8" if is_static else "dynamic", model.fetch(), theirs, calibrating)
    if is_static:
        np.savez(arrays, pixel_values=np.stack([each["pixel_values"] for each in calibrating]))
    ours = dlc.compile(
        model.fetch(), quantize="int8", calibrate=arrays if is_static else None, threads=THREADS
    )
    engines: dict[str, Callable[..., Any]] = {
        "dlc": ours.run,
        "onnxruntime": partial(onnxruntime_session(theirs, THREADS).run, None),
    }
    exact = onnxruntime_session(model.fetch(), THREADS)
    truths = [exact.run(None, sample) for sample in testing]
    seconds = race({name: partial(run, model.inputs()) for name, run in engines.items()}, 5)
    for name, run in engines.items():
        pairs = [(as_list(run(each)), truth) for each, truth in zip(testing, truths, strict=True)]
        error = np.mean([relative_error(*pair) for pair in pairs])
        agreement = np.mean([(a[0].argmax(-1) == b[0].argmax(-1)).mean() for a, b in pairs])
        print(
            f"{model.name:<20}{name:<14}{error:>8.4f}{agreement:>12.1%}{seconds[name] * 1e3:>8.2f}"
        )


def compare_with_original(model: Model, cpu: str) -> None:
    assert model.original
    pair = [dlc.compile(m.fetch(), cpu=cpu, threads=THREADS) for m in (model, model.original)]
    cells = []
    for batch, tokens in product([1, 16], [128] if model.make_inputs is images else [12, 512]):
        inputs = model.inputs(batch, tokens)
        seconds = race({str(i): partial(m.run, inputs) for i, m in enumerate(pair)}, 1, 0.1, 0.02)
        size = batch if model.make_inputs is images else f"{batch}x{tokens}"
        cells.append(f"{size}: {seconds['1'] / seconds['0']:.2f}x")
    print(f"{model.name:<22}{cpu:<12}{', '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["quantizers", "originals"])
    only = parser.parse_args().only
    if only != "originals":
        print(f"{'--quantize int8':<34}{'error':>8}{'same argmax':>12}{'ms':>8}")
        for model in MODELS["resnet50"], MODELS["minilm"], DISTILBERT:
            with tempfile.TemporaryDirectory() as folder:
                compare_quantizers(model, Path(folder))
    if only != "quantizers":
        print("\nSpeed over the float original's, by batch and tokens")
        for model, cpu in product(QUANTIZED.values(), ["native", "x86-64-v3"]):
            compare_with_original(model, cpu)


if __name__ == "__main__":
    main()
