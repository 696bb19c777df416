"""Races dlc against its peers on whole models, after checking every engine's answers."""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

import dlc
from engines import (
    PEERS,
    TOLERANCE,
    CannotRunError,
    Runner,
    onnxruntime_runner,
    openvino_runner,
    race,
    relative_error,
)
from suite import GROUPS, MODELS, Arrays, Model


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=[*GROUPS, *MODELS], default=["suite"])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--cpu", default="native", help="the processor that dlc compiles for")
    parser.add_argument("--bf16", action="store_true", help="let dlc and OpenVINO use bf16")
    parser.add_argument("--static", action="store_true", help="give dlc the inputs' shapes")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--chart", metavar="FILE.svg", help="also draw the speed-ups")
    options = parser.parse_args()

    print(
        f"Median milliseconds at batch {options.batch}, {options.tokens} tokens and "
        f"{options.threads} threads; dlc has --cpu {options.cpu} and "
        f"{'fixed' if options.static else 'dynamic'} shapes.\n"
    )
    print_row("model", "dlc", *options.peers, "speed-up", "error", "compile (s)")
    names = [name for given in options.models for name in GROUPS.get(given, [given])]
    speedups = {name: race_model(MODELS[name], options) for name in names}
    measured = {name: speedup for name, speedup in speedups.items() if speedup is not None}
    if measured:
        print(
            f"\nGeometric mean over the faster peer, on {len(measured)} of {len(speedups)} "
            f"models: {statistics.geometric_mean(measured.values()):.2f}x"
        )
    if options.chart:
        draw_chart(measured, options.chart)
    return 0 if measured == speedups else 1


def race_model(model: Model, options: argparse.Namespace) -> float | None:
    """Prints a row. Returns dlc's speed over the faster peer's, or None after a failure."""
    path, inputs = model.fetch(), model.inputs(options.batch, options.tokens)
    shapes = {name: array.shape for name, array in inputs.items()} if options.static else None
    start = time.perf_counter()
    try:
        precision = "bf16" if options.bf16 else None
        compiled = dlc.compile(
            path, shapes=shapes, cpu=options.cpu, precision=precision, threads=options.threads
        )
    except dlc.Error as refusal:
        print_row(model.name, str(refusal))
        return None
    compile_seconds = time.perf_counter() - start

    exact = (model.original or model).fetch()
    expected = onnxruntime_runner(exact, inputs, options.threads)()
    peers = PEERS | (
        {"openvino": partial(openvino_runner, precision="bf16")} if options.bf16 else {}
    )
    runners: dict[str, Runner] = {"dlc": partial(compiled.run, inputs)}
    error, tolerance = relative_error(runners["dlc"](), expected), TOLERANCE
    # Rounded results are chaotic, so what counts is the mean distance from the float model.
    if model.original or options.bf16:
        reference = peers["openvino" if options.bf16 else "onnxruntime"]
        distances = []
        for sample in vary(inputs):
            truth = onnxruntime_runner(exact, sample, options.threads)()
            results = compiled.run(sample), reference(path, sample, options.threads)()
            distances.append([relative_error(result, truth) for result in results])
        error, tolerance = np.mean(distances, 0) * [1, 1.25]
    if not error <= tolerance:
        print_row(model.name, f"dlc's error is {error:.1e}, and may be {tolerance:.1e}")
        return None
    # A peer that cannot run the model, or gets it wrong, is left out of its row.
    for peer in options.peers:
        with suppress(CannotRunError):
            run = peers[peer](path, inputs, options.threads)
            if relative_error(run(), expected) <= 3 * tolerance:
                runners[peer] = run

    columns = ["dlc", *options.peers]
    seconds = race(runners, options.rounds)
    speedup = min(value for name, value in seconds.items() if name != "dlc") / seconds["dlc"]
    print_row(
        model.name,
        *(f"{seconds[name] * 1e3:#.4g}" if name in seconds else "-" for name in columns),
        f"{speedup:.2f}x",
        f"{error:.1e}",
        f"{compile_seconds:.1f}",
    )
    return speedup


def vary(inputs: Arrays) -> Iterator[Arrays]:
    """The inputs, with each array's last axis rotated by several amounts."""
    for shift in range(6):
        yield {name: np.roll(array, shift, -1) for name, array in inputs.items()}


def draw_chart(speedups: dict[str, float], path: str) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 1 + 0.25 * len(speedups)), layout="constrained")
    axes.bar_label(axes.barh(list(speedups), list(speedups.values())), fmt=" %.2fx")
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.set_xlabel("dlc's speed over that of the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def print_row(first: str, *cells: str) -> None:
    print(f"{first:<27}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


if __name__ == "__main__":
    sys.exit(main())
