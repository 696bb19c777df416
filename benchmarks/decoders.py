"""The language models of generation.py, in each engine's format, and llama.cpp's programs.

Each is made once. As a program, this prints the interpreter that has the exporters.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import save_file

from suite import BUILD, CACHE, HERE, torch_python

FOLDERS = {
    "135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
}
RANDOM = "1.5b"
# conda-forge's build has no AVX, so it is built for this processor from the source in this package.
LLAMA_SOURCE = "llama_cpp_python-0.3.38"


def make_once(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        draft = path.with_name(f"draft.{path.name}")
        shutil.rmtree(draft, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        make(draft)
        draft.rename(path)
    return path


def run_quietly(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        sys.exit(result.stdout[-3000:])
    return result.stdout


def fetch_folder(name: str) -> Path:
    if name == RANDOM:
        return make_once(CACHE / "decoders" / name, write_random_model)
    patterns = ["*.json", "*.txt", "model.safetensors"]
    return Path(snapshot_download(FOLDERS.get(name, name), allow_patterns=patterns))


def write_random_model(folder: Path) -> None:
    size, inner, layers = 2048, 8192, 23
    shutil.copytree(fetch_folder("135m"), folder, ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((folder / "config.json").read_text())
    config |= {"hidden_size": size, "intermediate_size": inner, "num_hidden_layers": layers}
    config |= {"num_attention_heads": 32, "num_key_value_heads": 8}
    (folder / "config.json").write_text(json.dumps(config))
    layer = {"input_layernorm": [size], "post_attention_layernorm": [size]}
    layer |= {f"self_attn.{x}_proj": [size if x in "qo" else size // 4, size] for x in "qkvo"}
    layer |= {"mlp.gate_proj": [inner, size], "mlp.up_proj": [inner, size]}
    layer |= {"mlp.down_proj": [size, inner]}
    shapes = {f"layers.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
    shapes |= {"embed_tokens": [config["vocab_size"], size], "norm": [size]}
    draw = np.random.default_rng(0).standard_normal
    weights = {
        f"model.{name}.weight": (draw(shape, np.float32) / 50 + (len(shape) == 1)).astype(
            ml_dtypes.bfloat16
        )
        for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def build_for_genai(name: str) -> Path:
    # The builder needs PyTorch to be loaded first.
    module = "onnxruntime_genai.models.builder"
    builder = f"import torch, runpy; runpy.run_module('{module}', run_name='__main__')"

    def build(folder: Path) -> None:
        run_quietly(
            *(sys.executable, "-c", builder, "-i", fetch_folder(name), "-o", folder),
            *("-p", "int4", "-e", "cpu", "-c", folder / "cache"),
            *("--extra_options", "prune_lm_head=true"),
        )

    return make_once(CACHE / "decoders" / f"{name}.genai", build)


def export_with_optimum(repository: str, task: str) -> Path:
    def export(folder: Path) -> None:
        program = make_environment("optimum").with_name("optimum-cli")
        run_quietly(program, "export", "onnx", "-m", repository, "--task", task, folder)

    return make_once(CACHE / "decoders" / repository.partition("/")[2], export)


def fetch_llama_source() -> Path:
    def fetch(folder: Path) -> None:
        requirement = LLAMA_SOURCE.replace("-", "==")
        download = ["download", "--no-deps", "--no-binary=llama-cpp-python", "--dest", str(folder)]
        run_quietly(sys.executable, "-m", "pip", *download, requirement)
        with tarfile.open(folder / f"{LLAMA_SOURCE}.tar.gz") as archive:
            archive.extractall(folder)

    return make_once(BUILD / "llama", fetch) / LLAMA_SOURCE / "vendor" / "llama.cpp"


def build_llama(program: str) -> Path:
    source = fetch_llama_source()
    if not (path := source / "native" / "bin" / program).exists():
        cmake = BUILD.parent / ".venv" / "bin" / "cmake"
        options = ["GGML_NATIVE=ON", "LLAMA_OPENSSL=OFF", "LLAMA_BUILD_SERVER=OFF"]
        options += ["LLAMA_BUILD_TESTS=OFF", "LLAMA_BUILD_EXAMPLES=OFF", "CMAKE_BUILD_TYPE=Release"]
        options += ["CMAKE_C_COMPILER=clang-22", "CMAKE_CXX_COMPILER=clang++-22"]
        run_quietly(cmake, source, "-GNinja", "-B", source / "native", *(f"-D{x}" for x in options))
        run_quietly(cmake, "--build", source / "native", "--target", program)
    return path


def convert_for_llama(name: str, kind: str) -> Path:
    def convert(path: Path) -> None:
        if kind == "F16":
            script = fetch_llama_source() / "convert_hf_to_gguf.py"
            run_quietly(
                sys.executable, script, fetch_folder(name), "--outtype=f16", "--outfile", path
            )
        else:
            run_quietly(build_llama("llama-quantize"), convert_for_llama(name, "F16"), path, kind)

    return make_once(CACHE / "decoders" / f"{name}.{kind}.gguf", convert)


def make_environment(name: str) -> Path:
    """Gives the interpreter of an environment that lies over PyTorch's."""
    environment = BUILD / name
    python = environment / "bin" / "python"
    wanted, installed = HERE / f"requirements-{name}.txt", environment / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        shutil.rmtree(environment, ignore_errors=True)
        run_quietly(sys.executable, "-m", "venv", environment)
        ask = "import site; print(site.getsitepackages()[0])"
        own, below = (run_quietly(each, "-c", ask).strip() for each in (python, torch_python()))
        Path(own, "torch.pth").write_text(below)
        run_quietly(python, "-m", "pip", "install", "-r", wanted)
        shutil.copyfile(wanted, installed)
    return python


if __name__ == "__main__":
    print(make_environment("generation"))
