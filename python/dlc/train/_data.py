"""Reads examples from the files that `dlc train` is given."""

import gzip
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dlc_runtime import DataError
from dlc_runtime._arrays import Array, Arrays, TensorInfo

from ._core import Stepper, convert
from ._layout import NUMBER
from ._reports import abridge

if TYPE_CHECKING:
    from ._tables import Table

Data = tuple[Arrays, Array | None]

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


@dataclass
class ReadOptions:
    labels: Sequence[str]
    ignored: Sequence[str]
    classes: list[str] | None
    divisors: Mapping[str, float]
    """By input. The empty name stands for a model's only one."""
    decimal: str | None
    has_header: bool | None


class Reader:
    """Reads as the model's notes say, and brings those up to date from the file for training."""

    def __init__(
        self, trainer: Stepper, options: ReadOptions, say: Callable[[str, str], None]
    ) -> None:
        self.trainer, self.options, self.say = trainer, options, say
        self.notes, self.labels = trainer._notes, options.labels
        self.notes.classes = options.classes or self.notes.classes
        floats = [info.name for info in trainer.inputs if info.dtype.kind == "f"]
        only = floats[0] if len(floats) == 1 else ""
        self.divisors = {name or only: divisor for name, divisor in options.divisors.items()}
        if not self.divisors.keys() <= set(floats):
            raise DataError(f"--divide-by must name an input of floats; the model has {floats}")

    def read(self, path: Path, part: str) -> Data:
        """`part` is "train", "val" or "test", for a file that holds several."""
        with path.open("rb") as file:
            start = file.read(4)
        is_idx = start.startswith((b"\0\0", b"\x1f\x8b"))
        try:
            if start.startswith(b"PK"):
                inputs, target = self._read_npz(path, part)
            elif is_idx:
                inputs, target = self._read_images(path)
            else:
                inputs, target = self._read_table(path, part == "train")
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{path}: the file cannot be read: {error}") from None
        for info in self.trainer.inputs:
            divisor = self._choose_divisor(path, info, inputs[info.name], is_idx)
            if divisor is None:
                continue
            if part == "train":
                self.notes.divisors[info.name] = divisor
            if divisor == 1:
                self.say("scale", f"{path}: {info.name} is taken as it is; see --divide-by")
            else:
                self.say("scale", f"{path}: {info.name} is divided by {divisor:g}")
                what = f"{path}: input {info.name!r}"
                inputs[info.name] = convert(inputs[info.name], info.dtype, what) / divisor
        return inputs, target

    def _choose_divisor(
        self, path: Path, info: TensorInfo, values: Array, is_idx: bool
    ) -> float | None:
        if info.name in self.divisors or info.dtype.kind != "f":
            return self.divisors.get(info.name)
        recorded = self.notes.divisors.get(info.name)
        if values.dtype == np.uint8:
            return recorded or (255 if is_idx else 1)
        if recorded not in (None, 1):
            raise DataError(
                f"{path}: the model is trained on {info.name} divided by {recorded:g}; give "
                f"--divide-by {recorded:g}, or --divide-by 1 if this data is already scaled"
            )
        return None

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

    def _read_table(self, path: Path, is_for_training: bool) -> Data:
        from ._tables import Table

        table = Table(path, self.options.decimal, self.options.has_header)
        ignored = list(map(table.find, self.options.ignored))
        columns = [column for column in table.list_columns() if column not in ignored]
        features = self._find_known_features(table, is_for_training)
        others = [column for column in columns if column not in features]
        labels = list(map(table.find, self.labels))
        is_label_chosen = self.trainer.target and not labels
        if is_label_chosen:
            labels = [table.choose_label(others)]
        features = features or [column for column in others if column not in labels]
        if is_for_training:
            self._note_columns(table, features, labels)
        try:
            numbers = table.read_numbers(features, self.trainer.inputs[0].dtype)
            target = self._read_labels(table, labels, is_for_training)
        except DataError as error:
            if not is_label_chosen:
                raise
            taken = table.describe(labels[0])
            raise DataError(
                f"{error}\nThe label is {taken}, unless --label names another"
            ) from None
        return {self._get_only_input(path): numbers}, target

    def _find_known_features(self, table: "Table", is_for_training: bool) -> list[int]:
        """A later file may have them in another order. One with none of them starts afresh."""
        headings = {heading.casefold() for heading in table.names.values()}
        has_any = any(name.casefold() in headings for name in self.notes.columns)
        if not table.names or (is_for_training and not has_any):
            return []
        return list(map(table.find, self.notes.columns))

    def _note_columns(self, table: "Table", features: list[int], labels: list[int]) -> None:
        names = [table.names.get(column, "") for column in features]
        if table.names:
            self.notes.columns = names if all(names) and len(set(names)) == len(names) else []
            self.labels = self.labels or [name for c in labels if (name := table.names.get(c))]
        self.say("label", ", ".join(map(table.describe, labels)))
        self.say("columns", abridge([table.names.get(c) or str(c + 1) for c in features]))

    def _read_labels(self, table: "Table", labels: list[int], can_add: bool) -> Array | None:
        target, classes = self.trainer.target, self.notes.classes
        if not target:
            return None
        are_named = len(labels) == 1 and (
            table.holds_words(labels[0]) or any(map(NUMBER.fullmatch, classes))
        )
        if self.trainer.loss == "mse" or not are_named:
            return table.read_numbers(labels, target.dtype)
        axis = self.trainer.class_axis
        most = 2 if axis is None else self.trainer.outputs[0].shape[axis]
        return table.read_classes(labels[0], classes, most, can_add and not self.options.classes)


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
