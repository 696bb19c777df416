"""Runs the compiler, which is a program of its own so that importing dlc loads no LLVM."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ._errors import CompileError

EXECUTABLE = Path(__file__).parent / "bin" / "dlc"


@contextmanager
def build_library(
    model: str | os.PathLike[str], output: str | os.PathLike[str] | None, options: list[str]
) -> Iterator[Path]:
    """Gives the library's path. Without `output`, the file goes when the context ends."""
    if output is not None and Path(output).suffix != ".so":
        raise CompileError(f"{output}: only a .so file can be loaded")
    with tempfile.TemporaryDirectory(prefix="dlc-") as folder:
        library = Path(folder, "model.so") if output is None else Path(output)
        run_compiler(Path(model), library, options)
        yield library


def run_compiler(model: Path, output: Path, options: list[str]) -> None:
    # With "./", a file's name cannot be taken for an option or a command.
    result = subprocess.run(
        [EXECUTABLE, os.path.join(".", model), f"-o={output}", *options],
        capture_output=True,
        errors="replace",
    )
    if result.returncode != 0:
        raise CompileError(
            result.stderr.strip() or f"the compiler ended with status {result.returncode}"
        )


def main() -> None:
    """The `dlc` command."""
    os.execv(EXECUTABLE, ["dlc", *sys.argv[1:]])
