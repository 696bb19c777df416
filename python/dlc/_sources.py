"""Puts a model that is not in a file into one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._errors import CompileError
from ._files import temporary_folder


def export_module(module: Any, path: Path, example_inputs: Any, dynamic_shapes: Any) -> None:
    import torch

    if example_inputs is None:
        raise CompileError("a PyTorch module needs example_inputs")
    by_name = example_inputs if isinstance(example_inputs, dict) else None
    in_order = example_inputs if isinstance(example_inputs, tuple | list) else [example_inputs]
    modes = [(part, part.training) for part in module.modules()]
    try:
        torch.onnx.export(
            module.eval(),
            () if by_name else tuple(in_order),
            path,
            kwargs=by_name,
            dynamic_shapes=dynamic_shapes,
            dynamo=True,
            verbose=False,
        )
    except Exception as error:
        raise CompileError(f"PyTorch cannot export the module: {error}") from error
    finally:
        for part, was_training in modes:
            part.training = was_training


@contextmanager
def as_file(model: Any, example_inputs: Any, dynamic_shapes: Any) -> Iterator[Path]:
    is_module = hasattr(model, "named_parameters")
    if not is_module and (example_inputs is not None or dynamic_shapes is not None):
        raise CompileError("example_inputs and dynamic_shapes are for a PyTorch module")
    if isinstance(model, str | os.PathLike):
        yield Path(model)
        return
    with temporary_folder() as folder:
        path = folder / "model.onnx"
        if is_module:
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
