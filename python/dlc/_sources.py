"""Puts a model that is not in a file into one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dlc_runtime import CompileError

from ._files import temporary_folder


def is_module(model: Any) -> bool:
    return hasattr(model, "named_parameters")


@contextmanager
def as_file(model: Any, example_inputs: Any, dynamic_shapes: Any) -> Iterator[Path]:
    if not is_module(model) and (example_inputs is not None or dynamic_shapes is not None):
        raise CompileError("example_inputs and dynamic_shapes are for a PyTorch module")
    if isinstance(model, str | os.PathLike):
        yield Path(model)
        return
    with temporary_folder() as folder:
        path = folder / "model.onnx"
        if is_module(model):
            from ._torch import export_module

            export_module(model, path, example_inputs, dynamic_shapes)
        elif isinstance(model, bytes | bytearray | memoryview):
            path.write_bytes(model)
        elif hasattr(model, "SerializeToString"):
            path.write_bytes(model.SerializeToString())
        else:
            raise TypeError(
                "a model is a path, bytes, an onnx.ModelProto or a torch.nn.Module, "
                f"and not a {type(model).__name__}"
            )
        yield path
