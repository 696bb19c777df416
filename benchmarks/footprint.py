"""Measures what a model costs besides its speed: compiling it, its size, and starting it.

Each start is a new Python process that imports an engine, loads the model and runs it once. The
times and memory are those of the whole process, with files in the operating system's cache.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from suite import BUILD, MODELS, SUITE, Model

READ_INPUTS = "import os, sys, numpy; inputs = dict(numpy.load(sys.argv[2]))"
STARTS = {
    "dlc": "import dlc; dlc.load(sys.argv[1], threads=2).run(inputs)",
    "onnxruntime": "import onnxruntime as ort; options = ort.SessionOptions(); "
    "options.intra_op_num_threads = 2; "
    "ort.InferenceSession(sys.argv[1], options).run(None, inputs)",
    "python": "pass",
}
# The kernel's own account of a child would include this process, from before the child's exec.
REPORT = "print(*(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(SUITE))
    options = parser.parse_args()
    print(f"{'':<14}{'compiling':>16}{'size (MB)':>18}{'start (ms)':>24}{'memory (MB)':>24}")
    titles = ["s", "MB", "model", "library", *(["dlc", "ORT", "Python"] * 2)]
    print(f"{'model':<14}" + "".join(f"{title:>8}" for title in titles))
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            cells = measure(MODELS[name], Path(folder))
        print(f"{name:<14}" + "".join(f"{cell:>8.1f}" for cell in cells), flush=True)


def measure(model: Model, folder: Path) -> list[float]:
    source, library, inputs = model.fetch(), folder / "model.so", folder / "inputs.npz"
    began = time.perf_counter()
    compiler = subprocess.Popen([BUILD / "bin" / "dlc", source, "-o", library])
    _, compiler.returncode, usage = os.wait4(compiler.pid, 0)
    cells = [time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6]
    cells += [path.stat().st_size / 1e6 for path in (source, library)]

    np.savez(inputs, allow_pickle=False, **model.inputs())
    medians = []
    for engine, code in STARTS.items():
        runs = [start(code, library if engine == "dlc" else source, inputs) for _ in range(ROUNDS)]
        medians.append([statistics.median(values) for values in zip(*runs, strict=True)])
    return cells + [value for kind in zip(*medians, strict=True) for value in kind]


def start(code: str, model: Path, inputs: Path) -> tuple[float, float]:
    """Milliseconds to the first result, and megabytes at the peak."""
    program = f"{READ_INPUTS}; {code}; {REPORT}; sys.stdout.flush(); os._exit(0)"
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", program, model, inputs], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout
        kilobytes = int(process.stdout.readline())
        return (time.perf_counter() - began) * 1e3, kilobytes * 1024 / 1e6


if __name__ == "__main__":
    main()
