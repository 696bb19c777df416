"""Times each kernel of the timed models under each schedule."""

import ctypes
import json
import multiprocessing
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from cases import INPUTS, TOLERANCE, write_weights
from library import Gpu, Library, measure_error


def warm_cache(path: Path) -> None:
    """The driver keeps what it has compiled, so this can be done for all libraries at once."""
    code = path.read_bytes()
    start = code.index(b".version")
    ptx = code[code.rindex(b"\0", 0, start) + 1 :]
    gpu, module = Gpu(), ctypes.c_void_p()
    gpu.call("cuModuleLoadDataEx", ctypes.byref(module), ptx, 0, None, None)
    gpu.call("cuModuleUnload", module)


def profile(gpu: Gpu, call: Callable[[], object]) -> list[tuple[str, float]]:
    """Each launch's microseconds in a call, counted from the end of the one before."""
    from torch.profiler import ProfilerActivity, profile

    calls = 5
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        for _ in range(calls):
            call()
        gpu.wait()
    events = (event for event in trace.events() if event.device_type.name == "CUDA")
    kernels = sorted((x.time_range.end, x.time_range.start, x.name) for x in events)
    kernels = [kernel for kernel in kernels if not kernel[2].startswith("Mem")]
    count = len(kernels) // calls
    costs = [
        end - (kernels[i - 1][0] if i % count else start)
        for i, (end, start, _) in enumerate(kernels[: count * calls])
    ]
    return [(kernels[i][2], round(statistics.median(costs[i::count]), 2)) for i in range(count)]


def sweep(folder: Path, results: Path, processes: int, is_rehearsal: bool) -> int:
    """Writes a line of JSON for each library. Gives how many differ from their case's first."""
    paths = sorted(folder.glob("schedules/*.so"), key=lambda x: (".sm_" not in x.name, x.name))
    cases = {path.name.partition(".")[0] for path in paths}
    gpu, failures = Gpu(), 0
    expected: dict[str, Any] = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        results.open("w") as file,
        ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as compilers,
        ThreadPoolExecutor() as threads,
    ):
        compiled = [compilers.submit(warm_cache, path) for path in paths]
        weights = {
            network: threads.submit(write_weights, folder / "timed", network, Path(scratch))
            for network in {case.partition("-")[0] for case in cases}
        }
        inputs = {case: INPUTS[case.split("-")[0]](int(case.split("-")[1])) for case in cases}
        if not is_rehearsal:
            profile(gpu, gpu.wait)
        print("The profiler is ready", flush=True)
        for path, done in zip(paths, compiled, strict=True):
            done.result()
            case = path.name.partition(".")[0]
            with Library(path, weights[case.partition("-")[0]].result()) as library:
                call = library.bind(gpu, inputs[case])
                total = gpu.measure(call, rounds=0 if is_rehearsal else 3) * 1e6
                dtype = np.dtype(np.float16 if case.startswith("product") else np.float32)
                actual = gpu.download(library.outputs[0], dtype)[:512]
                kernels = [] if is_rehearsal else profile(gpu, call)
            is_right = measure_error(actual, expected.setdefault(case, actual)) <= TOLERANCE
            failures += not is_right
            line = {"library": path.stem, "is_right": is_right, "total": total, "kernels": kernels}
            print(json.dumps(line), file=file, flush=True)
            figure = "" if is_rehearsal else f", {total:.0f} us"
            print(f"{'' if is_right else 'WRONG '}{path.stem}{figure}", flush=True)
    return failures
