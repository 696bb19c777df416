"""Exports a PyTorch module so that it trains as in PyTorch, and hands the result back."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _NormBase
from torch.utils import _pytree as pytree

from dlc_runtime import CompileError, RunError
from dlc_runtime._arrays import Arrays

from .._torch import (
    evaluating,
    list_tensors,
    split_arguments,
    to_array,
    to_tensor,
    try_out,
    write_onnx,
)
from ._names import LOSS, STEP_OUTPUT, TARGET

SPELLED_OUT = (
    functional.batch_norm,
    functional.cross_entropy,
    functional.dropout,
    functional.embedding,
    functional.embedding_bag,
)


def detach(x: Any) -> Any:
    if not x.is_floating_point():
        return x
    marked = torch.onnx.ops.symbolic("dlc::Detach", (x,), dtype=x.dtype, shape=x.shape, version=1)
    # Some of the exporter's rules cannot take a custom operator's result itself.
    return marked.clone()


def spell_cross_entropy(
    input: Any,
    target: Any,
    weight: Any,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    **_: Any,
) -> Any:
    """The exporter drops the smoothing, and fails on probabilities."""
    logs = input.log_softmax(1)
    weighted = logs if weight is None else logs * weight.view(-1, *[1] * (input.ndim - 2))
    if target.is_floating_point():
        own, counts = -(weighted * target).sum(1), torch.ones_like(logs[:, 0])
        spread = -weighted.mean(1)
    else:
        counted = target != ignore_index
        labels = torch.where(counted, target, 0)
        own = torch.where(counted, -weighted.gather(1, labels[:, None])[:, 0], 0)
        counts = counted.to(logs.dtype) * (1 if weight is None else weight[labels])
        spread = torch.where(counted, -weighted.mean(1), 0)
    losses = own * (1 - label_smoothing) + spread * label_smoothing
    if reduction == "none":
        return losses
    return losses.sum() / counts.sum() if reduction == "mean" else losses.sum()


class SpellingOut(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Spells out what the exporter would drop, such as where no gradient flows."""

    def __init__(self, refusals: list[str]) -> None:
        super().__init__()
        self.refusals = refusals

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in (torch.Tensor.detach, torch.detach) or function == torch.Tensor.data.__get__:
            return detach(args[0])
        if function in (torch.Tensor.detach_, torch.Tensor.register_hook):
            self.refusals.append(f"Tensor.{function.__name__}")
        if function in SPELLED_OUT:
            given = inspect.signature(function).bind(*args, **kwargs)
            given.apply_defaults()
            named = given.arguments
            self.refusals += [key for key in ("max_norm", "scale_grad_by_freq") if named.get(key)]
            if function is functional.cross_entropy and (
                named["label_smoothing"] or named["target"].is_floating_point()
            ):
                return spell_cross_entropy(**named)
            # The exporter writes both modes alike. dlc trains one that reads its buffers directly.
            if function is functional.batch_norm and not named["training"]:
                return function(
                    **named | {key: detach(named[key]) for key in ("running_mean", "running_var")}
                )
            if function is functional.dropout and not named["training"]:
                return named["input"]
            if function is functional.embedding and named["padding_idx"] is not None:
                rows, padding = (
                    function(*args, **kwargs),
                    named["padding_idx"] % len(named["weight"]),
                )
                return torch.where((named["input"] == padding)[..., None], detach(rows), rows)

        tensors = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        result = function(*args, **kwargs)
        if torch.is_grad_enabled() or not any(x.is_floating_point() for x in tensors):
            return result
        # An operation in place gives its own operand.
        if any(result is x for x in tensors):
            return result
        if isinstance(result, torch.Size):
            return result
        return pytree.tree_map_only(torch.Tensor, detach, result)


class BothModes(nn.Module):  # type: ignore[misc]
    """Gives the results of `eval()`, any loss on them, and what a step needs of its own modes."""

    def __init__(
        self, module: Any, call: Callable[..., Any], loss: Any, refusals: list[str]
    ) -> None:
        super().__init__()
        # With the module's own tables, each tensor keeps its name.
        for table in "_parameters", "_buffers", "_modules", "_non_persistent_buffers_set":
            object.__setattr__(self, table, getattr(module, table))
        self.dlc_parts = module, call, loss, refusals

    def forward(self, *tensors: Any) -> list[Any]:
        module, call, loss, refusals = self.dlc_parts
        inputs = tensors[:-1] if callable(loss) else tensors

        def find_objective(result: Any) -> Any:
            if callable(loss):
                return loss(result, tensors[-1])
            found = list_tensors(result)
            losses = [x for name, x in found if name == "loss"] + [
                x for _, x in found if x.ndim == 0
            ]
            return losses[0] if loss == "output" and losses else found[0][1]

        with SpellingOut(refusals):
            with evaluating(module):
                result = call(*inputs)
                outputs = [x.clone() for _, x in list_tensors(result)]
                outputs += [find_objective(result).clone()] if callable(loss) else []
            return [*outputs, find_objective(call(*inputs)).clone()]


def find_refusals(module: Any, loss: Any) -> list[str]:
    refusals = [f"the hook on {name}" for name, x in module.named_parameters() if x._backward_hooks]
    for name, part in module.named_modules():
        if part._backward_hooks or part._backward_pre_hooks:
            refusals.append(f"the backward hook on {name or 'the module'}")
        if part.training and isinstance(part, _NormBase) and part.track_running_stats:
            if not isinstance(part, nn.modules.batchnorm._BatchNorm):
                refusals.append(f"track_running_stats in {name}")
            elif part.momentum is None:
                refusals.append(f"momentum=None in {name}")
        if part.training and isinstance(part, nn.RNNBase) and part.dropout and part.num_layers > 1:
            refusals.append(f"dropout between the layers of {name}")
    if isinstance(loss, nn.Module) and list(loss.parameters()):
        refusals.append("a loss with parameters of its own")
    return refusals


@dataclass
class Exported:
    frozen: list[str]
    typical_dims: dict[str, int]
    # The counts of batches so far, of the batch norms that train.
    counters: dict[str, int]
    # For a function as the loss: the example, and its loss in PyTorch unless that is random.
    example: tuple[Arrays, float] | None = None


def export_for_training(
    module: Any, path: Path, loss: Any, example_inputs: Any, target: Any, dynamic_shapes: Any
) -> Exported:
    by_position, by_name = split_arguments(example_inputs)
    formals = inspect.signature(module.forward).parameters.values()
    known = [each.name for each in formals if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names = [known[i] if i < len(known) else f"input{i}" for i in range(len(by_position))]
    examples = dict(zip(names, by_position, strict=True)) | by_name
    tensors = {name: torch.as_tensor(x) for name, x in examples.items() if hasattr(x, "dtype")}

    def call(*given: Any) -> Any:
        arguments = examples | dict(zip(tensors, given, strict=True))
        positional = [arguments.pop(name) for name in names]
        return module(*positional, **arguments)

    results = list_tensors(try_out(module, call, *tensors.values()))
    outputs = [
        name or f"output{i if len(results) > 1 else ''}" for i, (name, _) in enumerate(results)
    ]
    inputs = tensors | ({TARGET: torch.as_tensor(target)} if callable(loss) else {})
    if callable(loss):
        # The batch from which the target came may have another size.
        count = len(next(iter(tensors.values())))
        inputs[TARGET] = inputs[TARGET][torch.arange(count) % len(inputs[TARGET])]

    if isinstance(dynamic_shapes, tuple | list):
        dynamic_shapes = dict(zip(examples, dynamic_shapes, strict=False))
    shapes = tuple(choose_dynamic_axes(name, x, dynamic_shapes) for name, x in inputs.items())
    refusals = find_refusals(module, loss)
    apply = torch.autograd.Function.apply.__func__

    def note_function(kind: Any, *arguments: Any, **named: Any) -> Any:
        if not kind.__module__.startswith("torch."):
            refusals.append(f"the backward method of {kind.__name__}")
        return apply(kind, *arguments, **named)

    try:
        with (
            torch.enable_grad(),
            patch.object(torch.autograd.Function, "apply", classmethod(note_function)),
        ):
            wrapper = BothModes(module, call, loss, refusals)
            # Only to silence the exporter: each part keeps its own mode.
            wrapper.training = False
            program = write_onnx(
                wrapper,
                (tuple(x.detach().clone() for x in inputs.values()), {}),
                path,
                dynamic_shapes=(shapes,),
                optimize=False,
                input_names=list(inputs),
                output_names=[*outputs, *[LOSS] * callable(loss), STEP_OUTPUT],
            )
        refusals += find_changed_tensors(module, program.exported_program.graph_signature)
    finally:
        if refusals:
            raise CompileError(f"dlc cannot train with {', '.join(dict.fromkeys(refusals))}")
    exported = describe(module, program.model.graph, inputs)
    if callable(loss):
        first, second = (
            float(try_out(module, lambda *x: loss(call(*x[:-1]), x[-1]), *inputs.values()))
            for _ in range(2)
        )
        exported.example = (
            ({k: to_array(x) for k, x in inputs.items()}, first) if first == second else None
        )
    return exported


def choose_dynamic_axes(
    name: str, example: Any, chosen: Mapping[str, Any] | None
) -> dict[int, Any]:
    """By default the first, and all of a tensor of integers, such as tokens."""
    if chosen is not None and name != TARGET:
        axes = list(chosen.get(name) or ())
    else:
        axes = list(
            range(
                example.ndim
                if name == TARGET or not example.is_floating_point()
                else min(example.ndim, 1)
            )
        )
    return dict.fromkeys(axes, torch.export.Dim.AUTO)


def list_norms(module: Any) -> dict[str, Any]:
    """The batch norms with running statistics, by the prefix of their tensors' names."""
    parts = module.named_modules(remove_duplicate=False)
    return {
        f"{name}.".lstrip("."): x
        for name, x in parts
        if isinstance(x, _NormBase) and x.track_running_stats
    }


def find_changed_tensors(module: Any, signature: Any) -> list[str]:
    norms = {prefix.removesuffix(".") for prefix in list_norms(module)}
    changed = [spec.target for spec in signature.output_specs if "MUTATION" in spec.kind.name]
    return [
        f"a change of {name} in forward" for name in changed if name.rpartition(".")[0] not in norms
    ]


def describe(module: Any, graph: Any, examples: Mapping[str, Any]) -> Exported:
    parameters = module.named_parameters(remove_duplicate=False)
    frozen = [name for name, x in parameters if not x.requires_grad]
    norms = list_norms(module).items()
    counters = {
        f"{prefix}num_batches_tracked": int(x.num_batches_tracked)
        for prefix, x in norms
        if x.training
    }
    typical = {
        str(size): actual
        for value in graph.inputs
        if value.name != TARGET
        for size, actual in zip(value.shape, examples[value.name].shape, strict=True)
        if not isinstance(size, int) and actual > 1
    }
    return Exported([name for name in frozen if name in graph.initializers], typical, counters)


def copy_parameters(arrays: Arrays, module: Any) -> None:
    """All of them, or after an error none."""
    tensors = dict(module.named_parameters(remove_duplicate=False))
    tensors |= module.named_buffers(remove_duplicate=False)
    for name, array in arrays.items():
        if name not in tensors or tuple(tensors[name].shape) != array.shape:
            raise RunError(f"the module has no tensor {name!r} of shape {list(array.shape)}")
    with torch.no_grad():
        for name, array in arrays.items():
            tensors[name].copy_(to_tensor(array))
