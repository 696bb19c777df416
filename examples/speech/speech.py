"""Hears spoken questions, and answers them from passages."""

import io
import subprocess
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from scipy import signal
from scipy.io import wavfile
from transformers import AutoProcessor, AutoTokenizer

from common import Array, Library, Stopwatch, require, show, stage
from suite import Model

READER = "distilbert/distilbert-base-cased-distilled-squad"
PASSAGES = [
    "The lighthouse on the island was built in 1874. Its tower is 41 metres tall.",
    "The ferry leaves the harbour at nine in the morning, and the crossing takes two hours.",
    "Most of the islanders work on the farms, where they grow potatoes and keep sheep.",
]
ANSWERS = {
    "How tall is the tower?": "41 metres",
    "How long does the crossing take?": "two hours",
    "What do they grow on the farms?": "potatoes",
}

paths = {
    part: hf_hub_download("Xenova/whisper-tiny", f"onnx/{name}.onnx")
    for part, name in [("encoder", "encoder_model"), ("decoder", "decoder_model_merged")]
}
reader = Model("distilbert-squad", f"hub-answerer:{READER}").fetch()
transcriber = Library(stage("transcriber.dl", **paths))
answerer = Library(stage("answerer.dl", reader=reader))
whisper = AutoProcessor.from_pretrained("openai/whisper-tiny", clean_up_tokenization_spaces=False)
tokenizer = AutoTokenizer.from_pretrained(READER)
encoder, decoder, session = map(InferenceSession, [*paths.values(), reader])


def speak(text: str) -> Array:
    wave = subprocess.check_output(["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", text])
    rate, samples = wavfile.read(io.BytesIO(wave))
    return np.asarray(signal.resample_poly(samples / 32768, 16000, rate), np.float32)


def transcribe_as_rival(sound: Array) -> list[int]:
    features = whisper(sound, sampling_rate=16000, return_tensors="np").input_features
    heard = encoder.run(["last_hidden_state"], {"input_features": features})[0]
    names = [each.name for each in decoder.get_inputs()]
    wanted = [each.name for each in decoder.get_outputs()[:17]]
    text, cache = [50258, 50259, 50359, 50363], [np.zeros((1, 6, 0, 64), np.float32)] * 16
    while text[-1] != 50257 and len(text) < 104:
        is_cached = len(text) > 4
        feeds = [[text[-1:] if is_cached else text], heard, *cache, [is_cached]]
        logits, *grown = decoder.run(wanted, dict(zip(names, feeds, strict=True)))
        cache = [cache[i] if is_cached and i % 4 > 1 else grown[i] for i in range(16)]
        text.append(logits[0, -1].argmax())
    return text


def answer_as_rival(ids: Array, mask: Array, is_passage: Array) -> tuple[Any, ...]:
    logits = session.run(None, {"input_ids": ids, "attention_mask": mask})
    starts, ends = np.where(is_passage, logits, -np.inf)
    spans = np.triu(np.tril(np.exp(starts[:, :, None] + ends[:, None]), 14))
    return *np.unravel_index(spans.argmax(), spans.shape), spans.max() / spans.sum()


def respond(sound: Array, transcribe: Any, answer: Any) -> tuple[str, str, float]:
    question = whisper.decode(transcribe(sound), skip_special_tokens=True).strip()
    rows = tokenizer([question] * len(PASSAGES), PASSAGES, padding=True, return_tensors="np")
    is_passage = np.array([rows.sequence_ids(i) for i in range(len(PASSAGES))]) == 1
    passage, first, last, confidence = answer(rows.input_ids, rows.attention_mask, is_passage)
    return question, tokenizer.decode(rows.input_ids[passage, first : last + 1]), float(confidence)


sounds, ours, theirs = list(map(speak, ANSWERS)), Stopwatch(), Stopwatch()
with ours:
    results = [respond(sound, transcriber.transcribe, answerer.answer) for sound in sounds]
with theirs:
    expected = [respond(sound, transcribe_as_rival, answer_as_rival) for sound in sounds]
for question, answer, confidence in results:
    show(question, f"{answer} ({confidence:.0%})")
show("dlc", "", ours)
show("ONNX Runtime", "", theirs)
require([each[:2] for each in results] == [each[:2] for each in expected], "ONNX Runtime's text")
require([each[1] for each in results] == list(ANSWERS.values()), "the right answers")
