"""The part of ONNX Runtime's API that runs a model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, TensorInfo
from ._errors import LoadError, RunError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str]


def describe(tensor: TensorInfo) -> NodeArg:
    name = {"float32": "float", "float64": "double"}.get(tensor.dtype.name, tensor.dtype.name)
    return NodeArg(tensor.name, f"tensor({name.replace('_', '')})", list(tensor.shape))


class InferenceSession:
    """Compiles a model. Further keyword arguments are those of `dlc.compile`."""

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        from . import compile

        options.setdefault("threads", getattr(sess_options, "intra_op_num_threads", 0))
        wanted = {
            each if isinstance(each, str) else each[0]: {} if isinstance(each, str) else each[1]
            for each in providers or [CPU]
        }
        wanted |= dict(zip(wanted, provider_options or [], strict=False))
        if [name for name in wanted if name in (CPU, CUDA)][:1] == [CUDA]:
            device = int(wanted[CUDA].get("device_id", 0))
            try:
                self.model = compile(path_or_bytes, target="cuda", device=device, **options)
                return
            except LoadError:
                if CPU not in wanted:
                    raise
        self.model = compile(path_or_bytes, **options)

    def get_inputs(self) -> list[NodeArg]:
        return list(map(describe, self.model.inputs))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(describe, self.model.outputs))

    def get_providers(self) -> list[str]:
        return [CPU if self.model.device is None else CUDA]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Array]:
        types = {tensor.name: tensor.dtype for tensor in self.model.inputs}
        outputs = self.model.run(
            {
                name: np.array(value, types.get(name)) if isinstance(value, list) else value
                for name, value in input_feed.items()
            }
        )
        for name in output_names or []:
            if name not in outputs:
                raise RunError(f"the model has no output {name!r}; its outputs are {list(outputs)}")
        return [outputs[name] for name in output_names or [t.name for t in self.model.outputs]]
