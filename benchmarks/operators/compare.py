"""Races each imported operator against ONNX Runtime, and lists the worst first."""

import argparse
import json
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import onnxruntime

import dlc
from engines import Runner, onnxruntime_runner, relative_error, time_round
from extensions import list_extensions
from recipe import Case, Size, draw_sizes
from standard import GROUPS

ROUNDS, CLOSE_ROUNDS, ROUND_SECONDS = 2, 8, 0.003
# Below this, a call is mostly the overhead of Python.
NOTICEABLE_SECONDS = 20e-6
# Quantised results may round the other way. The tests have the tight bounds.
TOLERANCE = 2e-2


class Result(NamedTuple):
    name: str
    setting: str
    ours: float
    theirs: float

    @property
    def speed(self) -> float:
        return self.theirs / self.ours


def list_cases(sizes: dict[str, Size], pattern: str = "") -> Iterator[Case]:
    cases = (case for group in [*GROUPS, list_extensions] for case in group(sizes))
    return (case for case in cases if re.search(pattern, case.name))


def list_uncovered() -> list[str]:
    """ZipMap and Detach compute nothing."""
    page = Path(__file__).parents[2] / "docs" / "operators.md"
    imported = re.findall(r"^\| (\S+) \| (?:rule|function) ", page.read_text(), re.MULTILINE)
    covered = {case.operator for case in list_cases(draw_sizes(0, is_large=False))}
    return sorted({*imported} - covered - {"ai.onnx.ml.ZipMap", "dlc.Detach"})


def time_in_turns(engines: Sequence[Callable[[], Runner]]) -> list[float]:
    """Each engine's best round. A close race gets more, since a busy host spoils some.

    An engine lives only for its turn, so that its threads do not spin into the next.
    """
    best = [float("inf")] * len(engines)
    for done in range(CLOSE_ROUNDS):
        if done >= ROUNDS and not 0.3 < best[1] / best[0] < 1.2:
            break
        times = [time_round(start(), ROUND_SECONDS) for start in engines]
        best = [min(pair) for pair in zip(best, times, strict=True)]
    return best


def race(case: Case, size: str, threads: list[int], path: Path) -> Iterator[Result]:
    library = path.with_suffix(".so")
    for is_dynamic in [False, True] if case.list_open_sizes() else [False]:
        model, inputs = case.build(is_dynamic)
        onnx.save(model, path)
        try:
            expected = onnxruntime_runner(path, inputs, 1)()
        except Exception as error:
            print(f"{case.name}: ONNX Runtime does not run it: {str(error)[-100:]}")
            return
        distance = relative_error(dlc.compile(path, library, threads=1).run(inputs), expected)
        if distance > TOLERANCE and not case.is_random:
            print(f"{case.name}: the results differ by {distance:.1e}")

        def start_dlc(count: int, inputs: Any = inputs) -> Runner:
            return partial(dlc.load(library, threads=count).run, inputs)

        for count in threads:
            engines = [partial(start_dlc, count), partial(onnxruntime_runner, path, inputs, count)]
            setting = f"{size}, {'dynamic' if is_dynamic else 'static'}, {count} threads"
            yield Result(case.name, setting, *time_in_turns(engines))


def report(results: list[Result], count: int) -> None:
    noticeable = [r for r in results if max(r.ours, r.theirs) > NOTICEABLE_SECONDS]
    worst: dict[str, Result] = {}
    for result in sorted(noticeable, key=lambda r: r.speed):
        worst.setdefault(result.name, result)
    print(f"{'The worst setting of each':<64}{'dlc (µs)':>10}{'ORT (µs)':>10}{'Speed':>8}")
    for r in list(worst.values())[:count]:
        print(
            f"{r.name[-35:]:<36}{r.setting:<28}"
            f"{r.ours * 1e6:10.0f}{r.theirs * 1e6:10.0f}{r.speed:7.2f}x"
        )
    for label, chosen in {"races": results, "over 20 µs": noticeable}.items():
        speeds = [r.speed for r in chosen] or [float("nan")]
        print(
            f"{len(chosen)} {label}: geometric mean {statistics.geometric_mean(speeds):.2f}x, "
            f"{sum(speed < 0.8 for speed in speeds)} below 0.8x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--seed", type=int, default=0, help="draws other shapes")
    parser.add_argument(
        "--sizes", nargs="+", choices=["small", "large"], default=["small", "large"]
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--worst", type=int, default=40, help="how many cases to list")
    parser.add_argument("--json", type=Path, help="a file for all the times")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    if missing := list_uncovered():
        raise SystemExit(f"these operators have no case: {', '.join(missing)}")
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for size in arguments.sizes:
            for case in list_cases(draw_sizes(arguments.seed, size == "large"), arguments.pattern):
                results += race(case, size, arguments.threads, path)
    if arguments.json:
        arguments.json.write_text(json.dumps(results))
    report(results, arguments.worst)


if __name__ == "__main__":
    main()
