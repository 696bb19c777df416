"""Looks for cliffs: races dlc against ONNX Runtime on seeded matmul and convolution shapes."""

import argparse
import math
import random
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dlc
from engines import TOLERANCE, Runner, onnxruntime_runner, race, relative_error
from single import write_operator

MIN_FLOPS, MAX_FLOPS = 1e5, 4e9


@dataclass
class Case:
    operator: str
    left: tuple[int, ...]
    right: tuple[int, ...]
    flops: float
    constant: bool = True
    attributes: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        kind = "constant" if self.constant else "input"
        return f"{self.operator} {self.left} by {kind} {self.right} {self.attributes or ''}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(200))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    speedups = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in options.seeds:
            case = make_case(seed)
            ours, theirs = race_case(case, Path(folder, "case.onnx"), options)
            speedups.append(theirs / ours)
            print(f"{seed:>4} {speedups[-1]:>6.2f}x {ours * 1e6:>9.1f} us  {case}", flush=True)
    print(
        f"\nOver ONNX Runtime: lowest {min(speedups):.2f}x, geometric mean "
        f"{statistics.geometric_mean(speedups):.2f}x, highest {max(speedups):.2f}x"
    )
    return 0


def race_case(case: Case, path: Path, options: argparse.Namespace) -> tuple[float, float]:
    inputs = write_operator(
        path, case.operator, case.left, case.right, case.constant, **case.attributes
    )
    runners: dict[str, Runner] = {
        "dlc": partial(dlc.compile(path, threads=options.threads).run, inputs),
        "onnxruntime": onnxruntime_runner(path, inputs, options.threads),
    }
    error = relative_error(runners["dlc"](), runners["onnxruntime"]())
    if not error <= TOLERANCE:
        sys.exit(f"{case}: the relative error is {error:.1e}")
    # These calls are short, so short rounds hold enough of them.
    seconds = race(runners, options.rounds, round_seconds=0.02, pause_seconds=0.05)
    return seconds["dlc"], seconds["onnxruntime"]


def make_case(seed: int) -> Case:
    choices = random.Random(seed)
    while True:
        case = (make_convolution if seed % 2 else make_matmul)(choices)
        if MIN_FLOPS <= case.flops <= MAX_FLOPS:
            return case


def pick_size(choices: random.Random, largest: int) -> int:
    """Even on a logarithmic scale. Half of the larger ones are multiples of 16."""
    size: int = round(largest ** choices.random())
    return size // 16 * 16 if size > 16 and choices.random() < 0.5 else size


def make_matmul(choices: random.Random) -> Case:
    m, k, n = (pick_size(choices, 4096) for _ in range(3))
    constant = choices.random() < 0.5
    batch = () if constant or choices.random() < 0.5 else (pick_size(choices, 32),)
    return Case(
        "MatMul", (*batch, m, k), (*batch, k, n), 2 * math.prod(batch) * m * k * n, constant
    )


def make_convolution(choices: random.Random) -> Case:
    channels, features = pick_size(choices, 1024), pick_size(choices, 1024)
    height, width = (6 + pick_size(choices, 160) for _ in range(2))
    window, stride = choices.choice([1, 1, 3, 3, 3, 5, 7]), choices.choice([1, 1, 2])
    groups = choices.choice([1, 1, 1, 1, math.gcd(channels, features, 8), channels])
    features = channels if groups == channels > 1 else features
    weights = (features, channels // groups, window, window)
    attributes = {"strides": [stride] * 2, "pads": [window // 2] * 4, "group": groups}
    flops = 2 * np.prod(weights, dtype=float) * height * width / stride**2
    return Case("Conv", (1, channels, height, width), weights, float(flops), True, attributes)


if __name__ == "__main__":
    sys.exit(main())
