"""The files that a model was compiled from, which may change at any time."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dlc_runtime import CompileError

from ._files import temporary_folder

Locate = Callable[[Path], Path]
"""From a file's path to one that has the contents which were compiled."""


def take_stamp(path: Path) -> list[int]:
    """As the compiler's InputFiles.h has it."""
    status = path.stat()
    return [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@dataclass
class InputFiles:
    stamps: dict[Path, list[int]]
    """Taken before each file was read."""
    has_fixed_paths: bool
    """Whether the model names one by a path that does not depend on where the model is."""

    @classmethod
    def parse(cls, listing: str) -> "InputFiles":
        """From what the compiler prints for --list-inputs."""
        listed = json.loads(listing)
        stamps = {
            Path(os.fsdecode(bytes.fromhex(name))).absolute(): stamp
            for name, stamp in listed["files"].items()
        }
        return cls(stamps, listed["fixed_paths"])

    @classmethod
    def observe(cls, paths: Iterable[Path], has_fixed_paths: bool) -> "InputFiles":
        return cls({path: take_stamp(path) for path in paths}, has_fixed_paths)

    def find_changed(self) -> Path | None:
        return next((path for path, old in self.stamps.items() if take_stamp(path) != old), None)


class Snapshot:
    """Keeps their contents in memory, for what has to read the model again."""

    def __init__(self, files: InputFiles) -> None:
        self.contents = {path: path.read_bytes() for path in files.stamps}
        self.has_fixed_paths = files.has_fixed_paths
        if changed := files.find_changed():
            raise CompileError(f"{changed}: the file changed while it was compiled; try again")

    def _is_current(self, path: Path) -> bool:
        with suppress(OSError):
            return path.read_bytes() == self.contents[path]
        return False

    @contextmanager
    def open(self) -> Iterator[Locate]:
        changed = next((path for path in self.contents if not self._is_current(path)), None)
        if changed is None:
            yield lambda path: path
            return
        if self.has_fixed_paths:
            raise CompileError(
                f"{changed}: the file has changed since the trainer was made; "
                "put it back, or keep the trainer's state with save"
            )
        with temporary_folder() as folder:

            def locate(path: Path) -> Path:
                return folder / os.path.normpath(path).lstrip("/")

            for path, contents in self.contents.items():
                locate(path).parent.mkdir(parents=True, exist_ok=True)
                locate(path).write_bytes(contents)
            yield locate
