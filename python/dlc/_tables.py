"""Reads a table of numbers from CSV, as spreadsheets and people write it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ._arrays import Array
from ._errors import DataError

NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
COMMA_DECIMAL = re.compile(r"(?<![\w.,])\d+,\d+(?![\d.,])")
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
SPELLINGS = {"true": "1", "false": "0"}


class Table:
    """Rows are numbered as a spreadsheet shows them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = path.read_text("utf-8-sig", "backslashreplace")
        if "\0" in text[:1000]:
            raise DataError(f"{path}: this is not UTF-8 text; save it as CSV UTF-8")
        try:
            separator, rows = max(split_first_rows(text), key=lambda way: count_regular(way[1]))
            start, header = find_start(rows)
            self.has_decimal_commas = has_decimal_commas(text, separator)
            cells = pd.read_csv(
                io.StringIO(text),
                sep=separator,
                decimal="," if self.has_decimal_commas and separator != "," else ".",
                names=range(max(map(len, rows), default=0) + 1),
                index_col=False,
                skiprows=start,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )
        except (csv.Error, ValueError) as error:
            raise DataError(f"{path}: {str(error).strip()}") from None
        cells.index += start + 1
        self.cells = cells.dropna(how="all").dropna(axis=1, how="all")
        if self.cells.empty or self.cells.shape[1] < 2:
            raise DataError(f"{path}: there is no table with two columns or more")
        self.names = dict(enumerate(header))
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
            if self.has_decimal_commas:
                text = text.mask(text.str.contains(".", regex=False)).str.replace(",", ".")
            cells = pd.to_numeric(text.replace(SPELLINGS), errors="coerce")
        return cells.astype(float)

    def holds_words(self, column: int) -> bool:
        return bool(self._parse(column).isna().mean() > 0.5)

    def read_numbers(self, columns: Sequence[int], dtype: np.dtype[Any]) -> Array:
        numbers = np.empty((len(self.cells), len(columns)), dtype)
        for position, column in enumerate(columns):
            values = self._parse(column)
            if not (is_finite := np.isfinite(values)).all():
                raise self._refuse(column, ~is_finite, "is not a plain number")
            with np.errstate(invalid="ignore", over="ignore"):
                numbers[:, position] = values
            kept = numbers[:, position]
            if (is_lost := ~np.isfinite(kept) if dtype.kind == "f" else kept != values).any():
                raise self._refuse(column, is_lost, f"does not fit the model's {dtype}")
        return numbers

    def read_classes(self, column: int, classes: list[str], most: int | str) -> Array:
        """The position of each word in `classes`, which if empty is filled in order."""
        words = self.cells[column].str.strip().str.normalize("NFKC").replace("", None)
        folded = words.str.casefold()
        if not classes:
            classes += words.groupby(folded).first().tolist()
            if isinstance(most, int) and len(classes) > most:
                rarest = folded == folded.value_counts().idxmin()
                cause = f"is the rarest of {len(classes)} classes, but the model has {most}"
                raise self._refuse(column, rarest, cause)
        numbers = folded.map({word.casefold(): i for i, word in enumerate(classes)})
        if numbers.isna().any():
            raise self._refuse(column, numbers.isna(), "is not among the classes that were trained")
        return numbers.to_numpy(np.int64)

    def _refuse(self, column: int, is_bad: Any, cause: str) -> DataError:
        row = self.cells.index[int(np.argmax(is_bad))]
        cell = self.cells[column][row]
        fault = "the cell is empty" if pd.isna(cell) else f"{str(cell)!r} {cause}"
        return DataError(f"{self.path}: row {row}, {self.describe(column)}: {fault}")


def split_first_rows(text: str) -> list[tuple[str, list[list[str]]]]:
    """With each separator. Commas come last, since they may be within numbers."""
    ways = []
    for separator in ";\t|,":
        rows = islice(csv.reader(io.StringIO(text), delimiter=separator), 200)
        ways.append((separator, [[cell.strip() for cell in row] for row in rows]))
    return ways


def count_widths(rows: list[list[str]]) -> Counter[int]:
    return Counter(width for row in rows if (width := sum(map(bool, row))) > 1)


def count_regular(rows: list[list[str]]) -> int:
    return max(count_widths(rows).values(), default=0)


def find_start(rows: list[list[str]]) -> tuple[int, list[str]]:
    """How many rows come before the first example, and the header if they end in one."""
    widths = count_widths(rows)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    for number, row in enumerate(rows):
        cells = list(filter(None, row))
        if len(cells) < max(width - (row[:1] == [""]), 2):
            continue
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        counts_up = len(cells) > 3 and cells[:-1] == [str(i) for i in range(len(cells) - 1)]
        if 2 * numbers < len(cells) or counts_up:
            return number + 1, row
        break
    has_number = [any(map(NUMBER.fullmatch, row)) for row in rows]
    return has_number.index(True) if any(has_number) else 0, []


def has_decimal_commas(text: str, separator: str) -> bool:
    """With another separator than `;`, 1,234 alone does not tell."""
    if separator == ",":
        found = re.finditer(r'(?<=")-?\d+,\d+(?=")', text)
    else:
        found = COMMA_DECIMAL.finditer(text)
    return any(separator == ";" or not THOUSANDS.fullmatch(m[0].lstrip("-")) for m in found)
