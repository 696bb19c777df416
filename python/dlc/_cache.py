"""Keeps compiled libraries by the contents of their models, their options and the compiler."""

import hashlib
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ._files import open_draft
from ._inputs import InputFiles

MOST_BYTES = 10**10
LIBRARY, CHECKSUMS = "model.so", "checksums.json"


def get_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("DLC_CACHE") or Path(home, "dlc"))


def read_blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            yield block


def hash_contents(settings: object, files: Iterable[Path] = ()) -> str:
    digest = hashlib.sha256(json.dumps(settings).encode())
    for path in files:
        digest.update(b"%d:" % path.stat().st_size)
        for block in read_blocks(path):
            digest.update(block)
    return digest.hexdigest()


def take_checksums(folder: Path) -> dict[str, int]:
    checksums = {path.name: 0 for path in folder.iterdir() if path.name != CHECKSUMS}
    for name in checksums:
        for block in read_blocks(folder / name):
            checksums[name] = zlib.crc32(block, checksums[name])
    return checksums


def is_whole(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return bool(take_checksums(folder) == json.loads((folder / CHECKSUMS).read_text()))
    return False


def describe_machine(compiler: Path) -> list[object]:
    """What a library depends on besides its model, since `native` is the default."""
    processor = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    status = compiler.stat()
    return [re.findall(r"^(?:model|flags).*", processor, re.M), status.st_size, status.st_mtime_ns]


class Entry:
    """The model's own file finds a listing of the others, and all together find the library."""

    def __init__(self, model: Path, options: list[str], compiler: Path) -> None:
        self.model, self.options = model.absolute(), options
        self.own = InputFiles.observe([self.model], has_fixed_paths=False)
        self.key = hash_contents([model.suffix, options, describe_machine(compiler)], [model])

    def _get_listing(self, is_movable: bool) -> Path:
        """A movable model finds all its files from its own, so copies of it share a listing."""
        place = None if is_movable else str(self.model.parent)
        return get_folder() / f"{hash_contents([self.key, place])}.json"

    def _locate(self, listing: Path, others: list[str]) -> Path:
        files = [self.model.parent / name for name in others]
        return get_folder() / hash_contents([listing.name, others], files)

    def find(self) -> tuple[Path, InputFiles] | None:
        for listing in map(self._get_listing, (True, False)):
            with suppress(OSError, ValueError, TypeError):
                others, has_fixed_paths = json.loads(listing.read_text())
                files = InputFiles.observe((self.model.parent / n for n in others), has_fixed_paths)
                files.stamps |= self.own.stamps
                folder = self._locate(listing, others)
                if is_whole(folder):
                    os.utime(folder)
                    return folder / LIBRARY, files
        return None

    def keep(self, built: Path, files: InputFiles) -> None:
        home, paths = self.model.parent, [path for path in files.stamps if path != self.model]
        is_movable = (
            not files.has_fixed_paths
            and not any(option.startswith("--weights=") for option in self.options)
            and all(path.is_relative_to(home) for path in paths)
        )
        others = [str(path.relative_to(home) if is_movable else path) for path in paths]
        listing = self._get_listing(is_movable)
        folder = self._locate(listing, others)
        # Only now is it certain that what was hashed is what was compiled.
        if files.find_changed() or self.own.find_changed():
            return
        get_folder().mkdir(0o700, parents=True, exist_ok=True)
        with open_draft(get_folder()) as draft:
            shutil.copytree(built, draft.folder / "entry")
            (draft.folder / "entry" / CHECKSUMS).write_text(json.dumps(take_checksums(built)))
            (draft.folder / "listing").write_text(json.dumps([others, files.has_fixed_paths]))
            draft.commit(draft.folder / "listing", listing, False)
            # A whole one is from another process, and may be in use. Renaming then fails.
            if not is_whole(folder):
                shutil.rmtree(folder, ignore_errors=True)
            (draft.folder / "entry").rename(folder)
        evict()


def evict() -> None:
    """Drops the libraries that were used longest ago."""
    folders = [path for path in get_folder().iterdir() if re.fullmatch("[0-9a-f]{64}", path.name)]
    total = 0
    for folder in sorted(folders, key=os.path.getmtime, reverse=True):
        total += sum(path.stat().st_size for path in folder.iterdir())
        if total > MOST_BYTES:
            shutil.rmtree(folder, ignore_errors=True)
