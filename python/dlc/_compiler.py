"""Runs the compiler, which is a program of its own so that importing dlc loads no LLVM."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ._cache import Entry
from ._errors import CompileError

EXECUTABLE = Path(__file__).parent / "bin" / "dlc"


def list_options(
    dims: Mapping[str, int] | None,
    shapes: Mapping[str, Sequence[int | None]] | None,
    **named: str | float | bool | Sequence[str] | None,
) -> list[str]:
    """The command line for some keyword arguments. A list repeats its option."""
    options = [f"--dim={key}={size}" for key, size in (dims or {}).items()]
    for key, shape in (shapes or {}).items():
        options.append(f"--shape={key}=" + "x".join("?" if n is None else str(n) for n in shape))
    for key, value in named.items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            options.append(flag)
        elif isinstance(value, list | tuple):
            options += [f"{flag}={each}" for each in value]
        elif value is not None and value is not False:
            options.append(f"{flag}={value}")
    return options


@contextmanager
def build_library(
    model: str | os.PathLike[str], output: str | os.PathLike[str] | None, options: list[str]
) -> Iterator[Path]:
    """Gives the library's path. Without `output`, it is valid only until the context ends."""
    if output is not None:
        if Path(output).suffix != ".so":
            raise CompileError(f"{output}: only a .so file can be loaded")
        run_compiler(Path(model), Path(output), options)
        yield Path(output)
        return

    # The cache only saves time, so nothing fails with it. The compiler says what is wrong.
    entry = None
    with suppress(OSError, RuntimeError):
        entry = Entry(Path(model), options, EXECUTABLE) if Path(model).is_file() else None
    if entry and (library := entry.find()):
        yield library
        return
    with tempfile.TemporaryDirectory(prefix="dlc-") as folder:
        library, depfile = Path(folder, "model.so"), Path(folder, "model.d")
        run_compiler(Path(model), library, [*options, f"--depfile={depfile}"])
        with suppress(OSError):
            if entry:
                entry.keep(Path(folder), depfile)
        yield library


def is_language_file(model: str | os.PathLike[str]) -> bool:
    return Path(model).suffix.lower() == ".dl"


def read_settings(model: str | os.PathLike[str]) -> dict[str, Any]:
    """What the `train` block of a .dl file says, by the names of Python's arguments."""
    if not is_language_file(model):
        return {}
    settings = json.loads(run_command("info", os.path.join(".", model), "--train-settings"))
    words = ("loss", "optimizer", "schedule")
    return {
        name.replace("-", "_"): value if name in words else json.loads(value)
        for name, value in settings.items()
    }


def run_compiler(model: Path, output: Path, options: list[str]) -> None:
    # With "./", a file's name cannot be taken for an option or a command.
    run_command(os.path.join(".", model), f"-o={output}", *options)


def run_command(*arguments: str) -> str:
    result = subprocess.run([EXECUTABLE, *arguments], capture_output=True, errors="replace")
    if result.returncode != 0:
        raise CompileError(
            result.stderr.strip() or f"the compiler ended with status {result.returncode}"
        )
    return result.stdout


def main() -> None:
    """The `dlc` command."""
    if sys.argv[1:2] == ["train"]:
        from . import _train_command

        sys.exit(_train_command.main(sys.argv[2:]))
    os.execv(EXECUTABLE, ["dlc", *sys.argv[1:]])
