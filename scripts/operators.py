"""Prints docs/operators.md, from the importer's rules and the list of refused node tests."""

import copy
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

ROOT = Path(__file__).resolve().parent.parent
# These expect numpy's own random numbers.
LEFT_OUT = ("bernoulli", "training_dropout")
INTRODUCTION = """# Operators

<!-- `make docs` writes this page with scripts/operators.py. -->

Of the {total:,} deterministic node tests of ONNX {version}, each compiled with no input value
known, dlc refuses {refused} and passes {passed:,}. Another {corrected} pass against results that
scripts/operators.py computes, since the stored ones are undefined, too inexact or against the text:
out-of-range casts to 2 and 4 bits, the inverse DFT, one attention in fp16 and one dilated average.
[ONNX models](onnx.md) has the limits.

An operator is imported by a *rule*, by expanding the standard's *function* for it, or not at all.

| Operator | Imported by | Node tests passed |
|---|---|---|"""


@cache
def _make_node_tests() -> dict[str, TestCase]:
    with np.errstate(all="ignore"):
        return {case.name.removeprefix("test_"): case for case in load_model_tests(kind="node")}


def load_node_model(name: str) -> onnx.ModelProto:
    return copy.deepcopy(cast(onnx.ModelProto, _make_node_tests()[name].model))


def get_tolerances(name: str) -> dict[str, float]:
    return {"rtol": _make_node_tests()[name].rtol, "atol": _make_node_tests()[name].atol}


def _to_value(stored: Any) -> Any:
    """An array, a list of them, or None."""
    if isinstance(stored, list):
        return list(map(_to_value, stored))
    if isinstance(stored, onnx.TensorProto):
        return onnx.numpy_helper.to_array(stored)
    return None if stored is None else np.array(stored)


def _invert_exactly(inputs: list[Any], expected: list[Any]) -> list[Any]:
    """The stored results have rounding errors of 2e-7 where the true ones are 0."""
    exact = np.fft.ifft(inputs[0].astype(float) @ [1, 1j], axis=1)
    return [np.stack([exact.real, exact.imag], -1).astype(np.float32)]


def _attend_exactly(inputs: list[Any], expected: list[Any]) -> list[Any]:
    """The stored results were rounded to fp16 at each step, and are up to 0.09% off."""
    queries, keys, values = (x.astype(float) for x in inputs)
    weights = np.tril(np.exp(queries @ keys.mT / queries.shape[-1] ** 0.5))
    return [(weights / weights.sum(-1, keepdims=True) @ values).astype(np.float16)]


def _wrap_around(inputs: list[Any], expected: list[Any]) -> list[Any]:
    """Out of range the standard defines no result. dlc keeps the low bits, as for wider types."""
    return [inputs[0].astype(np.int8).astype(expected[0].dtype)]


def _average_by_definition(inputs: list[Any], expected: list[Any]) -> list[Any]:
    """The stored results also divide by the taps that `ceil_mode` adds, which are not padding."""
    (x,), (stored,) = inputs, expected
    means = np.empty_like(stored)
    for place in np.ndindex(stored.shape[2:]):
        means[0, 0][place] = x[0, 0][tuple(slice(3 * i, 3 * i + 9, 2) for i in place)].mean()
    return [means]


CORRECTIONS = {
    "dft_inverse*": _invert_exactly,
    "attention_4d_causal_fp16_expanded": _attend_exactly,
    "cast*_FLOAT*_to_*INT[24]*": _wrap_around,
    "averagepool_3d_dilations_large_*pad_is_1_ceil_mode_is_True": _average_by_definition,
}


def load_node_test(name: str) -> Iterator[tuple[list[Any], list[Any]]]:
    """Each set of inputs, with its expected outputs."""
    for stored in _make_node_tests()[name].data_sets or []:
        inputs, expected = (_to_value(list(each)) for each in stored)
        for pattern, correct in CORRECTIONS.items():
            if fnmatch(name, pattern):
                expected = correct(inputs, expected)
        yield inputs, expected


def takes_only_numbers(name: str) -> bool:
    """Whether a library has the same inputs and outputs as the test."""
    graph = load_node_model(name).graph
    kinds = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    return not kinds & {onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING}


def read_refusals() -> list[tuple[str, str]]:
    """Patterns for the names of node tests, each with words of its error."""
    lines = (ROOT / "python" / "tests" / "onnx_refusals.txt").read_text().splitlines()
    pairs = (line.partition(" ") for line in lines if line and not line.startswith("#"))
    return [(pattern, cause.strip()) for pattern, _, cause in pairs]


def list_node_tests() -> list[str]:
    return sorted(name for name in _make_node_tests() if not name.startswith(LEFT_OUT))


def list_plain_node_tests() -> list[str]:
    """Those that pass, and that a program can run with tensors of numbers alone."""
    patterns = [pattern for pattern, _ in read_refusals()]
    names = [name for name in list_node_tests() if not any(fnmatch(name, p) for p in patterns)]
    return list(filter(takes_only_numbers, names))


def full_name(domain: str, name: str) -> str:
    return f"{domain}.{name}" if domain else name


def find_subject(test: str) -> str:
    """The operator that a test is about, also where the test spells out its function."""
    whole = re.sub(r"_expanded.*", "", test)
    node = load_node_model(whole).graph.node[-1]
    return full_name(node.domain, node.op_type)


def write_page() -> str:
    ways = {
        full_name(schema.domain, schema.name): "function"
        if schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]
        else "-"
        for schema in onnx.defs.get_all_schemas()
    }
    command = [str(ROOT / "build" / "bin" / "dlc-translate"), "--list-onnx-operators"]
    ways |= dict.fromkeys(subprocess.check_output(command, input="", text=True).split(), "rule")

    refusals = read_refusals()
    results = defaultdict(list)
    for test in list_node_tests():
        results[find_subject(test)].append(not any(fnmatch(test, name) for name, _ in refusals))

    everything = [passes for tests in results.values() for passes in tests]
    corrected = sum(any(fnmatch(test, p) for p in CORRECTIONS) for test in list_node_tests())
    counts = {"total": len(everything), "refused": everything.count(False), "corrected": corrected}
    lines = [
        INTRODUCTION.format(passed=sum(everything) - corrected, version=onnx.__version__, **counts)
    ]
    for name, way in sorted(ways.items()):
        tests = results[name]
        lines.append(f"| {name} | {way} | {f'{sum(tests)} of {len(tests)}' if tests else ''} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(write_page(), end="")
