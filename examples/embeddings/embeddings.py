"""Learns word vectors from a dictionary, and classifies WordNet's definitions with them."""

import gzip
import re
from collections import Counter
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import dlc
from common import HERE, Array, Library, Stopwatch, require, show

WORDS, EPOCHS, SAMPLE = 40000, 3, 1e-4
START, UNKNOWN, BLANK = range(WORDS - 3, WORDS)


def split(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def read_wordnet(name: str) -> list[str]:
    lines = Path("/usr/share/wordnet", name).read_text().splitlines()
    return [line for line in lines if not line.startswith(" ")]


# Without sources, etymologies and pronunciations.
dictionary = gzip.decompress(Path("/usr/share/dictd/gcide.dict.dz").read_bytes()).decode("latin-1")
tokens = split(re.sub(r"\[[^]]*]|\\[^\\]*\\", " ", dictionary))
vocabulary = [word for word, _ in Counter(tokens).most_common(START)]
ids = {word: i for i, word in enumerate(vocabulary)}
tokens = [word for word in tokens if word in ids]
text = np.array([ids[word] for word in tokens])
shares = np.bincount(text) / len(text)

library, ours, theirs = Library("word2vec.dl"), Stopwatch(), Stopwatch()
with ours:
    random = np.random.default_rng(0)
    lottery = np.arange(START).repeat((shares**0.75 / sum(shares**0.75) * 1e6 + 1).astype(int))
    for epoch in range(EPOCHS):
        kept = text[random.random(len(text)) < (np.sqrt(SAMPLE / shares) + SAMPLE / shares)[text]]
        spans = random.permutation(kept[: len(kept) // 32 * 32].reshape(-1, 32))
        for start in range(0, len(spans), 64):
            library.learn(spans[start : start + 64], lottery, 0.1 * (1 - epoch / EPOCHS / 2))
    vectors = library.vectors()
sentences = [tokens[start : start + 1000] for start in range(0, len(tokens), 1000)]
with theirs:
    rival = Word2Vec(
        sentences, vector_size=96, sg=1, sample=SAMPLE, min_count=1, workers=2, epochs=EPOCHS
    )

# Good neighbours are of one kind in WordNet, which the training has not seen.
senses = {line[:8]: (int(line[9:11]) - 3, line.split("|")[1]) for line in read_wordnet("data.noun")}
entries = map(str.split, read_wordnet("index.noun"))
kinds = {entry[0]: senses[entry[-1]][0] for entry in entries if entry[2] == "1"}
nouns = [word for word in vocabulary if word in kinds][:4000]


def judge(name: str, rows: Array, watch: Stopwatch) -> float:
    nearest, kind = library.neighbours(rows), np.array([kinds[word] for word in nouns])
    alike = float(np.mean(kind[nearest] == kind[:, None]))
    speed = EPOCHS * len(text) / watch.seconds / 1e6
    show(name, f"{alike:.1%} of neighbours alike, {speed:.2f} M words/s", watch)
    print("  sodium:", *(nouns[i] for i in nearest[nouns.index("sodium")][:6]))
    return alike


alike = judge("word2vec: dlc", vectors[[ids[word] for word in nouns]], ours)
require(alike >= judge("word2vec: gensim", rival.wv[nouns], theirs) - 0.01, "gensim's neighbours")
require(ours.seconds <= theirs.seconds, "gensim's speed")

order = random.permutation(len(senses))
labels, definitions = (
    np.array(column, object)[order] for column in zip(*senses.values(), strict=True)
)
rows = [[START, *(ids.get(word, UNKNOWN) for word in split(each))] for each in definitions]
x, y = np.array([(row + [BLANK] * 24)[:24] for row in rows]), labels.astype(int)
trainer, ours, theirs = dlc.Trainer(HERE / "textcnn.dl"), Stopwatch(), Stopwatch()
trainer.set_parameters({"words.weight": vectors})
with ours:
    trainer.fit(x[10000:], y[10000:], progress=False)
right = trainer.score(x[:10000], y[:10000])["accuracy"]
with theirs:
    bag = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(definitions[10000:], y[10000:])
expected = bag.score(definitions[:10000], y[:10000])
show("definitions: text CNN", f"{right:.1%} right", ours)
show("definitions: bag of words", f"{expected:.1%} right", theirs)
require(right > expected, "more right than a bag of words")
