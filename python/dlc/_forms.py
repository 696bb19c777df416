"""Between ONNX's strings, sequences, optionals and maps, and a library's tensors of numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dlc_runtime import Model, RunError
from dlc_runtime._arrays import Array

PACKED = "sequence", "optional"


def to_host(value: Any) -> Array:
    return value if isinstance(value, np.ndarray) else value.numpy()


class Forms:
    """Converts the inputs and outputs of a model. docs/onnx.md has the formats."""

    def __init__(self, model: Model) -> None:
        entries = model._metadata.items()
        self.forms = {k.removeprefix("form."): v for k, v in entries if k.startswith("form.")}
        self.inputs = {tensor.name: tensor for tensor in model.inputs}
        self.outputs = {tensor.name: tensor for tensor in model.outputs}
        texts = [tensor for tensor in model.inputs if self.forms.get(tensor.name) == "text"]
        self.numbers = {text: i for tensor in texts[:1] for i, text in enumerate(tensor.labels)}
        self.labels = {
            name: np.array(tensor.labels, object)
            for name, tensor in self.outputs.items()
            if self.forms.get(name) == "text"
        }

    def encode(self, feeds: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The library's inputs, and the strings among them that the model does not know."""
        encoded: dict[str, Any] = {}
        unknown: dict[str, int] = {}
        absent = {name: None for name in self.inputs if self.forms.get(name) == "optional"}
        for name, value in {**absent, **feeds}.items():
            form = self.forms.get(name) if name in self.inputs else None
            if form == "text":
                value = self._number(name, value, unknown)
            elif form in PACKED:
                tensors = value if form == "sequence" else [] if value is None else [value]
                value, encoded[f"{name}.shapes"] = self._pack(name, tensors)
            elif isinstance(value, list) and name in self.inputs:
                value = np.array(value, self.inputs[name].dtype)
            encoded[name] = value
        return encoded, list(unknown)

    def _number(self, name: str, value: Any, unknown: dict[str, int]) -> Array:
        def look_up(element: Any) -> int:
            text = (
                element.decode(errors="surrogateescape") if isinstance(element, bytes) else element
            )
            if not isinstance(text, str):
                raise RunError(f"input {name!r} needs strings, but holds {element!r}")
            if text in self.numbers:
                return self.numbers[text]
            return unknown.setdefault(text, len(self.numbers) + len(unknown))

        texts = np.asarray(value, object)
        return np.fromiter(map(look_up, texts.ravel().tolist()), np.int64).reshape(texts.shape)

    def _pack(self, name: str, tensors: Any) -> tuple[Array, Array]:
        if not isinstance(tensors, list | tuple):
            raise RunError(f"input {name!r} needs a list of arrays, not a {type(tensors).__name__}")
        dtype, rank = self.inputs[name].dtype, int(self.inputs[f"{name}.shapes"].shape[1])
        arrays = [np.array(x, dtype) if isinstance(x, list) else np.asarray(x) for x in tensors]
        for array in arrays:
            if (array.dtype, array.ndim) != (dtype, rank):
                raise RunError(
                    f"input {name!r} holds {array.dtype} of rank {array.ndim}, "
                    f"but the model needs {dtype} of rank {rank}"
                )
        shapes = np.array([array.shape for array in arrays], np.int64).reshape(len(arrays), rank)
        return np.concatenate([np.empty(0, dtype), *arrays], axis=None), shapes

    def decode(self, outputs: dict[str, Any], unknown: list[str]) -> dict[str, Any]:
        for name, form in self.forms.items():
            if name not in outputs:
                continue
            array = to_host(outputs[name])
            if form == "text":
                labels = self.labels[name]
                labels = np.append(labels, np.array(unknown, object)) if unknown else labels
                outputs[name] = labels[array.ravel()].reshape(array.shape)
            elif form in PACKED:
                shapes = to_host(outputs.pop(f"{name}.shapes"))
                parts = np.split(array, shapes.prod(1).cumsum())
                tensors = [part.reshape(s) for part, s in zip(parts, shapes.tolist(), strict=False)]
                outputs[name] = tensors if form == "sequence" else next(iter(tensors), None)
            else:
                texts = self.outputs[name].labels
                keys = texts if form == "maps_by_text" else list(map(int, texts))
                outputs[name] = [dict(zip(keys, row, strict=True)) for row in array.tolist()]
        return outputs
