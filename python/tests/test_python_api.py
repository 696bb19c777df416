"""dlc.compile, dlc.load and Model.run."""

import multiprocessing
import os
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DIGITS, TYPES, write_copier, write_model

import dlc
import dlc_runtime

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def matrices(rows, seed=0):
    """Small integers, whose products are exact in any order."""
    values = np.random.default_rng(seed).integers(-4, 5, (rows + 256, 256)).astype(np.float32)
    return {"a": values[:rows], "b": values[rows:]}


def check_product(model, rows, seed=0):
    inputs = matrices(rows, seed)
    assert_array_equal(model.run(inputs)["c"], np.einsum("mk,kn", *inputs.values()))


def test_trained_model_agrees_with_onnx_runtime():
    inputs = {"image": np.random.default_rng(0).random((5, 1, 8, 8), np.float32)}
    [expected] = onnxruntime.InferenceSession(DIGITS / "digits.onnx").run(None, inputs)
    actual = dlc.compile(DIGITS / "digits.onnx").run(inputs)["probabilities"]
    assert_allclose(actual, expected, rtol=1e-4)
    assert os.listdir() == []


def test_outputs_come_in_graph_order_and_outlive_the_model(pair):
    model = dlc.load(pair)
    assert model.inputs == (("a", np.float32, ("n", 3), ()), ("b", np.float32, ("n", 3), ()))
    assert [tensor.name for tensor in model.outputs] == ["sum", "product"]
    outputs = model.run({"b": X, "a": X})
    model.run({"a": -X, "b": 2 * X})
    assert model.run({"a": X[:0], "b": X[:0]})["sum"].shape == (0, 3)
    del model
    assert list(outputs) == ["sum", "product"]
    assert_array_equal(outputs["sum"], X + X)
    assert_array_equal(outputs["product"], X * X)


@pytest.mark.parametrize(
    "a",
    [
        np.asfortranarray(X),
        X[::-1],
        X.astype(">f4"),
        np.broadcast_to(X[0], X.shape),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape),
    ],
)
def test_any_layout_is_accepted(pair, a):
    assert_array_equal(dlc.load(pair).run({"a": a, "b": X})["sum"], a + X)


def test_every_element_type_and_extreme_ranks():
    arrays = [np.arange(5).astype(dtype) for dtype in TYPES]
    arrays += [np.float32(7), np.ones((1,) * 15 + (2,), np.float32)]
    tensors = [(f"x{i}", f"y{i}", x.dtype, x.shape) for i, x in enumerate(arrays)]
    model = dlc.compile(write_copier("m.onnx", tensors))
    outputs = model.run({f"x{i}": x for i, x in enumerate(arrays)})
    for x, y in zip(arrays, outputs.values(), strict=True):
        assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, x.shape, x.tobytes())


def test_contiguous_inputs_are_not_copied(pair):
    model, big = dlc.load(pair), np.ones((100_000, 3), np.float32)
    tracemalloc.start()
    model.run({"a": big, "b": big})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 2 * big.nbytes <= peak < 2.5 * big.nbytes


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": X}, "input 'b' is missing"),
        ({"a": X, "c": X}, "no input 'c'"),
        ({"a": X, "b": X, "c": X}, "no input 'c'"),
        ({"a": X, "b": X.astype(np.float64)}, "'b' has type float64, but the model needs float32"),
        ({"a": X, "b": None}, "'b' has type object"),
        ({"a": X, "b": X[0]}, "'b' has rank 1, but the model needs 2"),
        ({"a": X, "b": np.ones((1,) * 20, np.float32)}, "'b' has rank 20"),
        ({"a": X, "b": X.T}, "'b' has size 3 on axis 0, but dimension 'n' is 2 in input 'a'"),
        ({"a": X[:, :2], "b": X}, "'a' has size 2 on axis 1, but the model needs 3"),
    ],
)
def test_bad_input_is_named_and_the_model_stays_usable(pair, inputs, message):
    model = dlc.load(pair)
    with pytest.raises(dlc.RunError, match=message):
        model.run(inputs)
    assert_array_equal(model.run({"a": X, "b": X})["sum"], X + X)


def test_options_reach_the_compiler(pair):
    source = pair.with_suffix(".onnx")
    assert dlc.compile(source, "a.so", name="first", dims={"n": 2}).inputs[0].shape == (2, 3)
    assert sorted(os.listdir()) == ["a.so", "first.h"]
    assert dlc.compile(source, shapes={"a": (4, 3), "b": (4, 3)}).outputs[0].shape == (4, 3)


def test_failures_have_their_own_exceptions(pair):
    with pytest.raises(dlc.CompileError, match=r"-missing\.onnx"):
        dlc.compile("-missing.onnx")
    with pytest.raises(dlc.LoadError, match=r"missing\.so: No such file"):
        dlc.load("missing.so")
    with pytest.raises(dlc.LoadError, match="compiled by dlc"):
        dlc.load(dlc_runtime._native.__file__)
    with pytest.raises(dlc.LoadError, match="threads"):
        dlc.load(pair, threads=-1)


def test_recompiling_gives_the_new_code_and_leaves_the_old_running():
    graph = "(float[2, 3] x) => (float[2, 3] y) {{ y = {}(x, x) }}"
    add, mul = (
        dlc.compile(write_model("m.onnx", graph.format(name)), "m.so") for name in ("Add", "Mul")
    )
    assert_array_equal(add.run({"x": X})["y"], X + X)
    assert_array_equal(mul.run({"x": X})["y"], X * X)


def test_several_threads_share_a_model(product):
    model = dlc.load(product, threads=3)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda seed: check_product(model, seed % 70, seed), range(300)))


def test_other_threads_run_during_a_call(product):
    model, inputs = dlc.load(product, threads=1), matrices(100_000)
    runner = threading.Thread(target=model.run, args=(inputs,))
    stamps = [time.perf_counter()]
    runner.start()
    while runner.is_alive():
        stamps.append(time.perf_counter())
    assert len(stamps) > 1
    assert np.diff(stamps).max() < 0.9 * (stamps[-1] - stamps[0])


def test_threads_start_when_needed_then_sleep_then_end(product):
    def list_threads():
        return set(Path("/proc/self/task").iterdir())

    def wait_until(condition):
        deadline = time.monotonic() + 10
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    before = list_threads()
    model = dlc.load(product, threads=3)
    assert list_threads() <= before
    check_product(model, 200)
    workers = list_threads() - before
    assert len(workers) == 2
    wait_until(lambda: all("sleeping" in (task / "status").read_text() for task in workers))
    del model
    wait_until(lambda: not list_threads() & workers)


def test_a_forked_child_can_run(product):
    model = dlc.load(product, threads=2)
    check_product(model, 200)
    child = multiprocessing.get_context("fork").Process(
        target=check_product, args=(model, 200), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0
