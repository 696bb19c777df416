"""Exports a PyTorch module to ONNX, and tells whether it has changed since."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from dlc_runtime import CompileError
from dlc_runtime._arrays import Array

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def to_array(tensor: Any) -> Array:
    """It shares the memory of a tensor on the host."""
    tensor = tensor.detach().cpu()
    if tensor.dtype != torch.bfloat16:
        return tensor.numpy()  # type: ignore[no-any-return]
    import ml_dtypes

    return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)  # type: ignore[no-any-return]


def to_tensor(array: Array) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def split_arguments(example_inputs: Any) -> Arguments:
    """Into those by position and those by name."""
    if example_inputs is None:
        raise CompileError("a PyTorch module needs example_inputs")
    if hasattr(example_inputs, "keys"):
        return (), dict(example_inputs)
    is_list = isinstance(example_inputs, tuple | list)
    return tuple(example_inputs) if is_list else (example_inputs,), {}


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, was_training in modes:
            part.training = was_training


def try_out(module: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls it with the module in `eval()`, and leaves the buffers and the arguments alone."""
    buffers = [(buffer, buffer.clone()) for buffer in module.buffers()]
    args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
    with evaluating(module), torch.no_grad():
        try:
            return function(*args, **kwargs)
        except Exception as error:
            raise CompileError(f"the module fails on example_inputs: {error}") from error
        finally:
            for buffer, saved in buffers:
                buffer.data.copy_(saved)


def list_tensors(result: Any) -> list[tuple[str | None, Any]]:
    """Each with its keys or fields as a name, if it has any."""
    tensors = []
    for path, leaf in pytree.tree_flatten_with_path(result)[0]:
        if isinstance(leaf, torch.Tensor):
            is_named = not all(isinstance(key, pytree.SequenceKey) for key in path)
            name = ".".join(str(astuple(key)[0]) for key in path)
            tensors.append((name if is_named else None, leaf))
    return tensors


def write_onnx(module: Any, arguments: Arguments, path: Path, **options: Any) -> Any:
    try:
        return torch.onnx.export(
            module, arguments[0], path, kwargs=arguments[1], dynamo=True, verbose=False, **options
        )
    except Exception as error:
        raise CompileError(f"PyTorch cannot export the module: {error}") from error


def export_module(module: Any, path: Path, example_inputs: Any, dynamic_shapes: Any) -> None:
    arguments = split_arguments(example_inputs)
    names = [
        name for name, _ in list_tensors(try_out(module, module, *arguments[0], **arguments[1]))
    ]
    named = [name or f"output{i}" for i, name in enumerate(names)] if any(names) else None
    with evaluating(module):
        write_onnx(module, arguments, path, dynamic_shapes=dynamic_shapes, output_names=named)


def take_fingerprint(module: Any, example_inputs: Any, dynamic_shapes: Any) -> str | None:
    """Of its trace and its tensors, since it may read any attribute or global. Tracing is quick."""
    try:
        with evaluating(module):
            traced = torch.export.export(
                module, *split_arguments(example_inputs), dynamic_shapes=dynamic_shapes
            )
    except Exception:  # The exporter has more ways to try, and reports its own errors.
        return None
    digest = hashlib.sha256(f"{traced} {traced.call_spec} {dynamic_shapes}".encode())
    for tensor in *traced.state_dict.values(), *traced.constants.values():
        digest.update(to_array(tensor).tobytes())
    return digest.hexdigest()
