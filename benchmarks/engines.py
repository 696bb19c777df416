"""dlc and its peers behind one interface, and the way to compare their answers and times."""

import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from suite import Arrays

TOLERANCE = 1e-4
ROUND_SECONDS = 0.2
# Long enough for the last engine's threads to stop spinning.
PAUSE_SECONDS = 0.15

IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    # Its norms need more than the default.
    "--iree-llvmcpu-stack-allocation-limit=1048576",
]
IREE_COMPILE_SECONDS = 300

# Runs a model on fixed inputs. The result is the outputs, as a list or a mapping.
Runner = Callable[[], Any]


class CannotRunError(Exception):
    """A peer does not take the model."""


def onnxruntime_session(model: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnxruntime_runner(model: Path, inputs: Arrays, threads: int) -> Runner:
    return partial(onnxruntime_session(model, threads).run, None, inputs)


def openvino_runner(model: Path, inputs: Arrays, threads: int, precision: str = "f32") -> Runner:
    # Importing OpenVINO would otherwise send usage statistics.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        # Pinning would outlast its turn, and slow the others.
        "ENABLE_CPU_PINNING": False,
    }
    core = openvino.Core()
    try:
        network = core.read_model(model)
        # It is fastest with fixed shapes, so it gets them even where dlc does not.
        network.reshape({name: list(array.shape) for name, array in inputs.items()})
        request = core.compile_model(network, "CPU", settings).create_infer_request()
    except RuntimeError as error:
        raise CannotRunError from error
    return partial(request.infer, inputs, share_inputs=True, share_outputs=True)


def iree_runner(model: Path, inputs: Arrays, threads: int) -> Runner:
    """Compiles for fixed shapes, once: the result is kept beside the model."""
    import iree.runtime

    shapes = {name: array.shape for name, array in inputs.items()}
    compiled = model.with_suffix(f".{zlib.crc32(repr(shapes).encode()):08x}.vmfb")
    if not compiled.exists():
        compile_with_iree(model, shapes, compiled)
    iree.runtime.flags.parse_flags(
        f"--task_topology_group_count={threads}", "--task_worker_stack_size=4194304"
    )
    main = iree.runtime.load_vm_flatbuffer_file(str(compiled), driver="local-task").main

    def run() -> list[Any]:
        results = main(*inputs.values())
        return [part.to_host() for part in (results if isinstance(results, tuple) else [results])]

    return run


def compile_with_iree(model: Path, shapes: dict[str, tuple[int, ...]], output: Path) -> None:
    proto = onnx.load(model)
    proto.graph.name = "main"
    for value in proto.graph.input:
        for dim, size in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=True):
            dim.dim_value = size
    tools = Path(sys.executable).parent
    run = partial(subprocess.run, check=True, capture_output=True, timeout=IREE_COMPILE_SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        fixed, imported = Path(folder, "model.onnx"), Path(folder, "model.mlir")
        onnx.save(proto, fixed)
        try:
            run([tools / "iree-import-onnx", fixed, "--opset-version=17", "-o", imported])
            run([tools / "iree-compile", *IREE_FLAGS, imported, "-o", output])
        except subprocess.SubprocessError as error:
            output.unlink(missing_ok=True)
            raise CannotRunError from error


PEERS: dict[str, Callable[[Path, Arrays, int], Runner]] = {
    "onnxruntime": onnxruntime_runner,
    "openvino": openvino_runner,
    "iree": iree_runner,
}


def relative_error(actual: Any, expected: Any) -> float:
    """The largest relative L2 error of any output; infinite for a NaN or a wrong shape."""
    worst = 0.0
    for ours, theirs in zip(as_list(actual), as_list(expected), strict=True):
        if ours.shape != theirs.shape or np.isnan(ours).any():
            return float("inf")
        exact = theirs.astype(np.float64)
        # Not np.linalg.norm, whose threads would go on spinning into the race.
        error = np.sqrt(np.square(ours - exact).sum() / (np.square(exact).sum() or 1))
        worst = float(np.maximum(worst, error))
    return worst


def as_list(outputs: Any) -> list[Any]:
    return list(outputs.values() if isinstance(outputs, Mapping) else outputs)


def race(
    runners: Mapping[str, Runner],
    rounds: int,
    round_seconds: float = ROUND_SECONDS,
    pause_seconds: float = PAUSE_SECONDS,
) -> dict[str, float]:
    """Each runner's median seconds a call.

    They take turns, in a rotating order, so that a machine whose speed drifts slows all alike.
    """
    names = list(runners)
    times: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            time.sleep(pause_seconds)
            times[name].append(time_round(runners[name], round_seconds))
    return {name: statistics.median(values) for name, values in times.items()}


def time_round(run: Runner, seconds: float = ROUND_SECONDS) -> float:
    run()  # Wakes the threads and fills the caches.
    stamps = [time.perf_counter()]
    while stamps[-1] - stamps[0] < seconds or len(stamps) < 4:
        run()
        stamps.append(time.perf_counter())
    return float(np.median(np.diff(stamps)))
