"""The part of ONNX Runtime's API that runs a model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import TensorInfo
from ._errors import LoadError, RunError
from ._native import Model

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[int | str]


FORM_TYPES = {
    "text": "tensor(string)",
    "maps_by_text": "seq(map(string,tensor(float)))",
    "maps_by_integer": "seq(map(int64,tensor(float)))",
}


def find_forms(model: Model) -> dict[str, str]:
    """The outputs that are not tensors of numbers in ONNX, and what they are."""
    entries = model._metadata.items()
    return {key.removeprefix("form."): form for key, form in entries if key.startswith("form.")}


def convert_outputs(model: Model, forms: dict[str, str], outputs: dict[str, Any]) -> dict[str, Any]:
    """Gives classes as their names, and each row of a ZipMap as a dict."""
    for name, form in forms.items():
        labels = next(tensor.labels for tensor in model.outputs if tensor.name == name)
        array = outputs[name] if isinstance(outputs[name], np.ndarray) else outputs[name].numpy()
        if form == "text":
            outputs[name] = np.array(labels, object)[array]
        else:
            keys = labels if form == "maps_by_text" else list(map(int, labels))
            outputs[name] = [dict(zip(keys, row, strict=True)) for row in array.tolist()]
    return outputs


def describe(tensor: TensorInfo, form: str | None = None) -> NodeArg:
    if form:
        return NodeArg(tensor.name, FORM_TYPES[form], list(tensor.shape) if form == "text" else [])
    name = {"float32": "float", "float64": "double"}.get(tensor.dtype.name, tensor.dtype.name)
    return NodeArg(tensor.name, f"tensor({name.replace('_', '')})", list(tensor.shape))


def compile_for(providers: Mapping[str, Any], model: Any, options: dict[str, Any]) -> Model:
    from . import compile

    if [name for name in providers if name in (CPU, CUDA)][:1] == [CUDA]:
        device = int(providers[CUDA].get("device_id", 0))
        try:
            return compile(model, target="cuda", device=device, **options)
        except LoadError:
            if CPU not in providers:
                raise
    return compile(model, **options)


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
        options.setdefault("threads", getattr(sess_options, "intra_op_num_threads", 0))
        wanted = {
            each if isinstance(each, str) else each[0]: {} if isinstance(each, str) else each[1]
            for each in providers or [CPU]
        }
        wanted |= dict(zip(wanted, provider_options or [], strict=False))
        self.model = compile_for(wanted, path_or_bytes, options)
        self._forms = find_forms(self.model)

    def get_inputs(self) -> list[NodeArg]:
        return list(map(describe, self.model.inputs))

    def get_outputs(self) -> list[NodeArg]:
        return [describe(tensor, self._forms.get(tensor.name)) for tensor in self.model.outputs]

    def get_providers(self) -> list[str]:
        return [CPU if self.model.device is None else CUDA]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        types = {tensor.name: tensor.dtype for tensor in self.model.inputs}
        outputs = self.model.run(
            {
                name: np.array(value, types.get(name)) if isinstance(value, list) else value
                for name, value in input_feed.items()
            }
        )
        outputs = convert_outputs(self.model, self._forms, outputs)
        for name in output_names or []:
            if name not in outputs:
                raise RunError(f"the model has no output {name!r}; its outputs are {list(outputs)}")
        return [outputs[name] for name in output_names or [t.name for t in self.model.outputs]]
