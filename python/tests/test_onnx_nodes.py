"""The ONNX standard's node tests, through `dlc.backend` and with the standard's tolerance.

Each must pass, or be refused as onnx_refusals.txt expects.
"""

import re
from fnmatch import fnmatch

import pytest
from onnx.backend.test.runner import Runner

import dlc
import dlc.backend
from operators import (
    ROOT,
    get_tolerances,
    list_node_tests,
    load_node_model,
    load_node_test,
    read_refusals,
    write_page,
)

NAMES = list_node_tests()
REFUSALS = read_refusals()


def check(name, device):
    model = dlc.backend.prepare(load_node_model(name), device)
    for inputs, expected in load_node_test(name):
        Runner.assert_similar_outputs(expected, model.run(inputs), **get_tolerances(name))


@pytest.mark.parametrize("name", NAMES)
def test_node(name, device):
    causes = [cause for pattern, cause in REFUSALS if fnmatch(name, pattern)]
    if not causes:
        check(name, device)
        return
    with pytest.raises(dlc.Error, match="|".join(map(re.escape, causes))):
        check(name, device)


def test_each_expected_refusal_names_a_test():
    for pattern, _ in REFUSALS:
        assert any(fnmatch(name, pattern) for name in NAMES), pattern


def test_the_page_of_operators_is_current():
    assert (ROOT / "docs" / "operators.md").read_text() == write_page()
