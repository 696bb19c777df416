"""Keeps compiled libraries by the contents of their models, their options and the compiler."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 10**10


def get_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("DLC_CACHE") or Path(home, "dlc"))


def hash_contents(settings: object, files: Iterable[Path]) -> str:
    digest = hashlib.sha256(json.dumps(settings).encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(b"%d:" % os.fstat(file.fileno()).st_size)
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def describe_machine(compiler: Path) -> list[object]:
    """What a library depends on besides its model, since `native` is the default."""
    processor = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    status = compiler.stat()
    return [re.findall(r"^(?:model|flags).*", processor, re.M), status.st_size, status.st_mtime_ns]


def read_depfile(path: Path) -> list[str]:
    rule = os.fsdecode(path.read_bytes()).removesuffix("\n")
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in rule.split(" \\\n  ")[1:]]


class Entry:
    """The model's own file says which others it reads, and all together find the library."""

    def __init__(self, model: Path, options: list[str], compiler: Path) -> None:
        self.model = model.absolute()
        self.key = hash_contents([model.suffix, options, describe_machine(compiler)], [model])
        self.listing = get_folder() / f"{self.key}.json"

    def _locate(self, others: list[str]) -> Path:
        return get_folder() / hash_contents(self.key, (self.model.parent / o for o in others))

    def find(self) -> Path | None:
        with suppress(OSError, ValueError):
            folder = self._locate(json.loads(self.listing.read_text()))
            (folder / "model.so").stat()
            os.utime(folder)
            return folder / "model.so"
        return None

    def keep(self, built: Path, depfile: Path) -> None:
        """Copies a folder in, so that other processes see all of it or nothing."""
        inputs = [Path(name) for name in read_depfile(depfile) if Path(name) != self.model]
        home = self.model.parent
        others = [str(p.relative_to(home) if p.is_relative_to(home) else p) for p in inputs]
        folder = self._locate(others)
        draft = folder.with_name(f"{folder.name}.{built.name}")
        try:
            shutil.copytree(built, draft)
            (draft / "inputs.json").write_text(json.dumps(others))
            (draft / "inputs.json").replace(self.listing)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        evict()


def evict() -> None:
    """Drops the libraries that were used longest ago."""
    folders = [path for path in get_folder().iterdir() if re.fullmatch("[0-9a-f]{64}", path.name)]
    total = 0
    for folder in sorted(folders, key=os.path.getmtime, reverse=True):
        total += sum(path.stat().st_size for path in folder.iterdir())
        if total > MOST_BYTES:
            shutil.rmtree(folder, ignore_errors=True)
