"""Runs the compiler, which is a program of its own so that importing dlc loads no LLVM."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dlc_runtime import CompileError

from ._cache import LIBRARY, Entry
from ._files import temporary_folder
from ._inputs import InputFiles

EXECUTABLE = Path(__file__).parent / "bin" / "dlc"


def list_options(
    dims: Mapping[str, int] | None,
    shapes: Mapping[str, Sequence[int | None]] | None,
    typical_dims: Mapping[str, int] | None = None,
    **named: str | float | bool | Sequence[str] | None,
) -> list[str]:
    """The command line for some keyword arguments. A list repeats its option."""
    options = [f"--dim={key}={size}" for key, size in (dims or {}).items()]
    options += [f"--dim={key}~{size}" for key, size in (typical_dims or {}).items()]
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
    model: Path, options: list[str], is_cached: bool = True
) -> Iterator[tuple[Path, InputFiles]]:
    """Gives a library that lasts until the context ends, and the files that it is made of."""
    # The cache only saves time, so nothing fails with it. The compiler says what is wrong.
    entry = None
    with suppress(OSError, RuntimeError):
        entry = Entry(model, options, EXECUTABLE) if is_cached and model.is_file() else None
    if entry and (found := entry.find()):
        yield found
        return
    with temporary_folder() as folder:
        files = InputFiles.parse(run_compiler(model, folder / LIBRARY, [*options, "--list-inputs"]))
        with suppress(OSError):
            if entry:
                entry.keep(folder, files)
        yield folder / LIBRARY, files


def is_language_file(model: str | os.PathLike[str]) -> bool:
    return Path(model).suffix.lower() == ".dl"


def read_settings(model: str | os.PathLike[str]) -> dict[str, Any]:
    """What the `train` block of a .dl file says, by the names of Python's arguments."""
    if not is_language_file(model):
        return {}
    return dict(json.loads(run_command("info", os.path.join(".", model), "--train-settings")))


def run_compiler(model: Path, output: Path, options: list[str]) -> str:
    # With "./", a file's name cannot be taken for an option or a command.
    return run_command(os.path.join(".", model), f"-o={output}", *options)


def run_command(*arguments: str) -> str:
    result = subprocess.run([EXECUTABLE, *arguments], capture_output=True, errors="replace")
    if result.returncode != 0:
        raise CompileError(
            result.stderr.strip() or f"the compiler ended with status {result.returncode}"
        )
    return result.stdout
