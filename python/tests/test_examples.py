"""Compiles every .dl file of the examples. `make examples` runs them."""

import shutil
from pathlib import Path

import pytest
from support import EXAMPLES, write_model

import dlc

CACHE = [f"cache{i}" for i in range(16)]

# Small models with the signatures of those that the examples download.
STAND_INS = {
    "resnet18": """(float[n, 3, 96, 96] x) => (float[n, 512] y) <int64[2] repeats = {1, 512}> {
        mean = ReduceMean<axes = [1, 2, 3]>(x)
        flat = Flatten(mean)
        "/model/global_pool/flatten/Flatten_output_0" = Tile(flat, repeats)
        y = Relu("/model/global_pool/flatten/Flatten_output_0")
    }""",
    "detr": """(float[1, 3, h, w] x) => (float[1, 100, 92] logits, float[1, 100, 4] boxes)
        <int64[3] classes = {1, 100, 92}, int64[3] corners = {1, 100, 4}> {
        mean = ReduceMean<keepdims = 0>(x)
        logits = Expand(mean, classes)
        boxes = Expand(mean, corners)
    }""",
    "reader": """(int64[n, t] ids, int64[n, t] mask) => (float[n, t] starts, float[n, t] ends) {
        starts = Cast<to = 1>(ids)
        ends = Cast<to = 1>(mask)
    }""",
    "encoder": """(float[1, 80, 3000] x) => (float[1, 80, 3000] last_hidden_state) {
        last_hidden_state = Relu(x)
    }""",
    "decoder": f"""(int64[1, t] ids, float[1, 80, 3000] heard,
        {", ".join(f"float[1, 6, past, 64] {name}" for name in CACHE)}, bool[1] is_cached) =>
        (float[1, 80, 3000] logits, {", ".join(f"float[] next_{name}" for name in CACHE)})
        <int64[8] amounts = {{0, 0, 0, 0, 0, 0, 1, 0}}> {{
        logits = Relu(heard)
        {" ".join(f"next_{name} = Pad({name}, amounts)" for name in CACHE)}
    }}""",
}

# It has only functions for other files to import.
IMPORTED = EXAMPLES / "transfer/images.dl"


@pytest.mark.parametrize(
    "source", sorted(set(EXAMPLES.glob("*/*.dl")) - {IMPORTED}), ids=lambda path: path.stem
)
def test_example_compiles(source):
    shutil.copytree(EXAMPLES, "examples")
    copy = Path("examples", source.relative_to(EXAMPLES))
    text = source.read_text()
    for name, graph in STAND_INS.items():
        if f'onnx("{name}.onnx"' in text:
            write_model(copy.with_name(f"{name}.onnx"), graph)
    if "\ntrain " in text:
        assert dlc.Trainer(copy).parameters()
    else:
        assert dlc.compile(copy, seed=0).functions
