"""Races dlc's Adam step against PyTorch's, after checking five steps of SGD against it.

Run it with the Python that has PyTorch, as `make bench-training` does.
"""

import argparse
import copy
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import dlc
from engines import race
from race import print_row
from trainees import SMALL, TRAINEES, export, make_step, prepare

TOLERANCE = 1e-4

# Each takes three steps in a process of its own, and prints its peak.
FOOTPRINTS = {
    "dlc": """import dlc, numpy
data = numpy.load(path + ".npz")
step = partial(dlc.Trainer(path, "cross_entropy", threads=threads).step, data["x"], data["y"])""",
    "eager": """import torch, trainees
torch.set_num_threads(threads)
network, x, y = trainees.prepare(name)
step = trainees.make_step(network, torch.optim.Adam(network.parameters()), x, y)""",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=TRAINEES, default=list(TRAINEES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--quick", action="store_true", help="without torch.compile and memory")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    warnings.simplefilter("ignore")

    print(f"Median milliseconds of an Adam step on {options.threads} threads.\n")
    times, peaks = ["dlc", "eager", "compiled"], ["dlc (MB)", "eager (MB)"]
    print_row("model", *times, "over eager", "error", "compile (s)", *peaks)
    with tempfile.TemporaryDirectory() as folder:
        speedups = {
            name: race_trainee(name, Path(folder, "model.onnx"), options) for name in options.models
        }
    small = [speedup for name, speedup in speedups.items() if name in SMALL and speedup]
    if small:
        mean = statistics.geometric_mean(small)
        print(f"\nGeometric mean over eager, on {len(small)} small networks: {mean:.2f}x")
    return 0 if all(speedups.values()) else 1


def compare_steps(network: Any, x: Any, labels: Any, path: Path) -> float:
    """How far apart losses and weights end, the latter as a share of how far they moved.

    In float64, so that rounding cannot tip a ReLU or a pool the other way.
    """
    network, x = copy.deepcopy(network).double(), x[:8].double() if x.is_floating_point() else x[:8]
    export(copy.deepcopy(network), x, path)
    trainer = dlc.Trainer(path, "cross_entropy", dlc.SGD(0.01, momentum=0.9))
    step = make_step(network, torch.optim.SGD(network.parameters(), 0.01, 0.9), x, labels[:8])
    # Exporting runs the network once, which moves its running statistics.
    start = {name: network.state_dict()[name].numpy().copy() for name in trainer.parameters()}
    trainer.set_parameters(start)
    errors = [abs(trainer.step(x.numpy(), labels[:8].numpy()) / step() - 1) for _ in range(5)]
    actual = trainer.parameters()
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            # The bias of attention's keys has no gradient, and moves only by rounding.
            moved = max(float(np.linalg.norm(tensor.numpy() - start[name])), 1e-9)
            errors.append(float(np.linalg.norm(tensor.numpy() - actual[name]) / moved))
    return float(np.max(errors))


def measure_peak(engine: str, name: str, path: Path, threads: int) -> str:
    program = f"""from functools import partial
name, path, threads = {name!r}, {str(path)!r}, {threads}
{FOOTPRINTS[engine]}
step(), step(), step()
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])"""
    kilobytes = subprocess.check_output([sys.executable, "-c", program])
    return f"{int(kilobytes) * 1024 / 1e6:.0f}"


def race_trainee(name: str, path: Path, options: argparse.Namespace) -> float | None:
    """Prints a row. Returns dlc's speed over that of eager PyTorch, or None after a failure."""
    network, x, labels = prepare(name)
    error = compare_steps(network, x, labels, path)
    export(copy.deepcopy(network), x, path)
    np.savez(f"{path}.npz", x=x, y=labels)
    start = time.perf_counter()
    trainer = dlc.Trainer(path, "cross_entropy", dlc.Adam(1e-6), threads=options.threads)
    compile_seconds = time.perf_counter() - start

    # The rate is small, since a network that has learnt its batch has gradients of zero.
    steps: dict[str, Callable[[], Any]] = {"dlc": partial(trainer.step, x.numpy(), labels.numpy())}
    for engine in ["eager"] if options.quick else ["eager", "compiled"]:
        own = copy.deepcopy(network)
        optimizer = torch.optim.Adam(own.parameters(), 1e-6, fused=engine == "compiled" or None)
        steps[engine] = make_step(
            own if engine == "eager" else torch.compile(own), optimizer, x, labels
        )
    first = [step() for step in steps.values()]
    if not (error <= TOLERANCE and np.ptp(first) <= TOLERANCE):
        print_row(name, f"differs from PyTorch by {error:.1e}, with first losses {first}")
        return None

    seconds = race(steps, options.rounds)
    speedup = seconds["eager"] / seconds["dlc"]
    print_row(
        name,
        *(
            f"{seconds[e] * 1e3:#.4g}" if e in seconds else "-"
            for e in ["dlc", "eager", "compiled"]
        ),
        f"{speedup:.2f}x",
        f"{error:.1e}",
        f"{compile_seconds:.1f}",
        *(
            "-" if options.quick else measure_peak(e, name, path, options.threads)
            for e in FOOTPRINTS
        ),
    )
    return speedup


if __name__ == "__main__":
    sys.exit(main())
