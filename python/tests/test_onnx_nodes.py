"""The ONNX standard's node tests, through `dlc.backend` and with the standard's tolerance.

Each must pass, or be refused as onnx_refusals.txt expects.
"""

import re
from fnmatch import fnmatch

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.runner import Runner

import dlc
import dlc.backend
from operators import NODE_TESTS, ROOT, list_node_tests, read_refusals, write_page

NAMES = list_node_tests()
REFUSALS = read_refusals()


def load_tensors(folder, kind):
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb")) for i in range(count)
    ]


def check(name, device):
    folder = NODE_TESTS / f"test_{name}"
    model = dlc.backend.prepare(onnx.load(folder / "model.onnx"), device)
    for data in folder.glob("test_data_set_*"):
        inputs, expected = load_tensors(data, "input"), load_tensors(data, "output")
        if name.startswith("dft_inverse"):
            # The stored results have rounding errors of 2e-7 where the true ones are 0.
            exact = np.fft.ifft(inputs[0].astype(float) @ [1, 1j], axis=1)
            expected = [np.stack([exact.real, exact.imag], -1).astype(np.float32)]
        Runner.assert_similar_outputs(expected, model.run(inputs), rtol=1e-3, atol=1e-7)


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
