"""The same network in PyTorch."""

from typing import Any

import torch
from torch import nn


class Translator(nn.Module):  # type: ignore[misc]
    def __init__(self, words: int = 40, size: int = 96) -> None:
        super().__init__()
        self.source_words, self.target_words = nn.Embedding(words, 32), nn.Embedding(words, 32)
        self.encoder = nn.LSTM(32, size, batch_first=True)
        self.decoder = nn.LSTM(32, size, batch_first=True)
        self.mix, self.head = nn.Linear(2 * size, size), nn.Linear(size, words)
        self.optimizer = torch.optim.Adam(self.parameters(), 3e-3)

    def predict(self, states: Any, memory: Any, source: Any) -> Any:
        gaze = (states @ memory.mT).masked_fill((source == 0)[:, None], -torch.inf).softmax(-1)
        return self.head(self.mix(torch.cat([states, gaze @ memory], -1)).tanh())

    def step(self, *arrays: Any) -> None:
        source, written, labels = map(torch.from_numpy, arrays)
        memory, state = self.encoder(self.source_words(source))
        logits = self.predict(self.decoder(self.target_words(written), state)[0], memory, source)
        self.optimizer.zero_grad()
        nn.functional.cross_entropy(logits.mT, labels).backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1)
        self.optimizer.step()

    def translate(self, array: Any) -> Any:
        source = torch.from_numpy(array)
        text = [torch.ones_like(source[:, :1])]
        with torch.no_grad():
            memory, state = self.encoder(self.source_words(source))
            while len(text) <= 2 * source.shape[1] and (text[-1] != 2).any():
                states, state = self.decoder(self.target_words(text[-1]), state)
                word = self.predict(states, memory, source).argmax(-1)
                text.append(word.masked_fill(text[-1] == 2, 2))
        return torch.cat(text[1:], 1).numpy()
