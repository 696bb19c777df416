"""Finds how a CSV file is laid out: its separator, its header and its decimal sign."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from dlc_runtime._arrays import Array

NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
OPEN_NUMBER = r"[1-9]\d{0,2}[.,]\d{3}"
"""Its sign could be a decimal one, or separate thousands."""
OTHER_SIGN = {".": ",", ",": "."}
LABEL_HEADINGS = {"label", "labels", "target"}
VALUE_WORDS = {"", "true", "false", "na", "n/a", "nan", "null", "inf", "-inf"}

Rows = list[list[str]]


@dataclass
class Layout:
    separator: str
    width: int
    start: int
    """How many rows come before the first example."""
    header: list[str]
    decimal: str | None
    """None if the file does not show it."""


def find_layout(text: str, decimal: str | None, has_header: bool | None) -> Layout:
    separator, rows = max(split_first_rows(text), key=lambda way: count_regular(way[1]))
    first = find_first_full_row(rows)
    if has_header is None and rows:
        has_header = is_header(rows, first, text)
    if has_header and rows:
        start, header = first + 1, rows[first]
    else:
        # An example may be above the first full row, if it has an empty cell.
        has_value = [any(map(is_value, filter(None, row))) for row in rows[:first]]
        start, header = [*has_value, True].index(True), []
    body = text.split("\n", start)[-1]
    width = max(map(len, rows), default=0)
    return Layout(separator, width, start, header, decimal or find_decimal(body, separator))


def split_first_rows(text: str) -> list[tuple[str, Rows]]:
    """With each separator. Commas come last, since they may be within numbers."""
    ways = []
    for separator in ";\t|,":
        rows = islice(csv.reader(io.StringIO(text), delimiter=separator), 200)
        ways.append((separator, [[cell.strip() for cell in row] for row in rows]))
    return ways


def count_widths(rows: Rows) -> Counter[int]:
    return Counter(width for row in rows if (width := sum(map(bool, row))) > 1)


def count_regular(rows: Rows) -> int:
    return max(count_widths(rows).values(), default=0)


def find_first_full_row(rows: Rows) -> int:
    """Those above are a title. A header may leave the column of row numbers unnamed."""
    widths = count_widths(rows)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    is_full = [sum(map(bool, row)) >= max(width - (row[:1] == [""]), 2) for row in rows]
    return is_full.index(True) if any(is_full) else 0


def is_value(cell: str) -> bool:
    return cell.casefold() in VALUE_WORDS or bool(NUMBER.fullmatch(cell))


def is_header(rows: Rows, first: int, text: str) -> bool:
    """Compares each cell of the row with those below it."""
    top, body = rows[first], [row for row in rows[first + 1 :] if any(row)]
    below = {i: [row[i] for row in body if row[i : i + 1] > [""]] for i, c in enumerate(top) if c}
    of_values = [i for i, cells in below.items() if 2 * sum(map(is_value, cells)) >= len(cells)]
    words = [i for i in of_values if not is_value(top[i])]
    if 2 * len(words) >= len(of_values) or LABEL_HEADINGS & {cell.casefold() for cell in top}:
        return True

    numeric = [i for i in of_values if NUMBER.fullmatch(top[i])]
    own, others = read_roughly([top], numeric)[0], read_roughly(body, numeric)
    # As pandas names columns, perhaps but for the label's.
    if len(own) >= 3 and (own[:-1] == np.arange(len(own) - 1)).all():
        is_unlike_others = len(own) >= 8 or (others % 1 > 0).mean() > 0.5
        if is_unlike_others and not any(map(is_ordered, others[:, :-1])):
            return True
    is_new_class = any(is_lone_word(top[i], below[i], text) for i in below if i not in of_values)
    if words or is_new_class or stands_out(own, others):
        raise ValueError(
            f"row {first + 1} could be a header or an example; say which with --header or "
            "--no-header"
        )
    return False


def read_roughly(rows: Rows, columns: list[int]) -> Array:
    numbers = np.full((len(rows), len(columns)), np.nan)
    for position, row in enumerate(rows):
        for place, column in enumerate(columns):
            with suppress(ValueError, IndexError):
                numbers[position, place] = float(row[column].replace(",", "."))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def is_lone_word(word: str, below: list[str], text: str) -> bool:
    """Whether it occurs nowhere else, though the words below it repeat."""
    if 2 * len(set(below)) > len(below) or word in below:
        return False
    return len(re.findall(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE)) == 1


def is_ordered(numbers: Array) -> bool:
    """As years and wavelengths are."""
    steps = np.diff(numbers)
    is_monotonic = len(steps) >= 2 and ((steps > 0).all() or (steps < 0).all())
    return bool(is_monotonic and (len(steps) >= 7 or np.allclose(steps, steps[0])))


def stands_out(own: Array, others: Array) -> bool:
    """Whether a row of different numbers has a form that no other row has."""
    if len(others) < 3 or len(set(own[:-1])) < max(len(own) - 1, 1):
        return False
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    is_far = (own < low - 3 * (high - low)) | (own > high + 3 * (high - low))
    return bool(
        is_far.mean() > 0.5
        or (is_ordered(own) and not any(map(is_ordered, others)))
        or (is_ordered(own[:-1]) and not any(map(is_ordered, others[:, :-1])))
        or ((own % 1 == 0).all() and len(others) >= 10 and (others % 1 > 0).any(1).all())
    )


def find_decimal(body: str, separator: str) -> str | None:
    def has_cell(pattern: str) -> bool:
        edge = re.escape(separator)
        # With commas between cells, one within a number is quoted.
        padding = ' *" *' if separator == "," else '[ "]*'
        cell = rf"(?:^|{edge}){padding}[-+\u2212]?{pattern}{padding}(?:{edge}|$)"
        return bool(re.search(cell, body, re.MULTILINE))

    def shows(sign: str) -> bool:
        whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{OTHER_SIGN[sign]}]\d{{3}})+)"
        number = rf"(?!{OPEN_NUMBER}(?![\d.,eE])){whole}[{sign}]\d+(?:[eE][-+]?\d+)?"
        return sign in body and has_cell(number)

    if separator == ",":
        return "," if '"' in body and shows(",") else "."
    for sign in ",.":
        if shows(sign):
            return sign
    # Spreadsheets write semicolons because the comma is taken.
    return "," if separator == ";" and "," in body and has_cell(r"\d+,\d+") else None
