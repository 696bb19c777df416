"""`dlc train` with no model, and `dlc predict`."""

import io
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import command, refusal
from training_support import mlp

import dlc


def make_table(name):
    """With a twentieth of the cells removed, and a column of words."""
    data, random = getattr(datasets, f"load_{name}")(as_frame=True), np.random.default_rng(0)
    table = data.data.mask(random.random(data.data.shape) < 0.05)
    table["colour"] = random.choice(["red", "green", "blue"], len(table))
    table["target"] = data.target if name == "diabetes" else "kind " + data.target.astype(str)
    table = table.sample(frac=1, random_state=0)
    return table[: len(table) * 7 // 10], table[len(table) * 7 // 10 :]


def predict(*arguments):
    return pd.read_csv(io.StringIO(command("predict", *arguments)))


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_as_good_as_a_linear_model(name):
    training, test = make_table(name)
    training.to_csv("t.csv", index=False)
    test.drop(columns="target").to_csv("new.csv", index=False)
    command("train", "--data", "t.csv")
    predicted = predict("t.trained.onnx", "new.csv")["prediction"].to_numpy()

    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=numbers)
    baseline = make_pipeline(
        columns, Ridge() if name == "diabetes" else LogisticRegression(max_iter=2000)
    )
    baseline.fit(training.drop(columns="target"), training["target"])
    own = (
        r2_score(test["target"], predicted)
        if name == "diabetes"
        else np.mean(predicted == test["target"])
    )
    other = baseline.score(test.drop(columns="target"), test["target"])
    print(f"{name}: {own:.4f}, and the baseline {other:.4f}")
    assert own >= other - 0.01


def test_a_network_learns_what_a_line_cannot():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(1e9, 10, 900), "side": random.choice(["l", "r"], 900)})
    table["label"] = np.where((table["a"] > 1e9) == (table["side"] == "l"), "=1+1", "no")
    table[:700].to_csv("t.csv", index=False)
    table[700:].to_csv("test.csv", index=False)
    printed = command("train", "--data", "t.csv", "--test", "test.csv", "-o", "m.onnx")
    assert "a network of two" in printed
    assert float(printed.partition("test  accuracy")[2].split()[0]) > 0.95

    rows = {"numbers": np.array([[1e9 + 9], [1e9 - 9], [np.nan]]), "words": [["l"], ["l"], ["new"]]}
    ours, theirs = (x.InferenceSession("m.onnx").run(None, rows) for x in (dlc, onnxruntime))
    np.testing.assert_allclose(ours[0], theirs[0], atol=1e-5)
    assert ours[1].tolist() == theirs[1].tolist() == ["=1+1", "no", ours[1][2]]

    Path("new.csv").write_text("label,SIDE,a\n, L ,1000000009\n\n,r,1000000009\n")
    command("m.onnx", "-o", "m.so")
    for model in "m.onnx", "m.so":
        assert predict(model, "--data", "new.csv").iloc[:, :2].to_numpy().tolist() == [
            [2, "'=1+1"],
            [4, "no"],
        ]


def test_a_table_as_a_spreadsheet_saves_it():
    table, _ = make_table("wine")
    table.to_csv("clean.csv", index=False)
    table["colour"] = table["colour"].mask(table.index % 2 == 0, table["colour"].str.upper())
    body = table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("saved.csv").write_bytes(f"\ufeffWines;;\r\n\r\n{body};;;\r\n".encode())
    results = []
    for name in "clean", "saved":
        command("train", "--data", f"{name}.csv")
        results.append(predict(f"{name}.trained.onnx", f"{name}.csv").drop(columns="row"))
    pd.testing.assert_frame_equal(*results)


def test_predicting_with_a_model_of_ones_own():
    table = datasets.load_iris(as_frame=True).frame.replace({"target": dict(enumerate("abc"))})
    table.to_csv("t.csv", index=False)
    table.iloc[:, ::-1].to_csv("reordered.csv", index=False)
    command("train", mlp(), "--data", "t.csv", "--lr=0.02", "--epochs=60", "-o", "m.onnx")
    command("predict", "m.onnx", "reordered.csv", "-o", "out.csv")
    assert (pd.read_csv("out.csv")["prediction"] == table["target"]).mean() > 0.9
    assert "would replace an input" in refusal("predict", "m.onnx", "t.csv", "-o", "t.csv")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,x\n2,x\n", [], "only one class"),
        ("a,b\n1,x\n2,y\noops,y\n4,x\n", [], "row 4, column 'a': 'oops' is not a plain number"),
        ("a,b\n1,x\n2,y\n3,\n", [], "row 4, column 'b': the cell is empty"),
        ("a,b\n1,x\n2,y\n", ["--freeze=w"], "--freeze needs a MODEL"),
    ],
)
def test_refusals(text, options, message):
    Path("t.csv").write_text(text)
    assert message in refusal("train", "--data", "t.csv", *options)
