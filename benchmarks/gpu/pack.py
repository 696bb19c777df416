"""Packs all that check.py needs into one archive. `make gpu-pack` runs this."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import nanobind
import numpy as np
import onnx
from numpy.typing import NDArray

from dlc._compiler import run_compiler
from graphs import GRAPHS
from kernels import TOLERANCES, list_kernels
from operators import list_plain_node_tests, load_node_model, load_node_test
from schedules import FOR_BATCH_ONE, FOR_LARGE_BATCHES
from suite import BUILD

HERE = Path(__file__).resolve().parent
PACK, MODELS = BUILD / "gpu-check", BUILD / "gpu-models"
CASES = ["resnet50-1", "resnet50-32", "bert-1", "bert-32", "product-4096"]
FLOAT = onnx.TensorProto.FLOAT
NETWORK = """import nn
model Network {
  table, first, second = nn.Embedding(50, 64), nn.Linear(64, 128), nn.Linear(128, 64)
  fn forward(x: f32[n, 64], i: i64[n]) -> (y: f32[n, 64]) = second(tanh(first(x + table(i))))
}"""
DECODER = """import nn
model Decoder {
  table, head = nn.Embedding(500, 128), nn.Linear(128, 500)
  query, key, value = [nn.Linear(128, 128) for _ in range(3)]
  keys, values = nn.KVCache(), nn.KVCache()
  fn forward(input_ids: i64[b, n], position_ids: i64[b, n]) -> (logits: f32[b, n, 500]) {
    x = table(input_ids)
    q, k, v = [transpose(reshape(f(x), [b, n, 2, 64]), [0, 2, 1, 3]) for f in [query, key, value]]
    k, v = keys(k, position_ids), values(v, position_ids)
    y = attention(q, k, v, mask=arange(k.shape[2]) <= position_ids[:, none, :, none])
    return head(reshape(transpose(y, [0, 2, 1, 3]), [b, n, 128]))
  }
}"""
Job = Callable[[], object]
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
    model = folder / f"{name}.onnx"
    onnx.save(load_node_model(name), model)
    compile_for_gpu(model, folder / f"{name}.so", "--isolate-buffers")
    model.unlink()
    save_runs(folder / f"{name}.npz", load_node_test(name))


def pack_nodes(folder: Path, arguments: argparse.Namespace) -> Iterator[Job]:
    for name in list_plain_node_tests()[:: arguments.every]:
        yield partial(pack_node_test, name, folder)


def pack_kernels(folder: Path, arguments: argparse.Namespace) -> Iterator[Job]:
    """The inputs and the answers are made where they are run."""
    for kernel, gpu in product(list_kernels(), arguments.gpus):
        path = folder / f"{kernel.name}-{gpu}.onnx"
        onnx.save(kernel.model, path)
        case = {"sizes": kernel.sizes, "tolerance": TOLERANCES[kernel.precision]}
        path.with_suffix(".json").write_text(json.dumps(case))
        options = f"--precision={kernel.precision}", f"--gpu={gpu}", "--isolate-buffers"
        yield partial(compile_for_gpu, path, path.with_suffix(".so"), *options)


def compile_case(case: str, output: Path, *options: str) -> None:
    network, batch = case.split("-")
    fixed = ["--precision=fp16", "--external-weights"] if network != "product" else []
    compile_for_gpu(MODELS / f"{network}.onnx", output, f"--dim=batch={batch}", *fixed, *options)


def pack_timed(folder: Path, arguments: argparse.Namespace) -> Iterator[Job]:
    """The weights become inputs, for ONNX Runtime."""
    MODELS.mkdir(exist_ok=True)
    for name, make in GRAPHS.items():
        onnx.save(model := make(), MODELS / f"{name}.onnx")
        shapes = {weight.name: list(weight.dims) for weight in model.graph.initializer}
        (folder / f"{name}.json").write_text(json.dumps(shapes))
        for weight, shape in shapes.items():
            model.graph.input.append(onnx.helper.make_tensor_value_info(weight, FLOAT, shape))
        model.graph.ClearField("initializer")
        onnx.save(model, folder / f"{name}.onnx")
    for case, gpu in product(arguments.cases, arguments.gpus):
        yield partial(compile_case, case, folder / f"{case}.{gpu}.so", f"--gpu={gpu}")


def pack_schedules(folder: Path, arguments: argparse.Namespace) -> Iterator[Job]:
    for case in arguments.cases:
        targets = {gpu: gpu for gpu in arguments.gpus}
        for schedule in FOR_BATCH_ONE if case.endswith("-1") else FOR_LARGE_BATCHES:
            targets[schedule.name] = schedule.target
        for name, target in targets.items():
            yield partial(compile_case, case, folder / f"{case}.{name}.so", f"--gpu={target}")


def pack_package(folder: Path, python: str) -> None:
    """Its native module is built for the interpreter that the GPU's machine has."""
    tree, cmake = BUILD / "gpu-python", Path(sys.executable).with_name("cmake")
    environment = os.environ | {"PYTHONPATH": str(Path(nanobind.__file__).parents[1])}
    run = partial(subprocess.run, check=True, env=environment, stdout=subprocess.DEVNULL)
    run([cmake, "--preset=default", "-B", tree, f"-DPython_EXECUTABLE={shutil.which(python)}"])
    run([cmake, "--build", tree, "--target", "_native"])
    ignored = shutil.ignore_patterns("bin", "__pycache__")
    for package in "dlc", "dlc_runtime":
        shutil.copytree(tree / "python" / package, folder / package, ignore=ignored)


def pack_python(folder: Path, arguments: argparse.Namespace) -> Iterator[Job]:
    yield partial(pack_package, folder, arguments.python)
    models = {
        "network": (NETWORK, []),
        "trainer": (NETWORK, ["--train", "--loss=mse", "--optimizer=sgd"]),
        "decoder": (DECODER, []),
        "decoder-int4": (DECODER, ["--quantize=int4"]),
    }
    targets = {"cpu": ["--cpu=x86-64-v3"], "cuda": ["--target=cuda", f"--gpu={arguments.gpus[-1]}"]}
    for name, (text, options) in models.items():
        (source := folder / f"{name}.dl").write_text(text)
        for target, more in targets.items():
            output = folder / f"{name}.{target}.so"
            yield partial(run_compiler, source, output, ["--seed=0", *options, *more])


PARTS = {
    "nodes": pack_nodes,
    "kernels": pack_kernels,
    "python": pack_python,
    "timed": pack_timed,
    "schedules": pack_schedules,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="to make anew")
    parser.add_argument(
        "--gpus", nargs="+", default=["sm_80", "sm_90a"], help="what to compile for"
    )
    parser.add_argument("--cases", nargs="+", default=CASES, help="the models and their batches")
    parser.add_argument("--python", default=sys.executable, help="like that beside the GPU")
    parser.add_argument("--every", type=int, default=1, help="take only each Nth node test")
    arguments = parser.parse_args()
    for name in arguments.parts:
        shutil.rmtree(PACK / name, ignore_errors=True)
        (PACK / name).mkdir(parents=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda job: job(), PARTS[name](PACK / name, arguments)))
    for script in HERE.glob("*.py"):
        shutil.copy(script, PACK)
    archive = PACK.with_suffix(".tar.xz")
    with tarfile.open(archive, "w:xz", preset=2) as file:
        file.add(PACK, PACK.name)
    print(f"Wrote {archive}, of {archive.stat().st_size / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
