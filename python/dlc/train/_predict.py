"""`dlc predict`."""

import argparse
import csv
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dlc_runtime import DataError, Error, Model
from dlc_runtime._arrays import Array, Arrays

from .. import compile, load
from .._files import replacing
from .._forms import Forms
from ._command import Parser, add_table_options, explain
from ._examples import shape_rows
from ._features import METADATA_KEY, Columns
from ._layout import NUMBER
from ._notes import DataNotes
from ._tables import Table

BATCH_SIZE = 4096


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser("dlc predict", description="Writes a trained model's predictions for a table.")
    add = parser.add_argument
    add("model", metavar="MODEL|LIB", type=Path)
    add("table", metavar="FILE", type=Path, nargs="?", help="a CSV file")
    add("--data", metavar="FILE", type=Path, help="the same")
    add("-o", dest="output", metavar="OUT", type=Path, help="default: the standard output")
    add("--ignore", metavar="COLUMN", action="append", default=[], help="leave a column out")
    add_table_options(add)
    add("--threads", type=int)
    options = parser.parse_args(arguments)
    if bool(options.table) == bool(options.data):
        parser.error("name one CSV file")
    options.data = options.data or options.table
    output = options.output
    if (
        output
        and output.exists()
        and any(x.exists() and output.samefile(x) for x in (options.data, options.model))
    ):
        parser.error(f"{output}: the predictions would replace an input")
    return options


def read_inputs(model: Model, notes: DataNotes, table: Table, ignore: list[str]) -> Arrays:
    if recorded := model._metadata.get(f"model.{METADATA_KEY}"):
        return Columns(**json.loads(recorded)).read(table)
    if len(model.inputs) != 1:
        raise DataError("a table can feed only a model with one input")
    (info,), ignored = model.inputs, list(map(table.find, ignore))
    columns = [column for column in table.list_columns() if column not in ignored]
    if notes.columns and table.names:
        columns = list(map(table.find, notes.columns))
    numbers = table.read_numbers(columns, info.dtype)
    if divisor := notes.divisors.get(info.name):
        numbers /= divisor
    try:
        return {info.name: shape_rows(numbers, info)}
    except DataError as error:
        raise DataError(f"{table.path}: {error}; leave columns out with --ignore") from None


def run_in_batches(model: Model, inputs: Arrays, count: int) -> Array:
    """The first output, with a row for each example."""
    forms, fixed, parts = Forms(model), model.inputs[0].shape[0], []
    size = fixed if isinstance(fixed, int) else min(BATCH_SIZE, count)
    for start in range(0, count, size):
        rows = np.arange(start, start + size).clip(max=count - 1)
        feeds, unknown = forms.encode({name: array[rows] for name, array in inputs.items()})
        first = np.asarray(next(iter(forms.decode(model.run(feeds), unknown).values())))
        if first.shape[:1] != (size,):
            raise DataError("the model's first output has no row for each example")
        parts.append(first.reshape(size, -1))
    return np.concatenate(parts)[:count]


def tabulate(results: Array, classes: list[str]) -> dict[str, Array]:
    """By heading."""
    if classes and results.shape[1] >= len(classes) > 1:
        scores = results[:, : len(classes)]
        return {"prediction": np.array(classes)[scores.argmax(1)]} | {
            f"score of {name}": column for name, column in zip(classes, scores.T, strict=True)
        }
    if results.shape[1] == 1:
        return {f"score of {classes[1]}" if len(classes) == 2 else "prediction": results[:, 0]}
    return {f"output {i}": column for i, column in enumerate(results.T)}


def as_text(cell: Any) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = str(cell)
    is_formula = isinstance(cell, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not NUMBER.fullmatch(text) else text


def predict(options: argparse.Namespace) -> None:
    table = Table(options.data, options.decimal, options.header, allows_empty_columns=True)
    model = (load if options.model.suffix == ".so" else compile)(
        options.model, threads=options.threads
    )
    notes = DataNotes()
    notes.adopt(model._metadata)
    results = run_in_batches(
        model, read_inputs(model, notes, table, options.ignore), len(table.cells)
    )
    columns = {"row": table.cells.index.to_numpy()} | tabulate(results, notes.classes)

    text = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    if not options.output:
        sys.stdout.buffer.write(text.getvalue().encode())
        return
    with replacing(options.output) as draft:
        # Without the mark, Excel takes it for another encoding.
        draft.write_text(text.getvalue(), "utf-8" if text.getvalue().isascii() else "utf-8-sig")


def main(arguments: Sequence[str]) -> int:
    try:
        predict(parse(arguments))
    except (Error, OSError) as error:
        print(explain(error), file=sys.stderr, flush=True)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
