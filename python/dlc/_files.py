"""Writes files whole or not at all, through the `Draft` that the compiler and the runtime use."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dlc_runtime._native import Draft


@contextmanager
def open_draft(parent: Path) -> Iterator[Draft]:
    """A folder that only this user can read. If the process is killed, a later one removes it."""
    draft = Draft()
    try:
        draft.open(parent.absolute() / "any")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(parent)) from None
    try:
        yield draft
    finally:
        draft.discard()


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with open_draft(Path(tempfile.gettempdir())) as draft:
        yield draft.folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which then becomes `path`. Files written beside it move first."""
    try:
        with open_draft(path.parent) as draft:
            yield (main := draft.folder / path.name)
            for file in sorted(draft.folder.iterdir(), key=main.__eq__):
                draft.commit(file, path.with_name(file.name), True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
