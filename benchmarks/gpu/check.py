"""Checks dlc's libraries on a GPU, also under compute-sanitizer, and then times them.

It needs NumPy, ONNX Runtime and PyTorch, and the files that pack.py put beside it.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from library import Array, Gpu, Library, measure_error

HERE = Path(__file__).resolve().parent
CONTENTS = json.loads((HERE / "contents.json").read_text())
STEPS = ["answers", "sanitizer", "times"]


def check_node_test(path: Path) -> None:
    """With the tolerance of ONNX's own runner."""
    stored = dict(np.load(path.with_suffix(".npz")))

    def take(prefix: str) -> list[Array]:
        return [array for key, array in stored.items() if key.startswith(prefix)]

    with Library(path) as library:
        for run in sorted({key.partition(".")[0] for key in stored}):
            expected = take(f"{run}.output.")
            results = library.run(take(f"{run}.input."), [y.dtype for y in expected])
            for i, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
                values, rtol = stored.get(f"{run}.output-values.{i}"), 1e-3
                if values is not None:
                    rtol = 2**-6 if wanted.itemsize == 2 else rtol
                    actual, wanted = values[actual], values[wanted]
                assert actual.shape == wanted.shape, f"the shape is {actual.shape}"
                np.testing.assert_allclose(actual, wanted, rtol, 1e-7)


def check_kernel(case: dict[str, Any], repeats: int) -> None:
    path = HERE / "kernels" / case["name"]
    peer = onnxruntime.InferenceSession(f"{path}.onnx", providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    with Library(path.with_suffix(".so")) as library:
        for sizes in case["sizes"]:
            inputs = {
                x.name: random.standard_normal([sizes.get(n, n) for n in x.shape], np.float32) / 4
                for x in peer.get_inputs()
            }
            expected = peer.run(None, inputs)
            # From the second time on it is a graph.
            for _ in range(repeats):
                results = library.run(list(inputs.values()), [y.dtype for y in expected])
                error = max(map(measure_error, results, expected))
                assert error <= case["tolerance"], f"the error is {error:.1e} at {sizes}"


def count_failures(kind: str, checks: Iterable[tuple[str, Callable[[], None]]]) -> int:
    outcomes = []
    for name, check in checks:
        try:
            check()
        except (AssertionError, RuntimeError) as error:
            print(f"WRONG {name}: {error}", flush=True)
            outcomes.append(False)
        else:
            outcomes.append(True)
    print(f"{kind}: {sum(outcomes)} of {len(outcomes)} right", flush=True)
    return outcomes.count(False)


def check_answers(every: int, repeats: int) -> int:
    kernels = ((c["name"], partial(check_kernel, c, repeats)) for c in CONTENTS["kernels"])
    paths = sorted(HERE.glob("nodes/*.so"))[::every]
    nodes = ((path.stem, partial(check_node_test, path)) for path in paths)
    return count_failures("kernels", kernels) + count_failures("node tests", nodes)


def sanitize(is_rehearsal: bool) -> int:
    again = [sys.executable, __file__, "answers", "--every=32", "--once"]
    if is_rehearsal:
        print("compute-sanitizer: not run in a rehearsal; the same checks follow without it")
        return subprocess.call([*again, "--rehearse"])
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(
        "compute-sanitizer", path="/usr/local/cuda/bin"
    )
    if not sanitizer:
        print("compute-sanitizer: NOT RUN, since it is not installed")
        return 1
    return sum(
        subprocess.call([sanitizer, f"--tool={tool}", "--error-exitcode=1", *again])
        for tool in ("memcheck", "racecheck", "synccheck")
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="|".join(STEPS), help="by default, all")
    parser.add_argument("--every", type=int, default=1, help="take only each Nth node test")
    parser.add_argument("--once", action="store_true", help="run nothing twice")
    parser.add_argument("--rehearse", action="store_true", help="on the PTX interpreter")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"unknown step: {', '.join(unknown)}")
    gpu = Gpu()
    if arguments.rehearse != (gpu.name == "PTX interpreter"):
        parser.error(f"the GPU is '{gpu.name}', and --rehearse is for the interpreter")
    print(f"GPU: {gpu.name}", flush=True)

    steps, failures = arguments.steps or STEPS, 0
    if "answers" in steps:
        failures += check_answers(arguments.every, 1 if arguments.once else 3)
    if "sanitizer" in steps:
        failures += sanitize(arguments.rehearse)
    if "times" in steps:
        # Here, so that the other steps do not wait for PyTorch.
        from timing import Race

        race = Race(gpu, HERE / "timed", arguments.rehearse, arguments.once)
        failures += race.run(CONTENTS["batches"], CONTENTS["side"])
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
