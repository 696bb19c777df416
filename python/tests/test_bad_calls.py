"""Calls that cannot be computed, and writes that are cut short. Nothing is lost in either."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import language_support
import numpy as np
import pytest
from language_support import call
from onnx_support import build, compile_model, ints
from support import EXAMPLES, EXECUTABLE, PAIR, command, write_model
from training_support import mlp

import dlc

ROWS = np.arange(6, dtype=np.int64).reshape(3, 2)

INDEXED = [
    "Gather(x, i)",
    "GatherElements(x, i)",
    "GatherND(x, i)",
    "ScatterElements(x, i, i)",
    'ScatterElements<reduction = "add">(x, i, i)',
    "ScatterND(x, i, one)",
]


@pytest.mark.parametrize("node", INDEXED)
@pytest.mark.parametrize("index", [3, -4, 2**32, -(2**63)])
def test_an_index_out_of_range(node, index, device):
    model = compile_model(build("int64[n, 2] x, int64[1, 2] i", f"y = {node}", "y", one=ints(1)))
    good = {"x": ROWS, "i": np.array([[2, 1]])}
    expected = model.run(good)["y"]
    with pytest.raises(dlc.RunError, match=rf"node '\w+:y'.*out of range.*{index} vs 3"):
        model.run({"x": ROWS, "i": np.array([[index, 1]])})
    assert (model.run(good)["y"] == expected).all()


@pytest.mark.parametrize("node", ["Div", "Mod", "Mod<fmod = 1>"])
@pytest.mark.parametrize("kind", ["int8", "int32", "int64", "uint32"])
def test_integer_division(node, kind, device):
    model = compile_model(build(f"{kind}[n] a, {kind}[n] b", f"y = {node}(a, b)", "y"))
    a, b = np.full(37, np.iinfo(kind).min, kind), np.full(37, -1).astype(kind)
    b[-1] = 0
    with pytest.raises(dlc.RunError, match="zero"):
        model.run({"a": a, "b": b})
    # The one quotient that does not fit wraps round, where the processor would trap.
    b[-1] = b[0]
    assert (model.run({"a": a, "b": b})["y"] == (a if node == "Div" else 0)).all()


@pytest.mark.parametrize(
    ("statement", "bad", "cause"),
    [
        ("table[i] := 1", 4, "past the last of its axis .4 vs 3"),
        ("table[i] := 1", -5, "too far on its axis .5 vs 4"),
        ("total := total + sum(table[i])", -(2**63), "too far"),
        ("total := total + sum(8 // i)", 0, "divisor must differ from zero"),
        ("for _ in range(n) { y = y + sum(table[i]) }", 7, "out of range"),
        ("y = table[table[i] + i]", 9, "out of range"),
    ],
)
@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_a_failed_call_changes_no_weight(statement, bad, cause, target):
    source = f"""
        model Net {{
          calls = state(zeros([2], i64))
          table = state(zeros([4], i64))
          total = state(zeros([], i64))
          fn forward(i: i64[n]) {{
            calls := calls + 1
            y = sum(i)
            {statement}
            return y
          }}
          export fn read() = concat([calls, table, reshape(total, [1])])
        }}"""
    model = language_support.build(source, target=target)
    model.run({"i": ints(1, 2)})
    before = call(model.function("read"))
    with pytest.raises(dlc.RunError, match=cause):
        model.run({"i": ints(3, bad)})
    assert before[0] == 1
    np.testing.assert_array_equal(call(model.function("read")), before)


def test_a_killed_compiler_leaves_the_earlier_library():
    command(write_model("m.onnx", PAIR), "-o", "m.so")
    earlier = Path("m.so").read_bytes(), Path("m.h").read_bytes()
    compiler = subprocess.Popen(
        [EXECUTABLE, EXAMPLES / "resnet/resnet18.dl", "--seed=0", "-o=m.so"]
    )
    while not list(Path().glob(".dlc*/*")):
        assert compiler.poll() is None
        time.sleep(0.001)
    compiler.kill()
    assert compiler.wait() == -signal.SIGKILL
    assert (Path("m.so").read_bytes(), Path("m.h").read_bytes()) == earlier
    command("m.onnx", "-o", "m.so")
    assert not list(Path().glob(".dlc*"))


@pytest.mark.parametrize("method", ["save", "export"])
@pytest.mark.parametrize("is_killed", [False, True], ids=["refused", "killed"])
def test_a_full_disk_leaves_the_earlier_file(method, is_killed):
    """A limit on the size of files stands in for the disk, and its signal for a kill."""
    path = Path("state.safetensors" if method == "save" else "trained.onnx")
    getattr(dlc.Trainer(mlp(), "cross_entropy"), method)(path)
    earlier = path.read_bytes()
    script = f"""if True:
        import dlc, numpy, resource, signal
        trainer = dlc.Trainer("model.onnx", "cross_entropy")
        trainer.step(numpy.ones((1, 4), "f"), [0])
        signal.signal(signal.SIGXFSZ, signal.SIG_{"DFL" if is_killed else "IGN"})
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
        trainer.{method}("{path}")"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 1)
    assert is_killed or "File too large" in result.stderr
    assert path.read_bytes() == earlier
