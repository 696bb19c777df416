"""Measures the rounding error of whole pretrained models, against the same in double precision.

The plain column is for weights that are inputs, which get neither Winograd's form nor pairing.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import dlc
from engines import relative_error
from suite import MODELS, Arrays

PRETRAINED = ["resnet18", "resnet50", "vit", "minilm", "bert", "wav2vec2", "whisper", "rapidocr"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=PRETRAINED)
    print(f"Relative L2 error.\n\n{'model':<14}{'default':>10}{'plain':>10}{'ratio':>8}")
    for name in parser.parse_args().models:
        path, inputs = MODELS[name].fetch(), MODELS[name].inputs()
        exact = run(*to_double(onnx.load(path), inputs))
        default = relative_error(dlc.compile(path).run(inputs), exact)
        plain = relative_error(run(*make_weights_inputs(onnx.load(path), inputs)), exact)
        print(f"{name:<14}{default:>10.1e}{plain:>10.1e}{default / plain:>8.1f}")


def run(model: onnx.ModelProto, inputs: Arrays) -> Arrays:
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        return dict(dlc.compile(path).run(inputs))


def to_double(model: onnx.ModelProto, inputs: Arrays) -> tuple[onnx.ModelProto, Arrays]:
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT:
            wide = numpy_helper.to_array(tensor).astype(np.float64)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
    del graph.value_info[:]
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = TensorProto.DOUBLE
    return model, {k: x.astype(np.float64) if x.dtype.kind == "f" else x for k, x in inputs.items()}


def make_weights_inputs(model: onnx.ModelProto, inputs: Arrays) -> tuple[onnx.ModelProto, Arrays]:
    graph, inputs = model.graph, dict(inputs)
    for tensor in [tensor for tensor in graph.initializer if len(tensor.dims) >= 2]:
        if tensor.data_type == TensorProto.FLOAT:
            inputs[tensor.name] = numpy_helper.to_array(tensor)
            shape = list(tensor.dims)
            graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, shape))
            graph.initializer.remove(tensor)
    return model, inputs


if __name__ == "__main__":
    main()
