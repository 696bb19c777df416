"""Times dlc against PyTorch, and its schedules against each other, with all data on the GPU.

Compiling takes far longer than timing. So each case is prepared in a process of its own, and when
all are ready they take turns on the GPU.
"""

import json
import multiprocessing
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import torch

from cases import INPUTS, draw_weights
from library import Array, Gpu, Library, measure_error, write_safetensors
from networks import NETWORKS

# The relative L2 error allowed of fp16 against fp32.
TOLERANCE = 1e-2
COMPILE_MODES = {"compiled": None, "compiled with graphs": "reduce-overhead"}
Call = Callable[[], object]


@dataclass
class Track:
    """What the processes of one step share."""

    folder: Path
    scratch: Path
    is_rehearsal: bool
    ready: Any
    turn: Any
    has_arrived: bool = False

    def arrive(self) -> None:
        if not self.has_arrived:
            self.has_arrived = True
            self.ready.wait()

    @contextmanager
    def take_turn(self) -> Iterator[None]:
        self.arrive()
        with self.turn:
            yield

    def measure(self, gpu: Gpu, call: Call) -> float:
        """The median time of a call, over 9 rounds of 20 calls that are waited for together."""
        times = []
        for count in [0, 1] if self.is_rehearsal else [20] * 10:
            start = time.perf_counter()
            for _ in range(count):
                call()
            gpu.wait()
            times.append((time.perf_counter() - start) / max(count, 1))
        return statistics.median(times[1:])

    def profile(self, gpu: Gpu, call: Call) -> dict[str, float]:
        """Each kernel's microseconds in a call, counted from the end of the one before."""
        if self.is_rehearsal:
            return {}
        calls = 10
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as trace:
            for _ in range(calls):
                call()
            gpu.wait()
        events = (event for event in trace.events() if event.device_type.name == "CUDA")
        kernels = sorted((e.time_range.end, e.time_range.start, e.name) for e in events)
        count = len(kernels) // calls
        costs: dict[str, float] = defaultdict(float)
        for position in range(count):
            costs[kernels[position][2]] += statistics.median(
                kernels[i][0] - (kernels[i - 1][0] if position else kernels[i][1])
                for i in range(position, count * calls, count)
            )
        return costs


class Case:
    """A model at one batch size, as in `bert-32`, with its right answer."""

    def __init__(self, track: Track, name: str) -> None:
        self.network, batch = name.split("-")
        self.gpu, self.inputs = Gpu(), INPUTS[self.network](int(batch))
        model = track.folder / f"{self.network}.onnx"
        self.weights = draw_weights(json.loads(model.with_suffix(".json").read_text()))
        self.weights_file = Path(tempfile.mkdtemp(dir=track.scratch), "m.safetensors")
        write_safetensors(self.weights_file, self.weights)
        given = {f"x{i}": array for i, array in enumerate(self.inputs)} | self.weights
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 4
        (self.expected,) = onnxruntime.InferenceSession(model, options).run(None, given)

    def load(self, path: Path) -> tuple[Call, Callable[[], float]]:
        """Gives the call, and what finds the error of its last result."""
        library = Library(path, self.weights_file if self.weights else None)

        def find_error() -> float:
            actual = self.gpu.download(library.outputs[0], self.expected.dtype)
            return measure_error(actual, self.expected)

        return library.bind(self.gpu, self.inputs), find_error


def prepare_peers(case: Case, is_rehearsal: bool, compiles: bool) -> dict[str, Call]:
    # In a rehearsal PyTorch has no GPU, and without one halves are slow.
    device, dtype = ("cpu", torch.float32) if is_rehearsal else ("cuda", torch.float16)

    def place(array: Array) -> torch.Tensor:
        tensor = torch.from_numpy(array).to(device)
        if tensor.dim() == 4:
            tensor = tensor.contiguous(memory_format=torch.channels_last)
        return tensor.to(dtype) if tensor.is_floating_point() else tensor

    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    network = NETWORKS[case.network]().eval()
    weights = {name: torch.from_numpy(array) for name, array in case.weights.items()}
    network.load_state_dict(weights, strict=False)
    network.to(device, dtype, memory_format=torch.channels_last)
    inputs = [place(array) for array in case.inputs]
    peers: dict[str, Call] = {"eager": partial(network, *inputs)}
    if compiles and weights:
        for label, mode in COMPILE_MODES.items():
            options = {"backend": "eager"} if is_rehearsal else {"mode": mode}
            peers[label] = partial(torch.compile(network, dynamic=False, **options), *inputs)
            peers[label]()
    return peers


def race(track: Track, name: str, compiles: bool) -> bool:
    """Gives whether the answers were right."""
    case = Case(track, name)
    ours = {path.stem: case.load(path) for path in sorted(track.folder.glob(f"{name}.*.so"))}
    peers = prepare_peers(case, track.is_rehearsal, compiles)
    errors = []
    with track.take_turn():
        theirs = {peer: track.measure(case.gpu, call) for peer, call in peers.items()}
        for title, (call, find_error) in ours.items():
            seconds = track.measure(case.gpu, call)
            errors.append(error := find_error())
            figures = f"{seconds * 1e3:.3f} ms" + "".join(
                f"; {peer} {t * 1e3:.3f} ms, {t / seconds:.2f}x" for peer, t in theirs.items()
            )
            print(
                f"{'' if error <= TOLERANCE else 'WRONG '}{title}: error {error:.1e};",
                "no times in a rehearsal" if track.is_rehearsal else figures,
                flush=True,
            )
    return all(error <= TOLERANCE for error in errors)


def profile_schedules(track: Track, paths: Sequence[Path], results: Path) -> bool:
    """Appends a line of JSON for each library of one case."""
    case = Case(track, paths[0].name.partition(".")[0])
    loaded = {path.stem: case.load(path) for path in paths}
    errors = []
    with track.take_turn(), results.open("a") as file:
        for title, (call, find_error) in loaded.items():
            total = track.measure(case.gpu, call) * 1e6
            errors.append(error := find_error())
            kernels = track.profile(case.gpu, call)
            line = {"library": title, "error": error, "total": total, "kernels": kernels}
            print(json.dumps(line), file=file, flush=True)
            figure = "" if track.is_rehearsal else f", {total:.0f} us"
            print(f"{'' if error <= TOLERANCE else 'WRONG '}{title}{figure}", flush=True)
    return all(error <= TOLERANCE for error in errors)


def attempt(job: Callable[[Track], bool], track: Track) -> None:
    try:
        raise SystemExit(not job(track))
    finally:
        # A job that fails early must not keep the others waiting.
        track.arrive()


def run_together(jobs: Sequence[Callable[[Track], bool]], folder: Path, is_rehearsal: bool) -> int:
    """Gives how many failed."""
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch:
        track = Track(
            folder, Path(scratch), is_rehearsal, context.Barrier(len(jobs)), context.Lock()
        )
        processes = [context.Process(target=attempt, args=(job, track)) for job in jobs]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
    return sum(process.exitcode != 0 for process in processes)
