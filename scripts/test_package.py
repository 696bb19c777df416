"""Installs dlc in each way that users do, outside the checkout. `make test-package` runs this."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent
DIGITS = ROOT / "examples/digits/digits.onnx"

MAIN_JOB = f"""
import dlc, numpy
scores = dlc.compile("{DIGITS}").run({{"image": numpy.zeros((2, 1, 8, 8), "f")}})["probabilities"]
assert abs(scores.sum() - 2) < 1e-5
trainer = dlc.Trainer("{DIGITS}", "cross_entropy")
assert trainer.step(numpy.zeros((2, 1, 8, 8), "f"), [3, 3]) > 0
"""
RUNTIME_JOB = """
import dlc_runtime, numpy
outputs = dlc_runtime.load("digits.so").run({"image": numpy.zeros((2, 1, 8, 8), "f")})
assert abs(outputs["probabilities"].sum() - 2) < 1e-5
"""

needs_micromamba = pytest.mark.skipif(
    not shutil.which("micromamba"), reason="micromamba fetches Pythons and an old glibc"
)


def run(*command: str | Path, **variables: str) -> str:
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, text=True, env=inherited | variables)


def install(*requirements: str | Path, python: str | Path = sys.executable) -> Path:
    """Gives the folder of a new environment's programs."""
    run(python, "-m", "venv", "--clear", "environment")
    run("environment/bin/pip", "install", "--quiet", *requirements)
    return Path("environment/bin").absolute()


def do_main_job(programs: Path) -> None:
    """With no compiler or linker in reach."""
    bare = {"PATH": str(programs), "DLC_CACHE": "cache"}
    run(programs / "python", "-c", MAIN_JOB, **bare)
    assert run("dlc", DIGITS, "-o", "digits.so", **bare).startswith("wrote digits.so")
    assert "median" in run("dlc", "bench", "digits.so", "--seconds=0", **bare)


def build_consumer(prefix: str | Path) -> None:
    source = shutil.copytree(ROOT / "examples", "examples") / Path("threads")
    run(TOOLS / "cmake", "-S", source, "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run(TOOLS / "cmake", "--build", "build")
    assert run("build/threads").count("the first stroke is a") == 4


@pytest.fixture(autouse=True)
def _work_outside(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def pythons(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    """The oldest with the stable ABI, and a later one."""
    found = {}
    for version in "3.12", "3.13":
        folder = tmp_path_factory.mktemp("python") / version
        run(
            "micromamba",
            "create",
            "-qy",
            "-p",
            folder,
            "-c",
            "conda-forge",
            f"python={version}",
            "pip",
        )
        found[version] = folder / "bin/python"
    return found


@pytest.fixture(scope="session")
def wheels(tmp_path_factory: pytest.TempPathFactory, pythons: dict[str, Path]) -> list[Path]:
    """The compiler's, and the runtime's."""
    folder = tmp_path_factory.mktemp("dist")
    run("make", "-C", ROOT, "wheels", f"DIST={folder}", f"PYTHONS={pythons['3.12']}")
    compiler, runtime = sorted(folder.iterdir())
    for wheel, tags, limit in (compiler, "py3-none", 150e6), (runtime, "cp312-abi3", 2e6):
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB")
        assert f"-{tags}-manylinux" in wheel.name
        assert wheel.stat().st_size < limit
    return [compiler, runtime]


@needs_micromamba
@pytest.mark.parametrize("version", ["3.12", "3.13"])
def test_wheels(wheels: list[Path], pythons: dict[str, Path], version: str) -> None:
    programs = install(*wheels, python=pythons[version])
    assert "dlc-runtime" in run(programs / "pip", "show", "dlc").partition("Requires:")[2]
    prefix = Path(run(programs / "python", "-c", "import dlc; print(dlc.get_prefix())").strip())
    assert not any(name in run("ldd", prefix / "bin/dlc") for name in ["LLVM", "MLIR", "protobuf"])
    do_main_job(programs)
    build_consumer(prefix)

    programs = install(wheels[1], python=pythons[version])
    installed = run(programs / "pip", "freeze").splitlines()
    assert [re.split("[ =]", line)[0].replace("_", "-") for line in installed] == [
        "dlc-runtime",
        "numpy",
    ]
    run(programs / "python", "-c", RUNTIME_JOB)


def test_git() -> None:
    do_main_job(install(f"git+file://{ROOT}"))


def test_missing_packages_are_named() -> None:
    command = [str(TOOLS / "cmake"), "-S", str(ROOT), "-B", "build", "-DDLC_SYSTEM_ROOT=/nowhere"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert "apt-get install clang-22 lld-22" in result.stderr


def test_archive() -> None:
    run(TOOLS / "cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", Path.cwd())
    with tarfile.open(next(Path().glob("dlc-*.tar.gz"))) as archive:
        archive.extractall("unpacked", filter="data")
    build_consumer(next(Path("unpacked").absolute().iterdir()))


@needs_micromamba
def test_glibc_2_28() -> None:
    run("micromamba", "create", "-qy", "-p", "./old", "-c", "conda-forge", "sysroot_linux-64=2.28")
    root = next(Path("old").absolute().glob("*/sysroot"))
    dlc = ROOT / "build/bin/dlc"
    run(dlc, DIGITS, "--train", "--loss=cross_entropy", "-o", "trainer.so")
    source = DIGITS.with_name("finetune.c")
    run("clang-22", f"--sysroot={root}", "-I.", "-c", source)
    run(
        "cc",
        f"--sysroot={root}",
        f"-B{root}/usr/lib64",
        "finetune.o",
        "./trainer.so",
        "-o",
        "finetune",
    )
    libraries = root / "lib64"
    assert "after" in run(libraries / "ld-2.28.so", "--library-path", libraries, "./finetune")
