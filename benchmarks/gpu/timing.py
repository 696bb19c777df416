"""Times dlc against PyTorch and cuBLAS, with all data on the GPU."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from library import Array, Gpu, Library, measure_error, write_safetensors
from networks import NETWORKS, draw_weights

# The relative L2 error allowed of fp16 against fp32.
TOLERANCE = 1e-2


class Race:
    def __init__(self, gpu: Gpu, folder: Path, is_rehearsal: bool, runs_once: bool) -> None:
        self.gpu, self.folder = gpu, folder
        self.is_rehearsal, self.runs_once = is_rehearsal, runs_once
        # In a rehearsal PyTorch has no GPU, and without one halves are slow.
        self.device = "cpu" if is_rehearsal else "cuda"
        self.dtype = torch.float32 if is_rehearsal else torch.float16

    def run(self, batches: list[int], side: int) -> int:
        """Gives how many answers were wrong."""
        torch.backends.cudnn.benchmark = True
        print(f"PyTorch {torch.__version__}; ratios above 1 mean that dlc is faster")
        with torch.no_grad():
            errors = [error for name in NETWORKS for error in self.race_network(name, batches)]
            errors.append(self.race_product(side))
        return sum(not error <= TOLERANCE for error in errors)

    def measure(self, call: Callable[[], object]) -> float:
        """The median time of a call, over 9 rounds of 20 calls that are waited for together."""
        warm_ups, rounds, calls = (not self.runs_once, 1, 1) if self.is_rehearsal else (10, 9, 20)
        times = []
        for count in [warm_ups, *[calls] * rounds]:
            start = time.perf_counter()
            for _ in range(count):
                call()
            self.gpu.wait()
            times.append((time.perf_counter() - start) / calls)
        return statistics.median(times[1:])

    def report(self, title: str, error: float, ours: float, peers: dict[str, float]) -> float:
        times = "".join(
            f"; {peer} {theirs * 1e3:.3f} ms, {theirs / ours:.2f}x"
            for peer, theirs in peers.items()
        )
        figures = "no times in a rehearsal" if self.is_rehearsal else f"{ours * 1e3:.3f} ms{times}"
        verdict = "" if error <= TOLERANCE else "WRONG "
        print(f"{verdict}{title}: error {error:.1e}; {figures}", flush=True)
        return error

    def run_ours(
        self, name: str, inputs: list[Array], dtype: type, weights: Path | None = None
    ) -> tuple[Array, float]:
        with Library(self.folder / f"{name}.so", weights) as library:
            seconds = self.measure(library.bind(self.gpu, inputs))
            return self.gpu.download(library.outputs[0], np.dtype(dtype)), seconds

    def place(self, array: Array) -> torch.Tensor:
        tensor = torch.from_numpy(array).to(self.device)
        if tensor.dim() == 4:
            tensor = tensor.contiguous(memory_format=torch.channels_last)
        return tensor.to(self.dtype) if tensor.is_floating_point() else tensor

    def race_network(self, name: str, batches: list[int]) -> list[float]:
        make, make_inputs = NETWORKS[name]
        network, path = make().eval(), self.folder / f"{name}.safetensors"
        weights = draw_weights(network)
        write_safetensors(path, weights)
        network.to(self.device, self.dtype, memory_format=torch.channels_last)
        model = self.folder / f"{name}.onnx"
        peer = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        errors = []
        for batch in batches:
            inputs = make_inputs(batch)
            given = {f"x{i}": array for i, array in enumerate(inputs)} | weights
            (expected,) = peer.run(None, {x.name: given[x.name] for x in peer.get_inputs()})
            actual, ours = self.run_ours(f"{name}-{batch}", inputs, np.float32, path)
            tensors = [self.place(array) for array in inputs]
            times = {"eager": self.measure(partial(network, *tensors))}
            for label, mode in (("compiled", None), ("compiled with graphs", "reduce-overhead")):
                torch.compiler.reset()
                options = {"backend": "eager"} if self.is_rehearsal else {"mode": mode}
                compiled = torch.compile(network, dynamic=False, **options)
                times[label] = self.measure(partial(compiled, *tensors))
            error = measure_error(actual, expected)
            errors.append(self.report(f"{name} at batch {batch}", error, ours, times))
        path.unlink()
        return errors

    def race_product(self, side: int) -> float:
        a, b = np.random.default_rng(0).standard_normal((2, side, side)).astype(np.float16)
        actual, ours = self.run_ours("product", [a, b], np.float16)
        theirs = self.measure(partial(torch.matmul, self.place(a), self.place(b)))
        error = measure_error(actual, a.astype(np.float32) @ b.astype(np.float32))
        return self.report(f"{side}^3 product", error, ours, {"cuBLAS": theirs})
