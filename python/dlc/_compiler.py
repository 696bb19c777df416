"""Runs the compiler, which is a program of its own so that importing dlc loads no LLVM."""

import os
import subprocess
import sys
from pathlib import Path

from ._errors import CompileError

EXECUTABLE = Path(__file__).parent / "bin" / "dlc"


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
