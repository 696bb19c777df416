"""Checks dlc's libraries on a GPU, and times them. Each step is a command of its own.

It needs NumPy, ONNX Runtime and PyTorch, and the files that pack.py put beside it.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from answers import check_answers
from library import Gpu
from timing import race_all
from tuning import sweep

HERE = Path(__file__).resolve().parent
LIMIT_SECONDS = 450
Step = Callable[[argparse.Namespace], int]


def answers(arguments: argparse.Namespace) -> int:
    """All node tests, and larger kernels in each precision."""
    repeats = 1 if arguments.once else 3
    return check_answers(HERE, arguments.every, repeats, arguments.processes)


def sanitizer(arguments: argparse.Namespace) -> int:
    """A share of the answers under compute-sanitizer."""
    again = [sys.executable, __file__, "answers", "--inside", "--every=32", "--once"]
    if arguments.rehearse:
        print("compute-sanitizer: not run in a rehearsal; the same checks follow without it")
        return subprocess.call([*again, "--rehearse"])
    program = shutil.which("compute-sanitizer", path=f"{os.getenv('PATH')}:/usr/local/cuda/bin")
    if not program:
        print("compute-sanitizer: NOT RUN, since it is not installed")
        return 1
    again.append(f"--processes={max(arguments.processes // 3, 1)}")
    tools = [
        subprocess.Popen([program, f"--tool={tool}", "--error-exitcode=1", *again])
        for tool in ("memcheck", "racecheck", "synccheck")
    ]
    return sum(tool.wait() for tool in tools)


def python(arguments: argparse.Namespace) -> int:
    """The Python package with PyTorch's tensors, streams and threads; training; generation."""
    sys.path.insert(0, str(HERE / "python"))
    from interop import check_interop

    return check_interop()


def times(arguments: argparse.Namespace, compiles: bool = True) -> int:
    """The timed models against PyTorch, eager and compiled."""
    print("Ratios above 1 mean that dlc is faster; a product's eager time is cuBLAS's")
    return race_all(HERE / "timed", arguments.rehearse, compiles)


def verdict(arguments: argparse.Namespace) -> int:
    """The kernels, a share of the node tests, and the times against eager PyTorch."""
    arguments.every *= 16
    return answers(arguments) + times(arguments, compiles=False)


def schedules(arguments: argparse.Namespace) -> int:
    """Each kernel of the timed models under each schedule."""
    return sweep(
        HERE, arguments.results / "schedules.jsonl", arguments.processes, arguments.rehearse
    )


STEPS: dict[str, Step] = {
    step.__name__: step for step in (verdict, answers, sanitizer, python, times, schedules)
}


def supervise(arguments: argparse.Namespace) -> int:
    """Runs the step with a time limit, and copies what it prints to a file as it goes."""
    limit = [] if arguments.rehearse else ["timeout", str(LIMIT_SECONDS)]
    command = [*limit, sys.executable, "-u", *sys.argv, "--inside"]
    arguments.results.mkdir(exist_ok=True)
    start = time.monotonic()
    with (
        (arguments.results / f"{arguments.step}.txt").open("w") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as run,
    ):
        for line in run.stdout or ():
            line = f"{time.monotonic() - start:5.1f} s  {line}"
            for file in (sys.stdout, log):
                print(line, end="", file=file, flush=True)
    print(f"{arguments.step}: {'FAILED' if run.returncode else 'passed'}")
    return run.returncode


def main() -> int:
    described = "\n".join(f"{name:10} {step.__doc__}" for name, step in STEPS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=described, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("--results", type=Path, default=HERE / "results", help="a folder")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--every", type=int, default=1, help="take only each Nth node test")
    parser.add_argument("--once", action="store_true", help="run nothing twice")
    parser.add_argument("--rehearse", action="store_true", help="on the PTX interpreter")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.inside:
        return supervise(arguments)
    gpu = Gpu()
    if arguments.rehearse != (gpu.name == "PTX interpreter"):
        parser.error(f"the GPU is '{gpu.name}', and --rehearse is for the interpreter")
    print(f"GPU: {gpu.name}")
    return min(STEPS[arguments.step](arguments), 1)


if __name__ == "__main__":
    sys.exit(main())
