"""The runtime under many threads, sanitizers and refused resources. stress.cpp does the work."""

import re
from pathlib import Path

import pytest
from support import EXECUTABLE, TESTS, command, run

RUNTIME = TESTS.parent.parent / "runtime"
GENERATED = EXECUTABLE.resolve().parent.parent / "include"
MODEL = TESTS / "stress.dl"
OPTIONS = ["--train", "--cpu=x86-64-v3"]


def build_program(*more):
    flags = ["-std=c++20", "-O1", "-g1", "-rdynamic", "-Wl,--wrap=pthread_create"]
    run("clang++-22", *flags, f"-I{RUNTIME}/include", TESTS / "stress.cpp", *more, "-o", "stress")


def build_sanitized(sanitizers, target):
    """The runtime's source takes the place of the one in the model's object file."""
    source = MODEL.read_text()
    if target == "cuda":
        # The stand-in decodes all kernels for each context.
        source = source.replace("norm(x + attend(x))", "x")
    Path("model.dl").write_text(source)
    options = ["model.dl", *OPTIONS, f"--target={target}", "--name=built_in"]
    command(*options, "-o", "model.o")
    weaken = ["--wildcard", "--globalize-symbol=dlc_*", "--weaken"]
    run("llvm-objcopy-22", *weaken, "--redefine-sym=built_in_weights=dlc_weights", "model.o")
    folders = ["lib/Core", "lib/OS", f"lib/{target.upper()}", "../lib/Formats"]
    sources = {path for folder in folders for path in (RUNTIME / folder).glob("*.cpp")}
    sources.discard(RUNTIME / "lib/CPU/ArmFeatures.cpp")
    Path("runtime.cpp").write_text("".join(f'#include "{path}"\n' for path in sorted(sources)))
    files = ["runtime.cpp", "model.o"]
    if target == "cpu":
        command(*options, "--emit=llvm", "-o", "model.ll")
        attribute = f"sanitize_{sanitizers.split(',')[0]}"
        code = Path("model.ll").read_text().replace("#0 = {", f"#0 = {{ {attribute}")
        Path("model.ll").write_text(code)
        files.append("model.ll")
    flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-Wno-override-module"]
    flags.append(f"-DON_GPU={int(target == 'cuda')}")
    build_program(*flags, f"-I{RUNTIME}/lib", f"-I{RUNTIME}/../include", f"-I{GENERATED}", *files)


def count_in(*arguments):
    return int(re.search(r"-?\d+", run("./stress", *arguments))[0])


def test_answers_and_memory_stay_the_same():
    command(MODEL, *OPTIONS, "-o", "stress.so")
    build_program()
    assert count_in("contexts", "100000", "./stress.so") < 64
    assert count_in("reload", "1000", "./stress.so") < 64


@pytest.mark.parametrize(("target", "calls"), [("cpu", "2000"), ("cuda", "80")])
def test_addresses_and_failures(target, calls, monkeypatch):
    # Recording each allocation's stack would take most of the time.
    monkeypatch.setenv("ASAN_OPTIONS", "malloc_context_size=0")
    build_sanitized("address,undefined", target)
    run("./stress", "contexts", calls)
    assert count_in("failures", "0") > 50


@pytest.mark.parametrize(("target", "calls"), [("cpu", "1000"), ("cuda", "80")])
def test_races(target, calls):
    build_sanitized("thread", target)
    assert "grew" in run("./stress", "contexts", calls)
