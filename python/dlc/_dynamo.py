"""The back end of `torch.compile(module, backend="dlc")`, for inference."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from dlc_runtime import CompileError, Model, RunError

from . import compile
from ._files import temporary_folder
from ._torch import to_array, to_tensor, write_onnx


class WithoutGradient(torch.autograd.Function):  # type: ignore[misc]
    """Otherwise a loss would silently lack this part's gradient."""

    @staticmethod
    def forward(context: Any, run: Callable[[], tuple[Any, ...]], *inputs: Any) -> tuple[Any, ...]:
        return run()

    @staticmethod
    def backward(context: Any, *gradients: Any) -> None:
        raise RunError('backend="dlc" is for inference; train with dlc.Trainer')


class Graph:
    """One of Dynamo's graphs. Its arguments are tensors, weights among them, and integers."""

    def __init__(self, graph: Any, options: Mapping[str, Any]) -> None:
        self.graph, self.options = graph, dict(options)
        freezes = self.options.pop("freeze", False)
        nodes = [node for node in graph.graph.nodes if node.op == "placeholder"]
        examples = [node.meta["example_value"] for node in nodes]
        tensors = [i for i, x in enumerate(examples) if isinstance(x, torch.Tensor)]
        if any(examples[i].device.type != "cpu" for i in tensors):
            raise CompileError('backend="dlc" takes only tensors on the CPU')

        def is_weight(position: int) -> bool:
            marks = nodes[position].meta.get("tensor_dict", {})
            return (
                isinstance(examples[position], torch.nn.Parameter)
                or "_dynamo_static_input_type" in marks
            )

        self.frozen = [i for i in tensors if freezes and is_weight(i)]
        self.inputs = [i for i in tensors if i not in self.frozen]
        self.dynamic_axes = {
            i: [axis for axis, size in enumerate(examples[i].shape) if not isinstance(size, int)]
            for i in self.inputs
        }
        sizes = {
            str(examples[i].shape[a]): (i, a) for i in self.inputs for a in self.dynamic_axes[i]
        }
        # An integer is a tensor's size, or else is compiled in.
        numbers = [i for i in range(len(examples)) if i not in tensors]
        self.sizes = {i: sizes[str(examples[i])] for i in numbers if str(examples[i]) in sizes}
        self.fixed = [i for i in numbers if i not in self.sizes]
        self.models: dict[tuple[Any, ...], tuple[Model, list[bool], list[Any]]] = {}

    def _find_tensor_results(self, arguments: Sequence[Any]) -> list[bool]:
        copies = [x.detach().clone() if isinstance(x, torch.Tensor) else x for x in arguments]
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            results = self.graph(*copies)
        for copy, given in zip(copies, arguments, strict=True):
            if isinstance(given, torch.Tensor) and not torch.allclose(copy, given, 0, 0, True):
                raise CompileError('backend="dlc" cannot change an input or a buffer; call eval()')
        return [isinstance(result, torch.Tensor) for result in results]

    def _compile(self, arguments: Sequence[Any]) -> tuple[Model, list[bool], list[Any]]:
        are_tensors = self._find_tensor_results(arguments)
        outer, known = (
            self,
            [x.detach() if i in self.frozen else x for i, x in enumerate(arguments)],
        )

        class Wrapper(torch.nn.Module):  # type: ignore[misc]
            def forward(self, *tensors: Any) -> list[Any]:
                given = dict(enumerate(known)) | dict(zip(outer.inputs, tensors, strict=True))
                given |= {i: given[j].size(axis) for i, (j, axis) in outer.sizes.items()}
                return [
                    result.clone() if is_tensor else torch.scalar_tensor(result, dtype=torch.int64)
                    for result, is_tensor in zip(
                        outer.graph(*given.values()), are_tensors, strict=True
                    )
                ]

        shapes = tuple(
            dict.fromkeys(self.dynamic_axes[i], torch.export.Dim.AUTO) for i in self.inputs
        )
        with temporary_folder() as folder, torch.no_grad():
            write_onnx(
                Wrapper().eval(),
                (tuple(arguments[i].detach().clone() for i in self.inputs), {}),
                folder / "model.onnx",
                dynamic_shapes=(shapes,) if shapes else None,
                input_names=[f"input{i}" for i in self.inputs],
                output_names=[f"output{i}" for i in range(len(are_tensors))],
            )
            options: dict[str, Any] = {
                "threads": torch.get_num_threads(),
                "cache": False,
                **self.options,
            }
            model = compile(folder / "model.onnx", **options)
        # Keeping the weights keeps their ids their own.
        return model, are_tensors, [arguments[i] for i in self.frozen]

    def __call__(self, *arguments: Any) -> Any:
        key = (
            *(arguments[i] for i in self.fixed),
            *((id(arguments[i]), arguments[i]._version) for i in self.frozen),
        )
        if key not in self.models:
            self.models[key] = self._compile(arguments)
            if len(self.models) > torch._dynamo.config.recompile_limit:
                del self.models[next(iter(self.models))]
        model, are_tensors, _ = self.models[key]

        def run() -> tuple[Any, ...]:
            outputs = model.run({f"input{i}": to_array(arguments[i]) for i in self.inputs})
            pairs = zip(outputs.values(), are_tensors, strict=True)
            return tuple(to_tensor(y) if is_tensor else int(y) for y, is_tensor in pairs)

        return WithoutGradient.apply(run, *arguments) if torch.is_grad_enabled() else run()


def compile_graph(
    graph: Any, example_inputs: Any, options: Mapping[str, Any] | None = None
) -> Graph:
    """`options` are those of `dlc.compile`, and `freeze`."""
    return Graph(graph, options or {})
