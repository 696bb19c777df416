"""Runs an unchanged package on dlc or on ONNX Runtime, and saves its results and its time.

usage: applications.py NAME dlc|onnxruntime RESULTS.npz
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[], list[Any]]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# An earlier release of silero-vad, whose wheel has the rest of its repository's models.
OLDER_VAD = Path(__file__).parents[1] / "build" / "silero-vad-6.2.1"
SENTENCES = [
    "The kettle was already warm when the letter arrived.",
    "Compilers turn a graph of operators into a few fast loops.",
    "Rain is expected on the coast by Thursday evening, with strong winds further north.",
    "She paid 42 euros for the ticket.",
]


def make_speech() -> Any:
    """Eight seconds at 16 kHz of bursts with the pitch and the formants of a vowel."""
    t = np.arange(128_000) / 16_000
    phase = 2 * np.pi * np.cumsum(120 + 25 * np.sin(5 * t)) / 16_000
    formant = 600 + 250 * np.sin(17 * t)
    voice = sum(
        np.sin(k * phase) * (np.exp(-(((120 * k - formant) / 200) ** 2)) + 0.3 / k)
        for k in range(1, 25)
    )
    noise = np.random.default_rng(0).normal(0, 0.003, len(t))
    return (0.2 * voice * (np.sin(2.4 * t) > 0) * abs(np.sin(12 * t)) + noise).astype(np.float32)


def read_text() -> Work:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    image = Image.new("RGB", (1100, 300), "white")
    font = ImageFont.load_default(26)
    ImageDraw.Draw(image).multiline_text((20, 20), "\n".join(SENTENCES), "black", font, spacing=35)
    engine = RapidOCR()

    def work() -> list[Any]:
        result = engine(np.asarray(image))
        return [result.txts, result.scores, result.boxes]

    return work


def detect_voice(name: str | Path, rates: tuple[int, ...] = (16_000,)) -> Work:
    import torch
    from silero_vad.utils_vad import OnnxWrapper

    model = OnnxWrapper(str(files("silero_vad.data") / name), force_onnx_cpu=True)
    audio = torch.from_numpy(make_speech())
    return lambda: [model.audio_forward(audio[:: 16_000 // rate], rate).numpy() for rate in rates]


def detect_voice_at_16khz(path: Path) -> Work:
    """The package's wrapper cannot run a model that does not take the rate."""
    import onnxruntime

    session, audio = onnxruntime.InferenceSession(path), make_speech()[None]

    def work() -> list[Any]:
        state, chances = np.zeros((2, 1, 128), np.float32), []
        for start in range(0, audio.shape[1] - 576, 512):
            chance, state = session.run(
                None, {"input": audio[:, start : start + 576], "state": state}
            )
            chances.append(chance)
        return [chances, state]

    return work


def detect_voice_in_blocks() -> Work:
    from silero_vad import load_silero_vad

    model, audio = load_silero_vad(sequence=True), make_speech()
    return lambda: [model.audio_forward(audio, 16_000)]


def speak() -> Work:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    model, settings = (hf_hub_download("rhasspy/piper-voices", VOICE + x) for x in ("", ".json"))
    voice, noiseless = (
        PiperVoice.load(model, settings),
        SynthesisConfig(noise_scale=0, noise_w_scale=0),
    )
    return lambda: [
        chunk.audio_float_array for chunk in voice.synthesize(" ".join(SENTENCES), noiseless)
    ]


def embed_with_optimum() -> Work:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(
        "Xenova/all-MiniLM-L6-v2", backend="onnx", model_kwargs={"file_name": "onnx/model.onnx"}
    )
    return lambda: [model.encode(SENTENCES * 8)]


def embed_with_fastembed() -> Work:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
    model = TextEmbedding(name)
    return lambda: list(model.embed(SENTENCES * 8))


def identify_files() -> Work:
    from magika import Magika

    here, magika = Path(__file__).parent, Magika()
    paths = [here / "applications.py", here.parent / "README.md", here.parent / "Makefile"]

    def work() -> list[Any]:
        results = [magika.identify_path(path) for path in paths]
        return [[str(each.output.label) for each in results], [each.score for each in results]]

    return work


def find_speech_for_whisper() -> Work:
    from faster_whisper.vad import get_vad_model

    model, audio = get_vad_model(), make_speech()
    return lambda: [model(audio.copy())]


APPLICATIONS: dict[str, Callable[[], Work]] = {
    "rapidocr": read_text,
    "silero-vad": partial(detect_voice, "silero_vad.onnx", (16_000, 8_000)),
    "silero-vad-op15": partial(detect_voice, "silero_vad_16k_op15.onnx"),
    "silero-vad-ifless": partial(
        detect_voice, OLDER_VAD / "silero_vad/data/silero_vad_op18_ifless.onnx", (16_000, 8_000)
    ),
    "silero-vad-half": partial(
        detect_voice_at_16khz, OLDER_VAD / "silero_vad/data/silero_vad_half.onnx"
    ),
    "silero-vad-sequence": detect_voice_in_blocks,
    "piper": speak,
    "sentence-transformers": embed_with_optimum,
    "fastembed": embed_with_fastembed,
    "magika": identify_files,
    "faster-whisper-vad": find_speech_for_whisper,
}


def main() -> None:
    name, runtime, path = sys.argv[1:]
    if runtime == "dlc":
        import dlc

        if find_spec("onnxruntime"):
            sys.exit("ONNX Runtime must not be installed")
        dlc.ort.install()
    work = APPLICATIONS[name]()
    results, times = work(), list[float]()
    while sum(times) < 2 or len(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    np.savez(path, *results, seconds=statistics.median(times))


if __name__ == "__main__":
    main()
