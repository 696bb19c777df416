"""Models with state: streams, and decoders that generate tokens."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any, TypeVar

import numpy as np

from ._arrays import Array, Arrays, check_names
from ._errors import RunError
from ._native import Model, Sequence

Self = TypeVar("Self", bound="_WithState")


class _WithState:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._sequence = Sequence(model, None)

    def clone(self: Self) -> Self:
        """Another one, with a copy of the state."""
        other = copy.copy(self)
        other._sequence = Sequence(self.model, self._sequence)
        return other


class Stream(_WithState):
    """Runs a model again and again, and keeps its state from call to call."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._inputs = [each for each in model.inputs if each.name not in model.states]

    def run(self, inputs: Mapping[str, Any]) -> Arrays:
        """As `Model.run`, without the inputs and outputs of the state."""
        check_names(inputs, self._inputs)
        return self._sequence.run(dict(inputs))

    def reset(self) -> None:
        self._sequence.rewind(0)


class Decoder(_WithState):
    """One sequence of tokens, with its own KV cache.

    `inputs` are those that do not follow from the tokens, such as an encoder's result.
    """

    def __init__(self, model: Model, inputs: Mapping[str, Any] | None = None) -> None:
        super().__init__(model)
        names = [each.name for each in model.inputs]
        for name, value in (inputs or {}).items():
            if name not in names:
                raise RunError(f"the model has no input {name!r}")
            self._sequence.set_input(names.index(name), {name: value})

    @property
    def length(self) -> int:
        return self._sequence.length

    @property
    def logits(self) -> Array:
        """Those after the last token."""
        logits = self._sequence.logits
        if logits is None:
            raise RunError("the decoder has no logits until a token is appended")
        return logits

    def append(self, tokens: Any) -> Array:
        """Appends tokens, and returns the logits after the last."""
        self._sequence.append(_as_tokens(tokens))
        return self.logits

    @staticmethod
    def decode(decoders: "Iterable[Decoder]", tokens: Any) -> Array:
        """Appends one token to each decoder in one call. Returns a row of logits for each."""
        decoders = list(decoders)
        Sequence.decode([each._sequence for each in decoders], _as_tokens(tokens))
        return np.stack([each.logits for each in decoders])

    def rewind(self, length: int) -> None:
        """Keeps the first `length` tokens."""
        self._sequence.rewind(length)

    def sample(
        self, temperature: float = 0, top_k: int = 0, top_p: float = 1, seed: int | None = None
    ) -> int:
        """Chooses a token, and does not append it. By default that is the likeliest."""
        if seed is None:
            seed = int.from_bytes(os.urandom(8), "little") if temperature else 0
        # To the C API, 0 means no limit.
        return self._sequence.sample(temperature, top_k if top_p else 1, top_p, seed % 2**64)

    def generate(
        self,
        tokens: Any = (),
        max_tokens: int | None = None,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int | None = None,
        stop: Iterable[int] | None = None,
    ) -> Iterator[int]:
        """Appends `tokens`, and then yields new ones, each of which has been appended.

        It ends at one of `stop`, or else of the model's end tokens, which it leaves out.
        """
        is_end = self._sequence.is_end if stop is None else set(stop).__contains__
        if len(prompt := _as_tokens(tokens)):
            self._sequence.append(prompt)
        for _ in count() if max_tokens is None else range(max_tokens):
            token = self.sample(temperature, top_k, top_p, seed)
            if is_end(token):
                return
            self._sequence.append(np.array([token]))
            yield token


def _as_tokens(tokens: Any) -> Array:
    array = np.asarray(tokens)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise RunError(
            f"tokens must be a 1-D array of integers, not {array.dtype} of shape {array.shape}"
        )
    return np.ascontiguousarray(array, np.int64)
