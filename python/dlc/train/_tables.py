"""Reads a table from CSV, as spreadsheets and people write it."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dlc_runtime import DataError
from dlc_runtime._arrays import Array

from ._layout import LABEL_HEADINGS, OPEN_NUMBER, OTHER_SIGN, find_layout

SPELLINGS = {"true": "1", "false": "0"}
GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "?"}


class Table:
    """Rows are numbered as a spreadsheet shows them."""

    def __init__(
        self,
        path: Path,
        decimal: str | None = None,
        has_header: bool | None = None,
        allows_empty_columns: bool = False,
    ) -> None:
        self.path = path
        text = path.read_text("utf-8-sig", "backslashreplace")
        if "\0" in text[:1000]:
            raise DataError(f"{path}: this is not UTF-8 text; save it as CSV UTF-8")
        try:
            layout = find_layout(text, decimal, has_header)
            # Where the decimal sign is open, numbers that have one must stay text.
            is_plain = layout.decimal not in (None, layout.separator)
            cells = pd.read_csv(
                io.StringIO(text),
                sep=layout.separator,
                decimal=layout.decimal if layout.decimal and is_plain else "\x01",
                names=range(layout.width + 1),
                index_col=False,
                skiprows=layout.start,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )
        except (csv.Error, ValueError) as error:
            raise DataError(f"{path}: {str(error).strip()}") from None
        self.decimal, self.is_decimal_given = layout.decimal or "", decimal is not None
        cells.index += layout.start + 1
        self.cells = cells.dropna(how="all").dropna(axis=1, how="all")
        if allows_empty_columns and layout.header and not self.cells.empty:
            named = [column for column, name in enumerate(layout.header) if name]
            self.cells = cells.dropna(how="all")[sorted({*self.list_columns(), *named})]
        if self.cells.empty or self.cells.shape[1] < 2:
            raise DataError(f"{path}: there is no table with two columns or more")
        self.names = dict(enumerate(layout.header))
        self._check_columns()

    def _check_columns(self) -> None:
        if self.names and not self.names[0]:
            # Row numbers, as pandas and R write them.
            self.cells = self.cells.drop(columns=0, errors="ignore")
        for column, name in self.names.items():
            if name and column not in self.cells:
                raise DataError(f"{self.path}: column {name!r} is empty")
        for column in self.list_columns():
            filled = self.cells[column].notna()
            if not self.names.get(column) and filled.mean() < 0.5:
                raise self._refuse(column, filled, "is outside the table")

    def list_columns(self) -> list[int]:
        return [int(column) for column in self.cells.columns]

    def find(self, name: str) -> int:
        """By its heading, or else by its number from 1."""
        for fold in (str, str.casefold):
            for column, heading in self.names.items():
                if fold(heading) == fold(name.strip()):
                    return column
        if name.isdecimal() and int(name) - 1 in self.cells:
            return int(name) - 1
        known = ", ".join(filter(None, self.names.values())) or "no header"
        raise DataError(f"{self.path}: there is no column {name!r}; the file has {known}")

    def describe(self, column: int) -> str:
        return f"column {self.names.get(column) or column + 1!r}"

    def _parse(self, column: int) -> "pd.Series[Any]":
        cells = self.cells[column]
        if not pd.api.types.is_numeric_dtype(cells):
            text = cells.astype(str).str.strip().str.lower().str.replace("\u2212", "-")
            cells = pd.to_numeric(self._spell_plainly(text).replace(SPELLINGS), errors="coerce")
        return cells.astype(float)

    def _spell_plainly(self, text: "pd.Series[str]") -> "pd.Series[str]":
        """With a decimal point and no thousands separators. What stays open is masked."""
        is_open = text.str.fullmatch(rf"[-+]?{OPEN_NUMBER}")
        if not self.decimal:
            return text.mask(is_open)
        other = OTHER_SIGN[self.decimal]
        grouped = rf"[-+]?[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{self.decimal}]\d+)?"
        is_grouped = text.str.fullmatch(grouped) & (~is_open | self.is_decimal_given)
        text = text.mask(text.str.contains(other, regex=False) & ~is_grouped)
        return text.str.replace(other, "").str.replace(",", ".")

    def holds_words(self, column: int) -> bool:
        is_number = self._parse(column).notna() | self._has_two_readings(column)
        return bool(is_number[~self._is_gap(column)].mean() < 0.5)

    def _is_gap(self, column: int) -> "pd.Series[bool]":
        cells = self.cells[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.isna()
        return cells.isna() | cells.astype(str).str.strip().str.casefold().isin(GAPS)

    def choose_label(self, columns: Sequence[int]) -> int:
        if not columns:
            raise DataError(f"{self.path}: no column is left for the label")
        headed = [c for c in columns if self.names.get(c, "").casefold() in LABEL_HEADINGS]
        return (headed or columns)[-1]

    def _as_text(self, column: int) -> "pd.Series[str]":
        cells = self.cells[column]
        if not pd.api.types.is_numeric_dtype(cells):
            return cells.map(str, na_action="ignore")
        return cells.map("{:.15g}".format, na_action="ignore").astype(object)

    def read_words(self, column: int) -> Array:
        return self._as_text(column).fillna("").to_numpy(object)

    def _has_two_readings(self, column: int) -> "pd.Series[bool]":
        return self.cells[column].astype(str).str.fullmatch(rf"\s*[-+\u2212]?{OPEN_NUMBER}\s*")

    def read_numbers(
        self, columns: Sequence[int], dtype: np.dtype[Any], allows_gaps: bool = False
    ) -> Array:
        """A gap becomes NaN."""
        numbers = np.empty((len(self.cells), len(columns)), dtype)
        for position, column in enumerate(columns):
            values = self._parse(column)
            is_gap = self._is_gap(column) if allows_gaps else False
            if not (is_finite := np.isfinite(values) | is_gap).all():
                cause = "is not a plain number"
                if self._has_two_readings(column)[~is_finite].iloc[0]:
                    cause = "is not clear, since it may have a thousands separator; give --decimal"
                raise self._refuse(column, ~is_finite, cause)
            with np.errstate(invalid="ignore", over="ignore"):
                numbers[:, position] = values
            kept = numbers[:, position]
            if (is_lost := np.isinf(kept) if dtype.kind == "f" else kept != values).any():
                raise self._refuse(column, is_lost, f"does not fit the model's {dtype}")
        return numbers

    def read_classes(
        self, column: int, classes: list[str], most: int | str, can_add: bool = True
    ) -> Array:
        """The position of each word in `classes`. New ones are added in alphabetical order."""
        words = self._as_text(column).str.strip().str.normalize("NFKC").replace("", None)
        folded = words.str.casefold()
        is_new = ~folded.isin([word.casefold() for word in classes])
        new = words[is_new].groupby(folded[is_new]).first().tolist()
        has_room = not isinstance(most, int) or len(classes) + len(new) <= most
        if not classes and not has_room:
            rarest = folded == folded.value_counts().idxmin()
            cause = f"is the rarest of {len(new)} classes, but the model has {most}"
            raise self._refuse(column, rarest, cause)
        if can_add and has_room:
            classes += new
        numbers = folded.map({word.casefold(): i for i, word in enumerate(classes)})
        if numbers.isna().any():
            cause = f"is not among the model's classes {classes}; --classes names others"
            raise self._refuse(column, numbers.isna(), cause)
        return numbers.to_numpy(np.int64)

    def _refuse(self, column: int, is_bad: Any, cause: str) -> DataError:
        row = self.cells.index[int(np.argmax(is_bad))]
        cell = self.cells[column][row]
        fault = "the cell is empty" if pd.isna(cell) else f"{str(cell)!r} {cause}"
        return DataError(f"{self.path}: row {row}, {self.describe(column)}: {fault}")
