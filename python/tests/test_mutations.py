"""Damaged models and programs compile and run, or are refused. None crashes.

`--graphs` says how many of each.
"""

import random
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from support import EXAMPLES, EXECUTABLE, cap_memory

from operators import list_node_tests, load_node_model, load_node_test

NAMES = [name for name in list_node_tests() if "expanded" not in name]
INTEGERS = [-(2**63), -(2**31), -5, -2, -1, 0, 0, 1, 2, 3, 7, 2**31, 2**63 - 1]
PROGRAMS = ["svm/svm", "cartpole/agent", "recommender/als", "clustering/kmeans"]
PROGRAMS += ["tabular/regression", "sequences/translator", "sensitivity/sensitivity"]


def survives(*arguments):
    """Whether the command succeeds. If not, it must say why in users' terms."""
    result = subprocess.run(
        [EXECUTABLE, *arguments],
        capture_output=True,
        errors="replace",
        timeout=60,
        preexec_fn=cap_memory(2),
    )
    assert result.returncode == 0 or (result.returncode == 1 and "error: " in result.stderr), (
        result.stderr[:3000]
    )
    assert not re.search(r"'(kernel|program|arith|llvm|vector)\.\w+' op", result.stderr)
    return result.returncode == 0


def damage_attribute(node, rng):
    attribute = rng.choice(node.attribute or [node.attribute.add(name="axis", type="INT")])
    if attribute.type == attribute.INT:
        attribute.i = rng.choice(INTEGERS)
    elif attribute.type == attribute.FLOAT:
        attribute.f = rng.choice([0, -1, 1e30, np.inf, np.nan])
    elif attribute.ints and rng.random() < 0.8:
        attribute.ints[rng.randrange(len(attribute.ints))] = rng.choice(INTEGERS)
    elif attribute.ints:
        del attribute.ints[rng.randrange(len(attribute.ints)) :]
    else:
        node.attribute.remove(attribute)


def damage_input(tensor, rng):
    dims, kind = tensor.shape.dim, rng.randrange(5)
    if kind == 0:
        tensor.elem_type = rng.choice([1, 2, 3, 6, 7, 9, 10, 11, 16, 17, 22])
    elif kind == 1 or not dims:
        dims.add(dim_value=rng.randrange(3))
    elif kind == 2:
        del dims[rng.randrange(len(dims))]
    elif kind == 3:
        rng.choice(dims).dim_param = rng.choice("nm")
    else:
        rng.choice(dims).dim_value = rng.choice([0, 0, 1, 2, 5])


def damage_constant(graph, name, rng):
    """Makes a constant of an input, as exporters do of shapes and axes."""
    position = rng.randrange(len(graph.input))
    array = next(load_node_test(name))[0][position].copy()
    if array.size and array.dtype in (np.int64, np.float32):
        array.flat[rng.randrange(array.size)] = rng.choice(INTEGERS)
    graph.initializer.append(numpy_helper.from_array(array, graph.input[position].name))


def test_onnx(graph_seed):
    rng = random.Random(graph_seed)
    name = rng.choice(NAMES)
    model = load_node_model(name)
    graph = model.graph
    tensors = [each.type.tensor_type for each in graph.input if each.type.HasField("tensor_type")]
    for output in graph.output:
        output.ClearField("type")
    for _ in range(rng.randint(1, 2)):
        node, kind = rng.choice(graph.node), rng.randrange(10)
        if kind < 3 or not tensors:
            damage_attribute(node, rng)
        elif kind < 6 and len(tensors) == len(graph.input):
            damage_constant(graph, name, rng)
        elif kind < 9 or not node.input:
            damage_input(rng.choice(tensors), rng)
        else:
            node.input[rng.randrange(len(node.input))] = rng.choice(["", node.input[0]])
    onnx.save(model, "m.onnx")
    if survives("m.onnx", "-o", "m.so"):
        survives(*(["verify", "m.onnx"] if graph_seed % 2 else ["bench", "m.so", "--seconds=0"]))


def test_language(graph_seed):
    rng = random.Random(graph_seed)
    text = (EXAMPLES / f"{rng.choice(PROGRAMS)}.dl").read_text()
    pieces = re.split(r"(\b[\w.]+|[-+*/@<:]+)", re.sub("#.*", "", text))
    # A word takes the place of another, and an operator that of another, so most still parse.
    place = rng.randrange(1, len(pieces), 2)
    alike = [each for each in pieces[1::2] if each[0].isalnum() == pieces[place][0].isalnum()]
    pieces[place] = rng.choice(alike + ["0", "none", "[]", "true", "-1"] * 4)
    Path("m.dl").write_text("".join(pieces))
    survives("m.dl", "--emit=program")
