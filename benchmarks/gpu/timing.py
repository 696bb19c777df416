"""Times dlc against PyTorch, with all data on the GPU.

Compiling takes far longer than timing. So each case is prepared in a process of its own, and when
all are ready they take turns on the GPU.
"""

import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
from safetensors.numpy import load_file

from cases import INPUTS, TOLERANCE, write_weights
from library import Array, Gpu, Library, measure_error

COMPILE_MODES = {"compiled": None, "compiled with graphs": "reduce-overhead"}


def prepare_peers(
    name: str, weights: dict[str, Array], inputs: list[Array], is_rehearsal: bool, compiles: bool
) -> dict[str, Callable[[], object]]:
    import torch

    from networks import NETWORKS

    # In a rehearsal PyTorch has no GPU, and without one halves are slow.
    device, dtype = ("cpu", torch.float32) if is_rehearsal else ("cuda", torch.float16)

    def place(array: Array) -> torch.Tensor:
        tensor = torch.from_numpy(array).to(device)
        if tensor.dim() == 4:
            tensor = tensor.contiguous(memory_format=torch.channels_last)
        return tensor.to(dtype) if tensor.is_floating_point() else tensor

    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    with torch.device(device):
        network = NETWORKS[name]().eval()
    network.load_state_dict({key: torch.from_numpy(x) for key, x in weights.items()}, strict=False)
    network.to(dtype=dtype, memory_format=torch.channels_last)
    tensors = [place(array) for array in inputs]
    peers: dict[str, Callable[[], object]] = {"eager": partial(network, *tensors)}
    if compiles and weights:
        for label, mode in COMPILE_MODES.items():
            options = {"backend": "eager"} if is_rehearsal else {"mode": mode}
            peers[label] = partial(torch.compile(network, dynamic=False, **options), *tensors)
            peers[label]()
    return peers


def race(case: str, folder: Path, is_rehearsal: bool, compiles: bool, ready: Any, turn: Any) -> int:
    """`case` is as in `bert-32`. Gives how many answers were wrong."""
    (network, batch), gpu = case.split("-"), Gpu()
    inputs, rounds = INPUTS[network](int(batch)), 0 if is_rehearsal else 9
    try:
        with tempfile.TemporaryDirectory() as scratch:
            path = write_weights(folder, network, Path(scratch))
            weights = load_file(path) if path else {}
            ours = {each.stem: Library(each, path) for each in sorted(folder.glob(f"{case}.*.so"))}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 4
        given = {f"x{i}": array for i, array in enumerate(inputs)} | weights
        (expected,) = onnxruntime.InferenceSession(folder / f"{network}.onnx", options).run(
            None, given
        )
        peers = prepare_peers(network, weights, inputs, is_rehearsal, compiles)
    finally:
        ready.wait()
    errors = []
    with turn:
        theirs = {peer: gpu.measure(call, rounds) for peer, call in peers.items()}
        for title, library in ours.items():
            seconds = gpu.measure(library.bind(gpu, inputs), rounds)
            error = measure_error(gpu.download(library.outputs[0], expected.dtype), expected)
            errors.append(error)
            figures = f"{seconds * 1e3:.3f} ms" + "".join(
                f"; {peer} {t * 1e3:.3f} ms, {t / seconds:.2f}x" for peer, t in theirs.items()
            )
            print(
                f"{'' if error <= TOLERANCE else 'WRONG '}{title}: error {error:.1e};",
                "no times in a rehearsal" if is_rehearsal else figures,
                flush=True,
            )
    return sum(not error <= TOLERANCE for error in errors)


def race_all(folder: Path, is_rehearsal: bool, compiles: bool) -> int:
    cases = sorted({path.name.partition(".")[0] for path in folder.glob("*.so")})
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cases), context) as pool:
        shared = folder, is_rehearsal, compiles, manager.Barrier(len(cases)), manager.Lock()
        jobs = [pool.submit(race, case, *shared) for case in cases]
        return sum(job.result() for job in jobs)
