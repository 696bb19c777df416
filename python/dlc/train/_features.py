"""Turns the raw columns of a table into features, by ONNX nodes that the trained model keeps."""

import json
import unicodedata
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dlc_runtime import DataError
from dlc_runtime._arrays import Array, Arrays

from ._tables import Table

# Rarer words of a column share one feature.
MOST_WORDS, LEAST_COUNT = 256, 2
METADATA_KEY = "dlc_table"


def fold(word: str) -> str:
    return unicodedata.normalize("NFKC", word).strip().casefold()


@dataclass
class Columns:
    """Each is a heading, or else a number from 1."""

    numbers: list[str]
    words: list[str]
    label: str

    @classmethod
    def find(cls, table: Table, label: int, ignored: list[int]) -> "Columns":
        headings = Counter(name.casefold() for name in table.names.values())

        def name(column: int) -> str:
            heading = table.names.get(column, "")
            return heading if heading and headings[heading.casefold()] == 1 else str(column + 1)

        features = [column for column in table.list_columns() if column not in (label, *ignored)]
        if not features:
            raise DataError(f"{table.path}: no column is left beside the label")
        words = [column for column in features if table.holds_words(column)]
        return cls(
            [name(c) for c in features if c not in words], list(map(name, words)), name(label)
        )

    def format(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps(asdict(self))}

    def read(self, table: Table, folds: bool = True) -> Arrays:
        """The model's inputs."""
        inputs = {}
        if self.numbers:
            columns = list(map(table.find, self.numbers))
            inputs["numbers"] = table.read_numbers(columns, np.dtype(np.float64), allows_gaps=True)
        if self.words:
            words = np.stack([table.read_words(table.find(name)) for name in self.words], 1)
            inputs["words"] = np.frompyfunc(fold, 1, 1)(words) if folds else words
        return inputs


class Builder:
    """An ONNX graph, node by node."""

    def __init__(self) -> None:
        self.graph = helper.make_graph([], "table", [], [])

    def add_input(self, name: str, element: int, width: int) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, element, ["rows", width]))
        return name

    def add_weight(self, name: str, array: Array) -> str:
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """An input that is no name becomes a constant."""
        names = [
            x
            if isinstance(x, str)
            else self.add("Constant", value=numpy_helper.from_array(np.asarray(x)))
            for x in inputs
        ]
        name = name or f"{operator.lower()}{len(self.graph.node)}"
        domain = "ai.onnx.ml" if operator == "LabelEncoder" else ""
        self.graph.node.append(
            helper.make_node(operator, names, [name], domain=domain, **attributes)
        )
        return name

    def finish(self, **outputs: tuple[int, list[Any]]) -> onnx.ModelProto:
        for name, (element, shape) in outputs.items():
            self.graph.output.append(helper.make_tensor_value_info(name, element, shape))
        opsets = [helper.make_opsetid("", 19), helper.make_opsetid("ai.onnx.ml", 3)]
        return helper.make_model(
            self.graph, opset_imports=opsets, ir_version=9, producer_name="dlc"
        )


def scale_numbers(builder: Builder, numbers: Array) -> tuple[str, list[str]]:
    """Standardized, with the mean for an empty cell; and a flag for each column that has some."""
    is_known = ~np.isnan(numbers)
    counts = np.maximum(is_known.sum(0), 1)
    mean = np.where(is_known, numbers, 0).sum(0) / counts
    deviation = np.where(is_known, numbers - mean, 0).std(0)
    deviation[deviation <= 1e-12 * abs(mean)] = np.inf

    x = builder.add_input("numbers", TensorProto.DOUBLE, numbers.shape[1])
    scaled = builder.add(
        "Cast", builder.add("Div", builder.add("Sub", x, mean), deviation), to=TensorProto.FLOAT
    )
    is_empty = builder.add("IsNaN", scaled)
    flags = builder.add("Cast", is_empty, to=TensorProto.FLOAT)
    gapped = np.flatnonzero(~is_known.all(0))
    return builder.add("Where", is_empty, np.float32(0), scaled), [
        builder.add("Gather", flags, gapped, axis=1)
    ] * bool(len(gapped))


def encode_words(builder: Builder, words: Array) -> list[str]:
    """One-hot. Each spelling in the table stands for its word, and so does the folded one."""
    x, parts = builder.add_input("words", TensorProto.STRING, words.shape[1]), []
    for position, column in enumerate(words.T):
        spellings, counts = Counter(column), Counter[str]()
        for spelling, count in spellings.items():
            counts[fold(spelling)] += count
        common = sorted(counts, key=lambda word: (-counts[word], word))[:MOST_WORDS]
        numbers = {
            word: i for i, word in enumerate(word for word in common if counts[word] >= LEAST_COUNT)
        }
        width = len(numbers) + 1
        numbers |= {each: numbers[fold(each)] for each in spellings if fold(each) in numbers}
        numbers = numbers or {"": 0}
        found = builder.add(
            "LabelEncoder",
            builder.add("Gather", x, [position], axis=1),
            keys_strings=list(numbers),
            values_int64s=list(numbers.values()),
            default_int64=width - 1,
        )
        parts.append(
            builder.add("Cast", builder.add("Equal", found, np.arange(width)), to=TensorProto.FLOAT)
        )
    return parts


def add_features(builder: Builder, inputs: Arrays) -> None:
    """Makes `features`, and `all_features` with the flags for empty cells too."""
    parts, flags = list[str](), list[str]()
    if "numbers" in inputs:
        scaled, flags = scale_numbers(builder, inputs["numbers"])
        parts.append(scaled)
    if "words" in inputs:
        parts += encode_words(builder, inputs["words"])
    builder.add("Concat", *parts, axis=1, name="features")
    builder.add("Concat", "features", *flags, axis=1, name="all_features")
