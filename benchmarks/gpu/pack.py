"""Packs all that check.py needs into one archive. `make gpu-pack` runs this."""

import argparse
import json
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from dlc._compiler import run_compiler
from kernels import TOLERANCES, Kernel, list_kernels
from operators import NODE_TESTS, list_node_tests, load_node_test, read_refusals
from suite import BUILD, torch_python

HERE = Path(__file__).resolve().parent
MAX_BYTES = 64 << 20
Arrays = Sequence[NDArray[Any]]


def compile_for_gpu(model: Path, output: Path, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_compiler(model, Path(folder, "m.so"), ["--target=cuda", *options])
        shutil.move(Path(folder, "m.so"), output)


def save_runs(path: Path, runs: Iterable[tuple[Arrays, Arrays]]) -> None:
    """A type that NumPy lacks is stored as bits, and an output's with a table of their values."""
    arrays: dict[str, Any] = {}
    for run, (inputs, outputs) in enumerate(runs):
        for kind, tensors in (("input", inputs), ("output", outputs)):
            for i, array in enumerate(tensors):
                if array.dtype.type.__module__ != "numpy":
                    codes = np.arange(256**array.itemsize, dtype=f"u{array.itemsize}")
                    with np.errstate(invalid="ignore"):
                        arrays[f"{run}.{kind}-values.{i}"] = codes.view(array.dtype).astype("f")
                    array = array.view(codes.dtype)
                arrays[f"{run}.{kind}.{i}"] = array
    np.savez(path, **arrays)


def pack_node_test(name: str, folder: Path) -> None:
    model = NODE_TESTS / f"test_{name}" / "model.onnx"
    compile_for_gpu(model, folder / f"{name}.so", "--isolate-buffers")
    save_runs(folder / f"{name}.npz", load_node_test(name))


def pack_kernel(kernel: Kernel, folder: Path) -> dict[str, Any]:
    """The inputs and the answers are made where it is run."""
    path = folder / f"{kernel.name}.onnx"
    onnx.save(kernel.model, path)
    options = f"--precision={kernel.precision}", "--isolate-buffers"
    compile_for_gpu(path, path.with_suffix(".so"), *options)
    return {"name": kernel.name, "sizes": kernel.sizes, "tolerance": TOLERANCES[kernel.precision]}


def pack_network(name: str, folder: Path, batches: list[int], gpu: str) -> None:
    path = folder / f"{name}.onnx"
    exporter: list[str | Path] = [torch_python(), "-Wignore", HERE / "networks.py", name, path]
    subprocess.check_call(exporter)
    for batch in batches:
        options = "--precision=fp16", "--external-weights", f"--dim=batch={batch}", f"--gpu={gpu}"
        compile_for_gpu(path, folder / f"{name}-{batch}.so", *options)
    model = onnx.load(path)
    for weight in model.graph.initializer:
        declared = onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        model.graph.input.append(declared)
    model.graph.ClearField("initializer")
    onnx.save(model, path)


def pack_product(folder: Path, side: int, gpu: str) -> None:
    matrix, path = f"float16[{side}, {side}]", folder / "product.onnxtxt"
    graph = f"({matrix} a, {matrix} b) => ({matrix} y) {{ y = MatMul(a, b) }}"
    path.write_text(f'<ir_version: 8, opset_import: ["": 17]> g {graph}')
    compile_for_gpu(path, folder / "product.so", f"--gpu={gpu}")


def pack(folder: Path, arguments: argparse.Namespace) -> None:
    for script in ("check.py", "library.py", "networks.py", "timing.py"):
        shutil.copy(HERE / script, folder)
    for part in ("nodes", "kernels", "timed"):
        (folder / part).mkdir()
    refused = [pattern for pattern, _ in read_refusals()]
    names = [name for name in list_node_tests() if not any(fnmatch(name, p) for p in refused)]
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(lambda name: pack_node_test(name, folder / "nodes"), names[:: arguments.every])
        )
        kernels = list(pool.map(lambda k: pack_kernel(k, folder / "kernels"), list_kernels()))
    for name in ("resnet50", "bert"):
        pack_network(name, folder / "timed", arguments.batches, arguments.gpu)
    pack_product(folder / "timed", arguments.side, arguments.gpu)
    contents = {"kernels": kernels, "batches": arguments.batches, "side": arguments.side}
    (folder / "contents.json").write_text(json.dumps(contents))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=BUILD / "gpu-check.tar.xz")
    parser.add_argument("--gpu", default="sm_90", help="what the timed libraries are for")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--side", type=int, default=4096, help="of the timed product")
    parser.add_argument("--every", type=int, default=1, help="take only each Nth node test")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pack(Path(folder), arguments)
        with tarfile.open(arguments.output, "w:xz", preset=2) as archive:
            archive.add(folder, "gpu-check")
    size = arguments.output.stat().st_size
    print(f"Wrote {arguments.output}, of {size / 2**20:.1f} MiB")
    if size > MAX_BYTES:
        raise SystemExit("That is more than 64 MiB")


if __name__ == "__main__":
    main()
