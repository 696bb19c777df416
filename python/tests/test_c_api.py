"""C programs that use compiled models."""

import pytest
from support import DIGITS, TESTS, command, run

WARNINGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def build(source, models, suffix, cpu="native"):
    libraries = [f"./{model.stem}{suffix}" for model in models]
    for model, library in zip(models, libraries, strict=True):
        command(model, "-o", library, "--cpu", cpu)
    run("cc", *WARNINGS, "-I.", source, *libraries, "-lm", "-Wl,--fatal-warnings", "-o", "program")
    return "./program"


@pytest.mark.parametrize("suffix", [".so", ".a", ".o"])
def test_two_models_in_one_program(pair, suffix):
    models = [pair.with_suffix(".onnx"), DIGITS / "digits.onnx"]
    assert run(build(TESTS / "c_api.c", models, suffix)) == ""


def test_example_classifies_its_sample():
    program = build(DIGITS / "classify.c", [DIGITS / "digits.onnx"], ".o")
    assert "digit 8," in run(program, DIGITS / "sample.pgm")


def test_older_processor_is_told_what_it_lacks():
    program = build(DIGITS / "classify.c", [DIGITS / "digits.onnx"], ".so", "x86-64-v3")

    def emulate(cpu, status):
        return run("qemu-x86_64", "-cpu", cpu, program, DIGITS / "sample.pgm", status=status)

    assert "digit 8," in emulate("Haswell", status=0)
    lacking = emulate("Nehalem", status=1).partition("lacks")[2]
    assert "avx2" in lacking
    assert "sse4.2" not in lacking
    # The instructions exist, but the system does not save their registers.
    assert "lacks avx" in emulate("Haswell,-xsave", status=1)
