"""The runtime under many threads, sanitizers and refused resources. stress.cpp does the work."""

import re
from pathlib import Path

from support import EXECUTABLE, TESTS, command, run

RUNTIME = TESTS.parent.parent / "runtime"
GENERATED = EXECUTABLE.resolve().parent.parent / "include"
OPTIONS = [TESTS / "stress.dl", "--train", "--cpu=x86-64-v3"]

DATA = """
    .section .rodata
    .globl dlc_manifest, dlc_weights
    .balign 8
    dlc_manifest: .incbin "manifest"
    .balign 4096
    dlc_weights: .incbin "weights"
    .section .note.GNU-stack, "", @progbits"""


def build_program(*more):
    flags = ["-std=c++20", "-O1", "-g1", "-rdynamic", "-Wl,--wrap=pthread_create"]
    run("clang++-22", *flags, f"-I{RUNTIME}/include", TESTS / "stress.cpp", *more, "-o", "stress")


def build_sanitized(sanitizers):
    """From the runtime's source, and the model's code, manifest and weights."""
    command(*OPTIONS, "--emit=llvm", "-o", "model.ll")
    code = Path("model.ll").read_text()
    attribute = f"sanitize_{sanitizers.split(',')[0]}"
    Path("model.ll").write_text(code.replace("#0 = {", f"#0 = {{ {attribute}"))
    command(*OPTIONS, "-o", "model.o")
    dumps = ["--dump-section=.dlc.manifest=manifest", "--dump-section=.lrodata=weights"]
    run("llvm-objcopy-22", *dumps, "model.o")
    Path("data.s").write_text(DATA)
    run("clang-22", "-c", "data.s")
    sources = {*RUNTIME.glob("lib/*.cpp"), *RUNTIME.glob("lib/CPU/*.cpp")}
    sources.remove(RUNTIME / "lib/CPU/ArmFeatures.cpp")
    Path("runtime.cpp").write_text("".join(f'#include "{path}"\n' for path in sorted(sources)))
    flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-Wno-override-module"]
    build_program(*flags, f"-I{RUNTIME}/lib", f"-I{GENERATED}", "runtime.cpp", "model.ll", "data.o")


def count_in(*arguments):
    return int(re.search(r"-?\d+", run("./stress", *arguments))[0])


def test_answers_and_memory_stay_the_same():
    command(*OPTIONS, "-o", "stress.so")
    build_program()
    assert count_in("contexts", "100000", "./stress.so") < 64
    assert count_in("reload", "1000", "./stress.so") < 64


def test_addresses_and_failures():
    build_sanitized("address,undefined")
    run("./stress", "contexts", "2000")
    assert count_in("failures", "0") > 50


def test_races():
    build_sanitized("thread")
    assert "grew" in run("./stress", "contexts", "1000")
