"""Times libraries under Wine and in Node, and with --small, beside Linux's own."""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import onnx
from platform_support import MINGW, link, list_node_flags, pack_inputs
from support import TESTS, command, run

from suite import BUILD, MODELS, Model

Command = list[str | Path]


def build(source: Path, threads: int, *flags: str) -> Command:
    """In the current folder. Gives what runs it."""
    if "--platform=wasm" in flags:
        command(source, *flags, "-o", "model.wasm")
        return ["node", *list_node_flags(flags), TESTS / "runner.mjs"]
    if "--platform=windows" in flags:
        command(source, *flags, "-o", "model.dll")
        run(
            MINGW,
            f"-DTHREADS={threads}",
            "-I.",
            TESTS / "runner.c",
            "model.lib",
            "-o",
            "runner.exe",
        )
        return ["wine", "runner.exe"]
    command(source, *flags, "-o", "model.so")
    link("./model.so", f"-DTHREADS={threads}")
    return ["./runner"]


def compare(model: Model, threads: int, variants: list[str], rounds: int) -> None:
    """With the first of the variants, which are flags."""
    source, arrays = model.fetch(), model.inputs()
    given = pack_inputs([arrays[port.name] for port in onnx.load(source).graph.input])
    programs, times = {}, {flags: list[float]() for flags in variants}
    with tempfile.TemporaryDirectory() as root:
        for flags in variants:
            os.mkdir(folder := Path(root, flags))
            os.chdir(folder)
            programs[flags] = build(source, threads, *flags.split()), folder
        for flags in variants * rounds:
            program, folder = programs[flags]
            result = subprocess.run(
                [*program, "30"], input=given, capture_output=True, check=True, cwd=folder
            )
            # Node has optimised the code by the second half.
            times[flags].append(statistics.median(map(float, result.stderr.split()[-15:])))
        for flags, (_, folder) in programs.items():
            size = max(file.stat().st_size for file in folder.glob("model.*"))
            first, own = (statistics.median(times[each]) for each in (variants[0], flags))
            figures = f"{own:8.2f} ms{first / own:7.2f}x{size / 1e6:8.1f} MB"
            print(f"{model.name:<18}{threads:>2}  {flags:<36}{figures}", flush=True)
        os.chdir("/")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["resnet18", "minilm", "minilm.quantized"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ |= {"WINEDEBUG": "-all", "WINEPREFIX": str(BUILD / "wine")}
    wasm = ["--platform=wasm", "--platform=wasm --cpu=relaxed-simd"]
    for name in options.models:
        compare(MODELS[name], 2, ["--cpu=native", "--platform=windows", "--small"], options.rounds)
        compare(MODELS[name], 1, ["--cpu=x86-64-v2", *wasm], options.rounds)


if __name__ == "__main__":
    main()
