"""Checks the Python package on a GPU, beside PyTorch, against the same models on the processor."""

import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import SkipTest

import numpy as np
import torch
from numpy.testing import assert_allclose

import dlc

FOLDER = Path(__file__).resolve().parent / "python"


def load(name: str) -> tuple[dlc.Model, dlc.Model]:
    return dlc.load(FOLDER / f"{name}.cuda.so"), dlc.load(FOLDER / f"{name}.cpu.so")


def make_inputs(rows: int, seed: int = 0) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    return {"x": random.standard_normal((rows, 64), np.float32), "i": random.integers(0, 50, rows)}


def place(inputs: dict[str, Any]) -> dict[str, Any]:
    """In a rehearsal PyTorch has no GPU."""
    if not torch.cuda.is_available():
        return {name: dlc.to_device(array) for name, array in inputs.items()}
    tensors = {name: torch.from_numpy(array).cuda() for name, array in inputs.items()}
    return {name: x.requires_grad_(x.is_floating_point()) for name, x in tensors.items()}


def fetch(array: dlc.DeviceArray) -> Any:
    return torch.from_dlpack(array).cpu().numpy() if torch.cuda.is_available() else array.numpy()


def compare(gpu: dlc.Model, cpu: dlc.Model, inputs: dict[str, Any], stream: Any = None) -> None:
    actual = fetch(gpu.run(place(inputs), stream=stream)["y"])
    assert_allclose(actual, cpu.run(inputs)["y"], rtol=1e-4, atol=1e-5)


def check_tensors() -> None:
    gpu, cpu = load("network")
    for seed, rows in enumerate((1, 300, 1, 300, 300, 0, 7)):
        compare(gpu, cpu, make_inputs(rows, seed))


def check_a_bad_index() -> None:
    gpu, cpu = load("network")
    for _ in range(3):
        message = ""
        try:
            gpu.run(place(make_inputs(9) | {"i": np.full(9, 50)}))
        except dlc.RunError as error:
            message = str(error)
        assert "out of range" in message
        compare(gpu, cpu, make_inputs(9))


def check_streams() -> None:
    """The input is ready only after long work on the same stream."""
    if not torch.cuda.is_available():
        raise SkipTest("PyTorch has no GPU")
    (gpu, cpu), inputs = load("network"), make_inputs(300)
    for stream in [torch.cuda.Stream(), torch.cuda.Stream()] * 3:
        with torch.cuda.stream(stream):
            tensors, busy = place(inputs), torch.ones(4096, 4096, device="cuda")
            tensors["x"] = tensors["x"] * (busy @ busy)[0, 0] / 4096
            y = gpu.run(tensors, stream=stream)["y"]
        assert_allclose(fetch(y), cpu.run(inputs)["y"], rtol=1e-4, atol=1e-5)


def check_threads() -> None:
    """One more thread keeps waiting for the whole GPU, while the others build graphs."""
    (gpu, cpu), done = load("network"), threading.Event()

    def disturb() -> None:
        while torch.cuda.is_available() and not done.is_set():
            torch.cuda.synchronize()

    def work(rows: int) -> None:
        inputs = make_inputs(rows)
        for _ in range(3):
            assert_allclose(gpu.run(inputs)["y"], cpu.run(inputs)["y"], rtol=1e-4, atol=1e-5)
            compare(gpu, cpu, inputs)

    with ThreadPoolExecutor(5) as pool:
        pool.submit(disturb)
        try:
            list(pool.map(work, range(1, 41)))
        finally:
            done.set()


def check_training() -> None:
    steps = [model.function("step") for model in load("trainer")]
    inputs = make_inputs(32) | {"dlc.target": make_inputs(32, 1)["x"]}
    inputs["dlc.rate"] = np.array(0.1)
    ours, expected = ([step.run(inputs)["dlc.loss"] for _ in range(20)] for step in steps)
    assert expected[-1] < 0.99 * expected[0]
    assert_allclose(ours, expected, rtol=1e-4)


def check_generation() -> None:
    """A prompt, single tokens, and then two sequences of different lengths in one call."""

    def generate(model: dlc.Model) -> list[Any]:
        long, short = dlc.Decoder(model), dlc.Decoder(model)
        logits = [long.append(np.arange(300)), short.append([7, 8])]
        logits += [long.append([token]) for token in range(5)]
        return [*logits, *dlc.Decoder.decode([long, short], [3, 4])]

    ours, expected = map(generate, load("decoder"))
    assert_allclose(ours, expected, rtol=1e-4, atol=1e-5)
    # Beside 4-bit weights, the processor rounds its activations to 8 bits.
    ours, expected = map(generate, load("decoder-int4"))
    assert_allclose(ours, expected, atol=np.abs(expected).max() / 127)


CHECKS = (
    check_tensors,
    check_a_bad_index,
    check_streams,
    check_threads,
    check_training,
    check_generation,
)


def check_interop() -> int:
    """Gives how many checks failed."""
    failures = 0
    for check in CHECKS:
        try:
            check()
            print(f"{check.__name__}: right", flush=True)
        except SkipTest as cause:
            print(f"{check.__name__}: NOT RUN, since {cause}", flush=True)
        except (AssertionError, dlc.Error):
            print(f"WRONG {check.__name__}: {traceback.format_exc()}", flush=True)
            failures += 1
    return failures
