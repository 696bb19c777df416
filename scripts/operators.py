"""Prints docs/operators.md, from the importer's rules and the list of refused node tests."""

import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
# These expect numpy's own random numbers.
LEFT_OUT = ("bernoulli", "training_dropout")
INTRODUCTION = """# Operators

<!-- `make docs` writes this page with scripts/operators.py. -->

dlc passes {passed:,} of the {total:,} deterministic node tests of ONNX {version}, each compiled
with no input value known, and refuses the rest. Two tests of the inverse DFT are checked
against a transform in double precision, since their stored results have rounding errors above the
tolerance. [ONNX models](onnx.md) has the limits.

An operator is imported by a *rule*, by expanding the standard's *function* for it, or not at all.

| Operator | Imported by | Node tests passed |
|---|---|---|"""


def load_node_test(name: str) -> Iterator[tuple[list[NDArray[Any]], list[NDArray[Any]]]]:
    """Each set of inputs, with its expected outputs."""

    def load(folder: Path, kind: str) -> list[NDArray[Any]]:
        paths = (folder / f"{kind}_{i}.pb" for i in range(len(list(folder.glob(f"{kind}_*.pb")))))
        return [onnx.numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]

    for data in (NODE_TESTS / f"test_{name}").glob("test_data_set_*"):
        inputs, expected = load(data, "input"), load(data, "output")
        if name.startswith("dft_inverse"):
            # The stored results have rounding errors of 2e-7 where the true ones are 0.
            exact = np.fft.ifft(inputs[0].astype(float) @ [1, 1j], axis=1)
            expected = [np.stack([exact.real, exact.imag], -1).astype(np.float32)]
        yield inputs, expected


def read_refusals() -> list[tuple[str, str]]:
    """Patterns for the names of node tests, each with words of its error."""
    lines = (ROOT / "python" / "tests" / "onnx_refusals.txt").read_text().splitlines()
    pairs = (line.partition(" ") for line in lines if line and not line.startswith("#"))
    return [(pattern, cause.strip()) for pattern, _, cause in pairs]


def list_node_tests() -> list[str]:
    names = (folder.name.removeprefix("test_") for folder in NODE_TESTS.iterdir())
    return sorted(name for name in names if not name.startswith(LEFT_OUT))


def full_name(domain: str, name: str) -> str:
    return f"{domain}.{name}" if domain else name


def find_subject(test: str) -> str:
    """The operator that a test is about, also where the test spells out its function."""
    whole = re.sub(r"_expanded.*", "", test)
    node = onnx.load(NODE_TESTS / f"test_{whole}" / "model.onnx").graph.node[-1]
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
    lines = [
        INTRODUCTION.format(passed=sum(everything), total=len(everything), version=onnx.__version__)
    ]
    for name, way in sorted(ways.items()):
        tests = results[name]
        lines.append(f"| {name} | {way} | {f'{sum(tests)} of {len(tests)}' if tests else ''} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(write_page(), end="")
