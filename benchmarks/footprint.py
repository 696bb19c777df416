"""Measures what a model costs besides its speed: compiling it, its size, and starting it.

Each start is a new Python process that imports an engine, loads the model and runs it once, with
files in the operating system's cache. It is timed whole, and from when Python and NumPy are up.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from suite import MODELS, SUITE, Model, measure_compiling

READ_INPUTS = (
    "import os, sys, time, numpy; inputs = dict(numpy.load(sys.argv[2])); "
    "began = time.perf_counter()"
)
STARTS = {
    "dlc": "import dlc; dlc.load(sys.argv[1], threads=2).run(inputs)",
    "onnxruntime": "import onnxruntime as ort; options = ort.SessionOptions(); "
    "options.intra_op_num_threads = 2; "
    "ort.InferenceSession(sys.argv[1], options).run(None, inputs)",
}
# The kernel's own account of a child would include this process, from before the child's exec.
REPORT = (
    "print(time.perf_counter() - began, "
    "*(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
)
ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(SUITE))
    options = parser.parse_args()
    groups = ["compiling", "size (MB)", "process (ms)", "engine (ms)", "memory (MB)"]
    print(" " * 14 + "".join(f"{group:>16}" for group in groups))
    titles = ["s", "MB", "model", "library", *(["dlc", "ORT"] * 3)]
    print(f"{'model':<14}" + "".join(f"{title:>8}" for title in titles))
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            cells = measure(MODELS[name], Path(folder))
        print(f"{name:<14}" + "".join(f"{cell:>8.1f}" for cell in cells), flush=True)


def measure(model: Model, folder: Path) -> list[float]:
    source, library, inputs = model.fetch(), folder / "model.so", folder / "inputs.npz"
    cells = list(measure_compiling(source, library))
    cells += [path.stat().st_size / 1e6 for path in (source, library)]

    np.savez(inputs, allow_pickle=False, **model.inputs())
    medians = []
    for engine, code in STARTS.items():
        runs = [start(code, library if engine == "dlc" else source, inputs) for _ in range(ROUNDS)]
        medians.append([statistics.median(values) for values in zip(*runs, strict=True)])
    return cells + [value for kind in zip(*medians, strict=True) for value in kind]


def start(code: str, model: Path, inputs: Path) -> tuple[float, float, float]:
    """Milliseconds to the first result, in all and in the engine, and megabytes at the peak."""
    program = f"{READ_INPUTS}; {code}; {REPORT}; sys.stdout.flush(); os._exit(0)"
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", program, model, inputs], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout
        seconds, kilobytes = map(float, process.stdout.readline().split())
        return (time.perf_counter() - began) * 1e3, seconds * 1e3, kilobytes * 1024 / 1e6


if __name__ == "__main__":
    main()
