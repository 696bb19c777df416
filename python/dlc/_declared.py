"""What a model's file says of its inputs and outputs, in ONNX Runtime's terms."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from dlc_runtime import Model
from dlc_runtime._arrays import TensorInfo

Shape = list[int | str | None]


class NodeArg(NamedTuple):
    """A size is a number, a name, or None. A shape that is not known is empty."""

    name: str
    type: str
    shape: Shape


def spell_type(dtype: Any) -> str:
    name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    return f"tensor({name.replace('_', '')})"


def _merge(name: str, kind: str, shape: Shape | None, tensor: TensorInfo | None) -> NodeArg:
    """The compiler knows more sizes than most files do, and a file's may be stale."""
    if "tensor(" not in kind[:7]:
        return NodeArg(name, kind, (shape or []) if kind.startswith("optional(tensor") else [])
    if tensor is None:
        return NodeArg(name, kind, shape or [])
    if shape is None or len(shape) != len(tensor.shape):
        shape = [None] * len(tensor.shape)
    sizes: Shape = [
        size if isinstance(size, int) else stated if isinstance(stated, str) else None
        for stated, size in zip(shape, tensor.shape, strict=True)
    ]
    return NodeArg(name, spell_type(tensor.dtype) if "undefined" in kind else kind, sizes)


class Declared:
    """`metadata` is a library's, and `model` is that library if there is one yet."""

    def __init__(self, metadata: Mapping[str, str], model: Model | None) -> None:
        inputs, outputs = (model.inputs, model.outputs) if model else ((), ())
        if "declared" in metadata:
            lists = json.loads(metadata["declared"])
        else:
            lists = {
                key: [(each.name, spell_type(each.dtype), list(each.shape)) for each in tensors]
                for key, tensors in [("inputs", inputs), ("defaults", ()), ("outputs", outputs)]
            }

        def describe(key: str, tensors: tuple[TensorInfo, ...]) -> list[NodeArg]:
            compiled = {tensor.name: tensor for tensor in tensors}
            return [_merge(*entry, compiled.get(entry[0])) for entry in lists[key]]  # type: ignore[call-arg]

        self.inputs = describe("inputs", inputs)
        self.defaults = describe("defaults", inputs)
        self.outputs = describe("outputs", outputs)
        self.stated_shapes: dict[str, Shape | None] = {
            name: shape for name, _, shape in [*lists["inputs"], *lists["defaults"]]
        }
        self.metadata = {
            key.removeprefix("model."): value
            for key, value in metadata.items()
            if key.startswith("model.")
        }
