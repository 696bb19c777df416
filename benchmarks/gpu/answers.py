"""Compares the libraries' answers with ONNX's node tests and with ONNX Runtime."""

import json
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from library import Array, Gpu, Library, measure_error


def check_node_test(path: Path) -> None:
    """With the tolerance of ONNX's own runner."""
    stored = dict(np.load(path.with_suffix(".npz")))

    def take(prefix: str) -> list[Array]:
        return [array for key, array in stored.items() if key.startswith(prefix)]

    with Library(path) as library:
        for run in sorted({key.partition(".")[0] for key in stored}):
            expected = take(f"{run}.output.")
            results = library.run(take(f"{run}.input."), [y.dtype for y in expected])
            for i, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
                values, rtol = stored.get(f"{run}.output-values.{i}"), 1e-3
                if values is not None:
                    rtol = 2**-6 if wanted.itemsize == 2 else rtol
                    actual, wanted = values[actual], values[wanted]
                assert actual.shape == wanted.shape, f"the shape is {actual.shape}"
                np.testing.assert_allclose(actual, wanted, rtol, 1e-7)


def check_kernel(path: Path, repeats: int) -> None:
    case = json.loads(path.with_suffix(".json").read_text())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(path.with_suffix(".onnx"), options)
    random = np.random.default_rng(0)
    with Library(path) as library:
        for sizes in case["sizes"]:
            inputs = {
                x.name: random.standard_normal([sizes.get(n, n) for n in x.shape], np.float32) / 4
                for x in peer.get_inputs()
            }
            expected = peer.run(None, inputs)
            # From the second time on it is a graph.
            for _ in range(repeats):
                results = library.run(list(inputs.values()), [y.dtype for y in expected])
                error = max(map(measure_error, results, expected))
                assert error <= case["tolerance"], f"the error is {error:.1e} at {sizes}"


def check(path: Path, repeats: int) -> None:
    if path.parent.name == "kernels":
        check_kernel(path, repeats)
    else:
        check_node_test(path)


def find_wrong(paths: Sequence[Path], repeats: int) -> list[Path]:
    """A device fault ruins its process, so each failure gets the rest a new one."""
    context, wrong, remaining = multiprocessing.get_context("spawn"), [], list(paths)
    while remaining:
        with ProcessPoolExecutor(1, context, initializer=Gpu) as worker:
            try:
                while remaining:
                    worker.submit(check, path := remaining.pop(), repeats).result()
            except (AssertionError, RuntimeError, BrokenProcessPool) as error:
                print(f"WRONG {path.stem}: {error}", flush=True)
                wrong.append(path)
    return wrong


def check_answers(folder: Path, every: int, repeats: int, processes: int) -> int:
    """Gives how many were wrong."""
    groups = {
        "kernels": sorted(folder.glob("kernels/*.so")),
        "node tests": sorted(folder.glob("nodes/*.so"))[::every],
    }
    paths = [path for group in groups.values() for path in group]
    with ThreadPoolExecutor(processes) as pool:
        shares = (paths[i::processes] for i in range(processes))
        found = pool.map(partial(find_wrong, repeats=repeats), shares)
        wrong = {path for share in found for path in share}
    for kind, group in groups.items():
        print(f"{kind}: {len(set(group) - wrong)} of {len(group)} right", flush=True)
    return len(wrong)
