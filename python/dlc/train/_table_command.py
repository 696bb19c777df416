"""`dlc train` with no model."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from dlc_runtime import DataError, Error
from dlc_runtime._arrays import Array

from .._files import replacing
from .._variants import Variants
from ._default_model import Fitter
from ._features import Columns
from ._notes import DataNotes
from ._reports import abridge, describe
from ._tables import Table

# Whole numbers with no more values than this are classes, unless --loss says otherwise.
MOST_NUMBERED_CLASSES = 20
MOST_CLASSES = 1000
HEEDED = (
    "model output data validation test label ignore classes decimal header loss epochs seed threads"
)


def is_classification(table: Table, label: int, options: argparse.Namespace) -> bool:
    if options.loss not in (None, "cross_entropy", "mse"):
        raise Error("without a MODEL, the loss is cross_entropy or mse")
    if options.loss or options.classes or table.holds_words(label):
        return bool(options.loss != "mse")
    values = np.unique(table.read_numbers([label], np.dtype(np.float64)))
    return (
        len(values) <= min(MOST_NUMBERED_CLASSES, len(table.cells) / 2) and not (values % 1).any()
    )


def measure(y: Array, expected: Array, has_classes: bool) -> dict[str, float]:
    if has_classes:
        return {"accuracy": float(np.mean(y.argmax(-1) == expected))}
    return {"mae": float(np.mean(abs(y - expected)))}


def train_default_model(options: argparse.Namespace, say: Callable[[str, str], None]) -> None:
    for name, value in vars(options).items():
        if value not in (None, [], "cpu") and name not in HEEDED.split():
            raise Error(f"--{name.replace('_', '-')} needs a MODEL")
    if len(options.label) > 1:
        raise Error("several labels need a MODEL")
    share, measured = 0.2, {"test": options.test}
    try:
        share = float(options.validation or share)
    except ValueError:
        measured = {"validation": Path(options.validation)} | measured
    if not 0 < share < 1:
        raise DataError(f"the share for validation is {share}, and must be between 0 and 1")

    table = Table(options.data, options.decimal, options.header)
    ignored = list(map(table.find, options.ignore))
    others = [column for column in table.list_columns() if column not in ignored]
    label = table.find(options.label[0]) if options.label else table.choose_label(others)
    columns, notes = Columns.find(table, label, ignored), DataNotes(options.classes or [])
    has_classes = is_classification(table, label, options)

    def read_target(source: Table, can_add: bool) -> Array:
        column = source.find(columns.label)
        if has_classes:
            return source.read_classes(column, notes.classes, MOST_CLASSES, can_add)
        return source.read_numbers([column], np.dtype(np.float64))[:, 0]

    inputs, target = columns.read(table, folds=False), read_target(table, not options.classes)
    if has_classes and len(notes.classes) < 2:
        raise DataError(f"{table.path}: {table.describe(label)} has only one class")
    tests = {}
    for title, path in measured.items():
        if path:
            other = Table(path, options.decimal, options.header, allows_empty_columns=True)
            tests[title] = columns.read(other), read_target(other, can_add=False)
    kind = "classes" if has_classes else "a number"
    say("label", f"{table.describe(label)}, as {kind}; see --label and --loss")
    say("numbers", abridge(columns.numbers))
    say("words", abridge(columns.words))
    say("classes", abridge(notes.classes))

    fitter = Fitter(notes.classes, options.seed, options.threads, options.epochs or 200, share, say)
    model = fitter.fit(inputs, target)
    onnx.helper.set_model_props(model, notes.format() | columns.format())
    with replacing(options.output) as draft:
        onnx.save(model, draft, "protobuf")
    if tests:
        compiled = Variants(model, {})
        for title, (rows, expected) in tests.items():
            y = next(iter(compiled.run(rows).values()))
            say(title, describe(measure(y, expected, has_classes)))
    print(f"wrote {options.output}", flush=True)
