"""Reads examples from the files that `dlc train` is given."""

import gzip
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ._arrays import Array, Arrays
from ._errors import DataError
from ._trainer import Trainer

if TYPE_CHECKING:
    from ._tables import Table

Data = tuple[Arrays, Array | None]

LABEL_HEADINGS = {"label", "labels", "target"}
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


class Reader:
    def __init__(self, trainer: Trainer, labels: Sequence[str], ignored: Sequence[str]) -> None:
        self.trainer, self.labels, self.ignored = trainer, labels, ignored
        self.classes: list[str] = []
        """The words of a table's labels, in the order of their numbers."""
        self.columns: list[str] = []

    def read(self, path: Path, part: str) -> Data:
        """`part` is "train", "val" or "test", for a file that holds several."""
        with path.open("rb") as file:
            start = file.read(4)
        try:
            if start.startswith(b"PK"):
                inputs, target = self._read_npz(path, part)
            elif start.startswith((b"\0\0", b"\x1f\x8b")):
                inputs, target = self._read_images(path)
            else:
                return self._read_table(path)
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{path}: the file cannot be read: {error}") from None
        for info in self.trainer.inputs:
            if inputs[info.name].dtype == np.uint8 and info.dtype.kind == "f":
                inputs[info.name] = inputs[info.name] / info.dtype.type(255)
        return inputs, target

    def _get_only_input(self, path: Path) -> str:
        if len(self.trainer.inputs) != 1:
            raise DataError(f"{path}: a model with several inputs needs an .npz file")
        return self.trainer.inputs[0].name

    def _read_npz(self, path: Path, part: str) -> Data:
        with np.load(path) as file:
            if not all(name.endswith(".npy") for name in file.zip.namelist()):
                raise DataError(f"{path}: this is no .npz file; save a workbook as CSV")

            def find(*names: str) -> Array:
                wanted = [name + suffix for name in names for suffix in (f"_{part}", "")]
                for fold in (str, str.casefold):
                    keys = {fold(key): key for key in file.files}
                    for name in filter(keys.__contains__, map(fold, wanted)):
                        return np.asarray(file[keys[name]])
                raise DataError(f"{path}: there is no array {names[0]!r}, only {file.files}")

            others = ["x", "inputs", "images", "arr_0"] if len(self.trainer.inputs) == 1 else []
            inputs = {info.name: find(info.name, *others) for info in self.trainer.inputs}
            names = self.labels or ["y", "target", "labels", "arr_1"]
            return inputs, self.trainer.target and find(*names)

    def _read_images(self, path: Path) -> Data:
        inputs = {self._get_only_input(path): read_idx(path)}
        if not self.trainer.target:
            return inputs, None
        name = path.name.replace("images", "labels").replace("idx3", "idx1")
        if name == path.name or not path.with_name(name).exists():
            raise DataError(
                f"{path}: its labels must lie beside it, with 'labels' for 'images' in the name"
            )
        return inputs, read_idx(path.with_name(name))

    def _read_table(self, path: Path) -> Data:
        from ._tables import Table

        table = Table(path)
        ignored = list(map(table.find, self.ignored))
        columns = [column for column in table.list_columns() if column not in ignored]
        if self.labels or not self.trainer.target:
            return self._split_table(table, columns, list(map(table.find, self.labels)))
        headed = [c for c in columns if table.names.get(c, "").casefold() in LABEL_HEADINGS]
        label = (headed or columns)[-1:]
        try:
            return self._split_table(table, columns, label)
        except DataError as error:
            taken = "".join(map(table.describe, label))
            raise DataError(
                f"{error}\nThe label is {taken}, unless --label names another"
            ) from None

    def _split_table(self, table: "Table", columns: list[int], labels: list[int]) -> Data:
        target = self.trainer.target
        columns = [column for column in columns if column not in labels]
        # A later file may have its columns in another order.
        if self.columns and table.names:
            columns = list(map(table.find, self.columns))
        names = [table.names.get(column, "") for column in columns]
        if all(names) and len(set(names)) == len(names):
            self.columns = names
            self.labels = self.labels or [name for c in labels if (name := table.names.get(c))]
        name = self._get_only_input(table.path)
        inputs = {name: table.read_numbers(columns, self.trainer.inputs[0].dtype)}
        if not target:
            return inputs, None
        if self.trainer.loss != "mse" and len(labels) == 1 and table.holds_words(labels[0]):
            most = self.trainer.outputs[0].shape[-1] if target.dtype.kind == "i" else 2
            return inputs, table.read_classes(labels[0], self.classes, most)
        return inputs, table.read_numbers(labels, target.dtype)


def read_idx(path: Path) -> Array:
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if len(data) < 4 or data[:2] != b"\0\0" or data[2] not in IDX_TYPES:
        raise DataError(f"{path}: this is no IDX file; a table must be unpacked first")
    shape = np.frombuffer(data, ">u4", data[3], 4)
    values = np.frombuffer(data, IDX_TYPES[data[2]], offset=4 + 4 * data[3])
    if values.size != shape.prod(dtype=object):
        raise DataError(f"{path}: the file has {values.size} values, and says {shape.tolist()}")
    return values.reshape(shape)
