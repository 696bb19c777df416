"""Checks real models against ONNX Runtime. `make test-models` runs this."""

import pytest

import dlc
from engines import TOLERANCE, onnxruntime_runner, relative_error
from suite import OTHERS, SUITE, Model

pytestmark = pytest.mark.parametrize("cpu", ["native", "x86-64-v3"])


def check(model: Model, cpu: str, sizes: list[tuple[int, ...]]) -> None:
    """One library must serve all the sizes, each a batch and perhaps a length."""
    path = model.fetch()
    compiled = dlc.compile(path, cpu=cpu)
    for size in sizes:
        inputs = model.inputs(*size)
        expected = onnxruntime_runner(path, inputs, threads=1)()
        assert relative_error(compiled.run(inputs), expected) <= TOLERANCE, f"at size {size}"


def test_resnet50(cpu: str) -> None:
    check(SUITE["resnet50"], cpu, [(1,), (3,)])


def test_minilm(cpu: str) -> None:
    check(SUITE["minilm"], cpu, [(1, 1), (1, 128), (3, 37)])


@pytest.mark.parametrize("name", OTHERS)
def test_classifier(name: str, cpu: str) -> None:
    check(OTHERS[name], cpu, [(1,), (2,)])
