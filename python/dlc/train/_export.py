"""Puts trained parameters back into the ONNX model that they came from."""

import copy
import secrets
from collections.abc import Collection
from pathlib import Path

import onnx
from onnx import numpy_helper

from dlc_runtime._arrays import Arrays

from .._files import replacing
from ._names import LOSS, STEP_OUTPUT, TARGET
from ._notes import DataNotes

# Protobuf's limit is 2 GiB.
MOST_INLINE_BYTES = 2_000_000_000


def load(path: Path, parameters: Collection[str]) -> onnx.ModelProto:
    """Each of `parameters` is then an initializer, also if the exporter tied it to another."""
    if path.suffix.lower() == ".onnxtxt":
        model = onnx.parser.parse_model(path.read_text("utf-8-sig"))
    else:
        model = onnx.load(path, "protobuf")
    graph = model.graph
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "Identity" and node.output[0] in parameters:
            twin = graph.initializer.add()
            twin.CopyFrom(initializers[node.input[0]])
            twin.name = node.output[0]
            graph.node.remove(node)
    return model


def read_initializers(path: Path, names: Collection[str]) -> Arrays:
    tensors = load(path, names).graph.initializer
    return {each.name: numpy_helper.to_array(each) for each in tensors if each.name in names}


def leave_training_mode(graph: onnx.GraphProto) -> None:
    dropped = set()
    for node in graph.node:
        if node.op_type == "Dropout":
            del node.input[2:]
        if node.op_type == "BatchNormalization":
            dropped.update(node.output[1:])
            del node.output[1:]
        for attribute in node.attribute:
            if node.op_type == "BatchNormalization" and attribute.name == "training_mode":
                attribute.i = 0
            if attribute.HasField("g"):
                leave_training_mode(attribute.g)
    for values in (graph.output, graph.value_info):
        for value in [value for value in values if value.name in dropped]:
            values.remove(value)


def keep_inference(model: onnx.ModelProto) -> None:
    """Drops what the export of a PyTorch module has only for training."""
    graph = model.graph
    if graph.output[-1].name != STEP_OUTPUT:
        return
    for ports in graph.input, graph.output:
        for port in [port for port in ports if port.name in (TARGET, LOSS, STEP_OUTPUT)]:
            ports.remove(port)
    needed, kept = {port.name for port in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            kept.append(copy.deepcopy(node))
            needed.update(list_inputs(node))
    for node in kept:
        if node.domain == "dlc":
            node.domain, node.op_type = "", "Identity"
    del graph.node[:]
    graph.node.extend(reversed(kept))


def list_inputs(node: onnx.NodeProto) -> list[str]:
    inner = [each for attribute in node.attribute for each in attribute.g.node]
    return [*node.input, *(name for each in inner for name in list_inputs(each))]


def export(source: Path, parameters: Arrays, path: Path, notes: DataNotes) -> None:
    model = load(source, parameters)
    for tensor in model.graph.initializer:
        if tensor.name in parameters:
            tensor.CopyFrom(numpy_helper.from_array(parameters[tensor.name], tensor.name))
    leave_training_mode(model.graph)
    keep_inference(model)
    known = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, known | notes.format())

    with replacing(path) as draft:
        onnx.save(
            model,
            draft,
            "onnxtxt" if path.suffix.lower() == ".onnxtxt" else "protobuf",
            save_as_external_data=sum(len(each.raw_data) for each in model.graph.initializer)
            > MOST_INLINE_BYTES,
            # A name of its own, since the model that is replaced may need its data until then.
            location=f"{path.name}.{secrets.token_hex(4)}.data",
        )
