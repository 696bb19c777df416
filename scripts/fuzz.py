"""Runs libFuzzer, with ASan and UBSan, on the readers of files that are dlc's own work."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
LLVM = Path("/usr/lib/llvm-22")

SOURCES = {
    "Language": [f"lib/Frontend/Lang/Syntax/{name}.cpp" for name in ("Lexer", "Parser", "Sources")],
    "Manifest": ["lib/Loader/ManifestFile.cpp"],
    "Npy": ["tools/dlc/Formats/Npy.cpp", "tools/dlc/Formats/Tensor.cpp"],
    "Safetensors": ["lib/Formats/SafetensorsReader.cpp"],
}


def build(reader: str, program: Path) -> None:
    includes = ["include", "runtime/include", "lib/Frontend/Lang", "tools/dlc"]
    includes += [f"{BUILD}/include", f"{LLVM}/include"]
    command = [
        *("clang++-22", "-std=c++20", "-O1", "-g1", "-w", "-fuse-ld=lld", "-o", str(program)),
        *("-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"),
        *(f"-I{folder}" for folder in includes),
        *(f"test/fuzz/{reader}.cpp", *SOURCES[reader]),
        *(f"-L{LLVM}/lib", f"-Wl,-rpath,{LLVM}/lib", "-lMLIR", "-lLLVM"),
        # The same files also have functions that no reader calls.
        "-Wl,--unresolved-symbols=ignore-in-object-files",
    ]
    subprocess.check_call(command, cwd=ROOT)


def write_samples(reader: str, folder: Path) -> None:
    array = np.arange(6).reshape(2, 3)
    if reader == "Language":
        for path in [*ROOT.glob("examples/*/*.dl"), *ROOT.glob("test/Frontend/Lang/*.dl")]:
            shutil.copy(path, folder)
    elif reader == "Manifest":
        whole, section = folder / "svm.o", folder / "svm"
        subprocess.check_call(
            [BUILD / "bin/dlc", "--quiet", ROOT / "examples/svm/svm.dl", "-o", whole]
        )
        subprocess.check_call([LLVM / "bin/llvm-objcopy", "-Sj.dlc.manifest", whole, section])
        whole.unlink()
        whole.with_suffix(".h").unlink()
    elif reader == "Npy":
        for code in "i8", ">f4", "?", "f2":
            np.save(folder / code, array.T.astype(code))
    else:
        tensors: dict[str, Any] = {"a": array, 'é\n"': np.zeros(0, np.float16)}
        save_file(tensors, folder / "sample", {"dlc_weights_format": "1"})


def fuzz(reader: str, seconds: int) -> bool:
    folder = BUILD / "fuzz" / reader
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    build(reader, folder / "fuzzer")
    write_samples(reader, folder / "corpus")
    options = [f"-max_total_time={seconds}", "-timeout=5", "-max_len=4096", "-close_fd_mask=2"]
    result = subprocess.run(
        ["./fuzzer", *options, "corpus"], cwd=folder, stderr=subprocess.PIPE, errors="replace"
    )
    print(f"{reader}:", *result.stderr.splitlines()[-60 if result.returncode else -1 :], sep="\n  ")
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--seconds", type=int, default=600, help="for each reader")
    arguments = parser.parse_args()
    sys.exit(sum(not fuzz(reader, arguments.seconds) for reader in arguments.readers))


if __name__ == "__main__":
    main()
