"""`dlc MODEL` and `dlc info`, and the files that compiling writes."""

import os
import re
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from support import DIGITS, GLIBC, command, refusal, run, write_copier, write_model

import dlc

MODEL = DIGITS / "digits.onnx"


def test_library_is_small_and_stands_alone():
    command(MODEL, "-o", "my-net.so", env={"PATH": ""})
    assert sorted(os.listdir()) == ["my-net.so", "my_net.h"]
    assert os.path.getsize("my-net.so") < MODEL.stat().st_size + 150_000
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("llvm-readelf-22", "-d", "my-net.so"))
    assert sorted(needed) == GLIBC
    exported = run("llvm-nm-22", "-Dj", "--defined-only", "my-net.so").split()
    declared = re.findall(r"(my_net_\w+)\(", Path("my_net.h").read_text())
    assert sorted(exported) == sorted(declared)


def test_same_input_gives_same_bytes():
    for output in ("a.so", "b.so"):
        command(MODEL, "-o", output, "--name", "net")
    assert Path("a.so").read_bytes() == Path("b.so").read_bytes()


def test_names_stay_text():
    names = ["*/ #error out", "/* ??/\n#error", "end\\", '%s%n"', "../é=1"]
    tensors = [(name, f"{name}'", np.float32, [name]) for name in names]
    model = dlc.compile(write_copier("m.onnx", tensors), "m.so")
    for language in (["-xc", "-std=c99"], ["-xc++", "-std=c++11"]):
        run("clang-22", *language, "-fsyntax-only", "-Wall", "-pedantic", "-Werror", "m.h")
    assert [(x.name, x.shape) for x in model.inputs] == [(name, (name,)) for name in names]

    np.save("x.npy", np.ones(2, np.float32))
    command("run", "m.so", *(f"{name}=x.npy" for name in names), "-o", "out")
    assert len(os.listdir("out")) == len(names)
    assert sorted(os.listdir()) == ["m.h", "m.onnx", "m.so", "out", "x.npy"]


def check_earlier_output_survives(model, **options):
    """Returns the refusal's message."""
    Path("m.so").write_text("earlier")
    before = sorted(os.listdir())
    message = refusal(model, "-o", "m.so", **options)
    assert Path("m.so").read_text() == "earlier"
    assert sorted(os.listdir()) == before
    return message


@pytest.mark.parametrize("length", [None, 0, 1000], ids=["missing", "empty", "truncated"])
def test_bad_file(length):
    if length is not None:
        Path("bad.onnx").write_bytes(MODEL.read_bytes()[:length])
    assert "bad.onnx" in check_earlier_output_survives("bad.onnx")


def test_unsupported_operators_are_listed_together():
    graph = """(float[4] x) => (int64[4] z) {
        y = TfIdfVectorizer(x)
        z = StringNormalizer(y)
    }"""
    message = check_earlier_output_survives(write_model("m.onnx", graph))
    assert "TfIdfVectorizer" in message
    assert "StringNormalizer" in message


def test_no_room_to_write():
    def limit_files():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    assert "File too large" in check_earlier_output_survives(MODEL, preexec_fn=limit_files)


def test_a_header_of_the_users_is_kept():
    Path("m.h").write_text("int mine;")
    assert "m.h" in check_earlier_output_survives(MODEL)
    assert Path("m.h").read_text() == "int mine;"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "-o model.so"),
        ("-o m.dll", ".so, .a or .o"),
        ("-o nowhere/m.so", "folder does not exist"),
        ("-o m.so --name 1st", "C identifier"),
        ("-o m.so --dim batch", "batch=1"),
        ("-o m.so --dim batch=-1", "batch=1"),
        ("-o m.so --dim batch=1 --dim batch=2", "two values"),
        ("-o m.so --dim typo=1", "typo"),
        ("-o m.so --shape image=1xx8", "1x3x224x224"),
        ("-o m.so --shape typo=1", "typo"),
        ("-o m.so --cpu abacus", "abacus"),
        ("-o m.so --target abacus", "abacus"),
        ("-o m.so --target cuda --gpu sm_75", "sm_80"),
        ("-o m.so --gpu sm_90", "needs --target cuda"),
        ("-o m.so --precision fp16", "needs --target cuda"),
        ("--emit ptx", "needs --target cuda"),
    ],
)
def test_bad_option(arguments, message):
    assert message in refusal(MODEL, *arguments.split())
    assert os.listdir() == []


@pytest.mark.parametrize(("stage", "text"), [("graph", "graph."), ("llvm", "@dlc_program")])
def test_emit_writes_to_standard_output_or_a_file(pair, stage, text):
    model = pair.with_suffix(".onnx")
    printed = command(model, "--emit", stage)
    command(model, "--emit", stage, "-o", "out.txt")
    assert text in printed
    assert Path("out.txt").read_text() == printed


def test_info_is_the_same_for_model_and_library(pair):
    signature = command("info", pair.with_suffix(".onnx"))
    assert signature.splitlines()[1:3] == ["input  b: float32[n, 3]", "output sum: float32[n, 3]"]
    assert command("info", pair).startswith(signature)


def test_help_shows_only_our_options():
    options = set(re.findall(r"^  --?([\w-]+)", command("--help"), re.MULTILINE))
    manual = "".join(page.read_text() for page in DIGITS.parent.parent.glob("docs/*.md"))
    assert {"cpu", "dim", "emit", "o", "target", "train"} <= options
    assert {o for o in options if f"-{o}" not in manual} <= {"help", "help-list"}
    assert re.match(r"dlc \d+\.\d+", command("--version"))
