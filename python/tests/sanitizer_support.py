"""Builds the program `stress`, with a model and its runtime under sanitizers."""

from pathlib import Path

from support import EXECUTABLE, TESTS, command, run

RUNTIME = TESTS.parent.parent / "runtime"
GENERATED = EXECUTABLE.resolve().parent.parent / "include"


def build_program(*more):
    flags = ["-std=c++20", "-O1", "-g1", "-rdynamic", f"-I{RUNTIME}/include"]
    run("clang++-22", *flags, *more, "-o", "stress")


def build_with_sanitizers(sanitizers, options, more, target="cpu", has_state=False):
    """The runtime's source takes the place of the one in the model's object file."""
    options = [*options, f"--target={target}", "--name=built_in"]
    command(*options, "-o", "model.o")
    weaken = ["--wildcard", "--globalize-symbol=dlc_*", "--weaken"]
    run("llvm-objcopy-22", *weaken, "--redefine-sym=built_in_weights=dlc_weights", "model.o")
    folders = ["lib/Core", "lib/OS", "lib/OS/Linux", "lib/Sequences", f"lib/{target.upper()}"]
    folders.append("../lib/Formats")
    for_others = "ArmFeatures", "Format", "NoFiles", "Posix", "Wasm", "Windows"
    sources = [
        path
        for folder in folders
        for path in (RUNTIME / folder).glob("*.cpp")
        if path.stem not in for_others
        and (has_state or path.stem != "StateMemory")
        and (folder != "lib/Sequences" or has_state != (path.stem == "Stateless"))
    ]
    Path("runtime.cpp").write_text("".join(f'#include "{path}"\n' for path in sorted(sources)))
    files = ["runtime.cpp", "model.o"]
    if target == "cpu":
        command(*options, "--emit=llvm", "-o", "model.ll")
        attribute = f"sanitize_{sanitizers.split(',')[0]}"
        code = Path("model.ll").read_text().replace("#0 = {", f"#0 = {{ {attribute}")
        Path("model.ll").write_text(code)
        files.append("model.ll")
    flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-Wno-override-module"]
    includes = [f"-I{RUNTIME}/lib", f"-I{RUNTIME}/../include", f"-I{GENERATED}"]
    build_program(*more, *flags, *includes, *files)
