"""Makes each size of each operator's case ten times as large, and lists what grows the most.

A job that is linear in a size should take ten times as long, or more once it leaves the cache.
"""

import argparse
import ctypes
import tempfile
from functools import partial
from pathlib import Path

import onnx

import dlc
from compare import list_cases
from engines import time_round
from recipe import Case, Size, draw_sizes

FACTOR = 10
SIZES = ["rows", "columns", "height", "tokens", "samples"]


def count_resident_bytes() -> int:
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def measure(case: Case, path: Path) -> tuple[float, int, int]:
    """The seconds of a call, the bytes that the context keeps, and those of the tensors."""
    model, inputs = case.build(is_dynamic=True)
    onnx.save(model, path)
    run = partial(dlc.compile(path, cache=False, threads=1).run, inputs)
    before = count_resident_bytes()
    tensors = sum(array.nbytes for array in [*inputs.values(), *run().values()])
    return time_round(run, 0.002), max(count_resident_bytes() - before, 0), tensors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--seed", type=int, default=0, help="draws other shapes")
    arguments = parser.parse_args()
    usual = draw_sizes(arguments.seed, is_large=True)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        larger = {
            name: list_cases(usual | {name: Size(FACTOR * usual[name], name)}, arguments.pattern)
            for name in SIZES
        }
        for case in list_cases(usual, arguments.pattern):
            grown = {name: next(cases) for name, cases in larger.items()}
            names = [name for name in SIZES if name in case.list_open_sizes()]
            first = measure(case, path)[0] if names else 0
            for name in names:
                seconds, kept, tensors = measure(grown[name], path)
                rows.append((case.name, name, seconds / first, kept / tensors, kept / 1e6))
    for column, title in {2: "time", 3: "memory"}.items():
        print(f"\n{'By ' + title:<40}{'Size':<9}{'Time':>8}{'Memory over tensors':>21}{'MB':>7}")
        for name, size, time, share, megabytes in sorted(rows, key=lambda r: r[column])[:-16:-1]:
            print(f"{name[-39:]:<40}{size:<9}{time:7.1f}x{share:20.1f}x{megabytes:7.0f}")


if __name__ == "__main__":
    main()
