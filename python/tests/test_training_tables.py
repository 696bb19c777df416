"""CSV files as spreadsheets and people write them."""

from pathlib import Path

import numpy as np
import pytest

import dlc
from dlc.train._tables import Table

CLEAN = "size,weight,kind\n1.5,20,cat\n-0.25,3000,dog\n2,0.5,cat\n"


def read(text):
    Path("data.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    table = Table(Path("data.csv"))
    *features, label = table.cells.columns
    return table.read_numbers(features, np.dtype("f4")), table.read_classes(label, [], 2)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"').replace("0.5", '"0,5"'),
        "Animals,,\nYear,2024,\n,,\n" + CLEAN,
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        CLEAN.partition("\n")[2],
        CLEAN.replace("cat", "Cat ", 1),
        CLEAN.replace("cat", "c\xe4t", 1).replace("cat", "ca\u0308t"),
        CLEAN.replace("size", "gr\xf6\xdfe").encode("cp1252"),
        ",size,weight,kind\n0,1.5,20,cat\n1,-0.25,3e3,dog\n2,2,.5,cat",
    ],
)
def test_forms_of_one_table(text):
    features, labels = read(text)
    assert features.tolist() == [[1.5, 20], [-0.25, 3000], [2, 0.5]]
    assert labels.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("3000", "3 kg"), "row 3, column 'weight': '3 kg' is not a plain number"),
        ("Title\n\n" + CLEAN.replace("20", ""), "row 4, column 'weight': the cell is empty"),
        (CLEAN.replace("3000", '"3,000"'), "row 3, column 'weight': '3,000' is not"),
        (CLEAN.replace("3000", "1e99"), "does not fit the model's float32"),
        (CLEAN + "1,1,dog\n1,1,dog.", "row 6, column 'kind': 'dog.' is the rarest of 3 classes"),
        (CLEAN.replace("dog", ""), "row 3, column 'kind': the cell is empty"),
        (CLEAN.replace("dog", "dog,note"), "row 3, column 4: 'note' is outside the table"),
        ("1,2,a\nNA,3,b\n", "row 2, column 1: 'NA' is not"),
        ("a;b;c\n1,5;2;x\n1.234;3;y\n", "row 3, column 'a': '1.234' is not"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
        ("", "there is no table"),
        ("a;b;c\n250.000;2;x\n900;3;y\n", "row 2, column 'a': '250.000' is not clear.*--decimal"),
        ("a\tb\tc\n1\t2,500\tx\n9\t3\ty\n", "row 2, column 'b': '2,500' is not clear"),
        (
            "400,410,420,kind\n" + "0.5,0.1,0.3,cat\n0.2,0.4,0.1,dog\n" * 2,
            "row 1 could be a header",
        ),
        ("2019,2020,2021\n" + "7,3,1\n2,9,0\n" * 2, "--header or --no-header"),
    ],
)
def test_a_bad_cell_is_named(text, message):
    with pytest.raises(dlc.DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a;b\n250.000;1\n900;2", {"decimal": ","}, [[250000, 1], [900, 2]]),
        ("a;b\n250.000;1\n900;2", {"decimal": "."}, [[250, 1], [900, 2]]),
        ("a;b\n250.000;1\n900;0.5", {}, [[250, 1], [900, 0.5]]),
        ("a;b\n1.250,5;1\n1.000.000;2", {}, [[1250.5, 1], [1e6, 2]]),
        ("a;b\n1,250;1\n900;2", {}, [[1.25, 1], [900, 2]]),
        ('a,b\n"3,000",1\n1.5,2', {"decimal": "."}, [[3000, 1], [1.5, 2]]),
        ("true,FALSE,1\nfalse,True,0", {}, [[1, 0, 1], [0, 1, 0]]),
        ("1,2,label\n5,6,0", {}, [[5, 6, 0]]),
        ("0,1,2\n.5,.25,1.5", {}, [[0.5, 0.25, 1.5]]),
        ("0,1,2\n1,2,3\n2,3,4\n3,4,5", {}, [[0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5]]),
        ("2019,2020\n1,2", {"has_header": True}, [[1, 2]]),
        ("0,1,2\n.5,.25,1.5", {"has_header": False}, [[0, 1, 2], [0.5, 0.25, 1.5]]),
    ],
)
def test_what_could_be_read_in_two_ways(text, options, expected):
    Path("data.csv").write_text(text)
    table = Table(Path("data.csv"), **options)
    assert table.read_numbers(table.list_columns(), np.dtype("f8")).tolist() == expected
