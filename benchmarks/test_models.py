"""Checks real models against ONNX Runtime. `make test-models` runs this."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest

import dlc
from engines import TOLERANCE, as_list, onnxruntime_runner, onnxruntime_session, relative_error
from suite import DYNAMO, LIGHT, MODELS, OTHERS, SUITE, Arrays, Model

# Those whose images may have any height and width.
RESIZABLE = ("dinov2", "detr", "yolov3")


def check(model: Model, cpu: str, sizes: list[tuple[int, ...]]) -> dlc.Model:
    """One library must serve all the sizes, each a batch and perhaps a length."""
    compiled = dlc.compile(model.fetch(), cpu=cpu)
    for size in sizes:
        compare(compiled, model.fetch(), model.inputs(*size))
    return compiled


def compare(compiled: dlc.Model, path: Path, inputs: Arrays) -> None:
    expected = onnxruntime_runner(path, inputs, threads=2)()
    assert all(array.size for array in expected)
    assert relative_error(compiled.run(inputs), expected) <= TOLERANCE


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3"])
def test_resnet50(cpu: str) -> None:
    check(SUITE["resnet50"], cpu, [(1,), (3,)])


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3"])
def test_minilm(cpu: str) -> None:
    check(SUITE["minilm"], cpu, [(1, 1), (1, 128), (3, 37)])


@pytest.mark.parametrize("name", ["vit", "vgg16", "gpt2", *OTHERS, *DYNAMO])
def test_model(name: str) -> None:
    model = MODELS[name]
    compiled = check(model, "native", [(1, 24), (1 if name.startswith(("yolo", "ssd")) else 2, 37)])
    if name.startswith(RESIZABLE):
        cropped = model.inputs()["pixel_values"][..., :192, :160]
        compare(compiled, model.fetch(), {"pixel_values": cropped})


@pytest.mark.parametrize("name", LIGHT)
def test_light_model(name: str) -> None:
    model = LIGHT[name]
    compiled = check(model, "native", [(1,)])
    stored = onnx.load_tensor(str(model.fetch()).replace(".onnx", "_output_0.pb"))
    # The input that the standard's runner makes up.
    (tensor,) = compiled.inputs
    count = np.prod(np.array(tensor.shape))
    ramp = (np.arange(count) / count).astype(np.float32).reshape(np.array(tensor.shape))
    (actual,) = compiled.run({tensor.name: ramp}).values()
    np.testing.assert_allclose(actual, onnx.numpy_helper.to_array(stored), 2e-3, 1e-7)


Engine = Callable[[Arrays], list[np.ndarray]]


def continue_text(run: Engine, model: Model) -> list[int]:
    """Feeds a prompt and then the likeliest tokens through the cache, which starts empty."""
    tokens = [464, 3139, 286, 4881, 318]
    inputs = model.inputs(1, 0)
    for position in range(20):
        inputs["input_ids"] = np.array([[tokens[position]]])
        inputs["position_ids"] = np.array([[position]])
        inputs["attention_mask"] = np.ones((1, position + 1), np.int64)
        logits, *cache = run(inputs)
        inputs.update(zip([name for name in inputs if name.startswith("past")], cache, strict=True))
        if position + 1 == len(tokens):
            tokens.append(int(logits[0, -1].argmax()))
    return tokens


def decode(run: Engine, inputs: Arrays, tokens: list[int]) -> list[int]:
    for _ in range(12):
        (logits,) = run(inputs | {"decoder_input_ids": np.array([tokens])})
        tokens.append(int(logits[0, -1].argmax()))
    return tokens


def translate(run: Engine, model: Model) -> list[int]:
    prompt = np.array([[13959, 1566, 12, 2968, 10, 37, 629, 19, 1627, 5, 1]])
    return decode(run, {"input_ids": prompt, "attention_mask": np.ones_like(prompt)}, [0])


def transcribe(run: Engine, model: Model) -> list[int]:
    return decode(run, model.inputs(), [50258])


@pytest.mark.parametrize("exporter", ["", ".dynamo"])
@pytest.mark.parametrize(
    ("name", "generate"), [("gpt2", continue_text), ("t5", translate), ("whisper", transcribe)]
)
def test_greedy_generation(
    name: str, generate: Callable[[Engine, Model], list[int]], exporter: str
) -> None:
    model = MODELS[name + exporter]
    compiled, session = dlc.compile(model.fetch()), onnxruntime_session(model.fetch(), threads=2)
    expected = generate(lambda inputs: list(session.run(None, inputs)), model)
    assert len(set(expected)) > 3
    assert generate(lambda inputs: as_list(compiled.run(inputs)), model) == expected
