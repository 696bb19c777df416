"""Times large matrix products against the processor's measured multiply-add peak."""

import argparse
import ctypes
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import dlc
from engines import TOLERANCE, Runner, onnxruntime_runner, race, relative_error, time_round
from single import write_operator
from suite import HERE

SHAPES = ["128x768x3072", "512x1024x1024", "1024x1024x1024", "2048x2048x2048"]
PEAK_STEPS = 200_000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", metavar="MxKxN", default=SHAPES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu", default="native")
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()

    print(f"GFLOP/s with {options.threads} thread(s) and --cpu {options.cpu}.\n")
    print(f"{'M x K x N':<17}{'right operand':<15}{'peak':>7}{'dlc':>15}{'onnxruntime':>15}")
    with tempfile.TemporaryDirectory() as folder:
        peak = build_peak(Path(folder), options.cpu, options.threads)
        for shape in options.shapes:
            for constant in (True, False):
                race_product(Path(folder, "matmul.onnx"), shape, constant, peak, options)
    return 0


def race_product(
    path: Path, shape: str, constant: bool, peak: Callable[[], float], options: argparse.Namespace
) -> None:
    m, k, n = map(int, shape.split("x"))
    inputs = write_operator(path, "MatMul", (m, k), (k, n), constant)
    compiled = dlc.compile(path, cpu=options.cpu, threads=options.threads)
    engines: dict[str, Runner] = {
        "dlc": partial(compiled.run, inputs),
        "onnxruntime": onnxruntime_runner(path, inputs, options.threads),
    }
    error = relative_error(engines["dlc"](), engines["onnxruntime"]())
    if not error <= TOLERANCE:
        sys.exit(f"{shape}: the relative error is {error:.1e}")

    # The peak drifts, so it is measured on both sides of each race.
    before = peak()
    seconds = race(engines, options.rounds)
    best = max(before, peak(), peak()) / 1e9
    rates = [2 * m * k * n / seconds[name] / 1e9 for name in engines]
    cells = "".join(f"{rate:>9.1f} {rate / best:>5.0%}" for rate in rates)
    print(f"{shape:<17}{'constant' if constant else 'input':<15}{best:>7.1f}{cells}", flush=True)


def build_peak(folder: Path, cpu: str, threads: int) -> Callable[[], float]:
    """The result measures how many operations `threads` threads can do in a second."""
    library = folder / "peak.so"
    flags = ["-O2", f"-march={cpu}", "-shared", "-fPIC"]
    subprocess.check_call(["clang-22", *flags, HERE / "peak.c", "-o", library])
    multiply_add = ctypes.CDLL(str(library)).multiply_add
    multiply_add.argtypes, multiply_add.restype = [ctypes.c_long], ctypes.c_double
    burst = partial(multiply_add, PEAK_STEPS)
    pool = ThreadPoolExecutor(threads)
    return lambda: sum(burst() / seconds for seconds in pool.map(time_round, [burst] * threads))


if __name__ == "__main__":
    sys.exit(main())
