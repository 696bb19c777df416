"""The runtime under many threads, sanitizers and refused resources. stress.cpp does the work."""

import re
from pathlib import Path

import pytest
from sanitizer_support import build_program, build_with_sanitizers
from support import TESTS, command, run

MODEL, PROGRAM = TESTS / "stress.dl", TESTS / "stress.cpp"
OPTIONS = ["--train", "--cpu=x86-64-v3"]
WRAP = "-Wl,--wrap=pthread_create"


def build_sanitized(sanitizers, target):
    source = MODEL.read_text()
    if target == "cuda":
        # The stand-in decodes all kernels for each context.
        source = source.replace("norm(x + attend(x))", "x")
    Path("model.dl").write_text(source)
    flags = [PROGRAM, WRAP, f"-DON_GPU={int(target == 'cuda')}"]
    build_with_sanitizers(sanitizers, ["model.dl", *OPTIONS], flags, target)


def count_in(*arguments):
    return int(re.search(r"-?\d+", run("./stress", *arguments))[0])


def test_answers_and_memory_stay_the_same():
    command(MODEL, *OPTIONS, "-o", "stress.so")
    build_program(PROGRAM, WRAP)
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
