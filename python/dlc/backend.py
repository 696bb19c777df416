"""ONNX's backend API, for tools and test suites that take one. It needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import dlc
from dlc_runtime._cuda import get_gpu

from ._variants import Variants


class BackendRep(base.BackendRep):
    def __init__(self, variants: Variants) -> None:
        self.variants, self.model = variants, variants.model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes arrays by name or in the graph's order, or a single array."""
        if isinstance(inputs, np.ndarray | np.generic):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            names = [tensor.name for tensor in self.variants.declared.inputs]
            if len(inputs) != len(names):
                raise dlc.RunError(f"{len(inputs)} inputs are given for {names}")
            inputs = dict(zip(names, inputs, strict=True))
        results = self.variants.run(inputs)
        names = [tensor.name for tensor in self.variants.declared.outputs]
        return base.namedtupledict("Outputs", names)(*(results[name] for name in names))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        kind, _, number = device.partition(":")
        if kind != "CUDA":
            return kind == "CPU"
        try:
            get_gpu(int(number or 0))
        except dlc.Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> BackendRep:
        """Compiles the model. Of the options, it heeds those that `dlc.compile` has."""
        if not cls.supports_device(device):
            raise dlc.CompileError(f"the device {device!r} is not supported")
        heeded = "dims", "shapes", "cpu", "gpu", "precision", "external_weights", "threads", "seed"
        known = {key: options[key] for key in heeded if key in options}
        if device.startswith("CUDA"):
            known |= {"target": "cuda", "device": int(device.partition(":")[2] or 0)}
        return BackendRep(Variants(model, known))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(names, inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        graph = helper.make_graph(
            [node],
            "node",
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in arrays.items()
            ],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        newest = onnx.defs.C.schema_version_map().get(node.domain, (1, 1))[1]
        opset = helper.make_opsetid(node.domain, options.get("opset_version", newest))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
