"""Translates numbers up to a million from English words into French ones."""

import re

import numpy as np
import torch
from num2words import num2words

import dlc
from common import HERE, WORK, Array, Library, Stopwatch, picture, require, show
from rival import Translator

START, END, STEPS, HELD_OUT = 1, 2, 1500, 2000


def spell(numbers: Array, language: str) -> tuple[list[str], list[list[int]]]:
    texts = [re.findall(r"\w+", num2words(int(number), lang=language)) for number in numbers]
    words = ["", "", "", *sorted({word for text in texts for word in text})]
    return words, [[words.index(word) for word in text] for text in texts]


def fill(rows: list[list[int]], filler: int) -> Array:
    width = max(map(len, rows))
    return np.array([row + [filler] * (width - len(row)) for row in rows])


random = np.random.default_rng(0)
numbers = random.choice(10**6, 22000, replace=False)
(english, sources), (french, targets) = spell(numbers, "en"), spell(numbers, "fr")
source, written = fill(sources, 0), fill([[START, *row] for row in targets], END)
labels = fill([[*row, END] for row in targets], -100)
batches = random.integers(HELD_OUT, len(numbers), (STEPS, 64))

trainer, rival = dlc.Trainer(HERE / "translator.dl"), Translator()
rival.load_state_dict({name: torch.tensor(w) for name, w in trainer.parameters().items()})
ours, theirs = Stopwatch(), Stopwatch()
with ours:
    for step, rows in enumerate(batches):
        trainer.lr = 3e-3 * (1 - step / STEPS)
        trainer.step({"source": source[rows], "written": written[rows]}, labels[rows])
with theirs:
    for step, rows in enumerate(batches):
        rival.optimizer.param_groups[0]["lr"] = 3e-3 * (1 - step / STEPS)
        rival.step(source[rows], written[rows], labels[rows])
show("training: dlc", "", ours)
show("training: PyTorch", "", theirs)

WORK.mkdir(parents=True, exist_ok=True)
trainer.export(WORK / "weights.safetensors")
library = Library("translator.dl", weights=WORK / "weights.safetensors")
# The second run is timed.
for _ in range(2):
    ours, theirs = Stopwatch(), Stopwatch()
    with ours:
        text, gaze = library.translate(source[:HELD_OUT])
    with theirs:
        expected = rival.translate(source[:HELD_OUT])
right, rival_right = (
    np.mean([list(row[row != END]) == target for row, target in zip(each, targets, strict=False)])
    for each in (text, expected)
)
show("translating: dlc", f"{right:.1%} wholly right", ours)
show("translating: PyTorch", f"{rival_right:.1%} wholly right", theirs)

with picture(size=(5, 4.4)) as axes:
    axes.imshow(gaze[0, : len(targets[0]), : len(sources[0])], cmap="Blues")
    axes.set_xticks(range(len(sources[0])), [english[i] for i in sources[0]], rotation=60)
    axes.set_yticks(range(len(targets[0])), [french[i] for i in targets[0]])
require(right >= max(rival_right - 0.01, 0.95), "95%, and within 1 point of PyTorch")
