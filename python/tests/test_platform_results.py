"""Node tests and random graphs on each platform that runs here. `make test-platforms` runs more."""

import copy

import numpy as np
import onnx
import pytest
from onnx.backend.test.runner import Runner
from onnx_support import build
from platform_support import BOARDS, RUNNERS, run_like
from random_onnx import Graph
from support import EXECUTABLE, run

import dlc
from operators import get_tolerances, list_plain_node_tests, load_node_model, load_node_test

PLACES = [*RUNNERS, "cortex-m4", "rv32imac"]


def pytest_generate_tests(metafunc):
    """Each place gets other tests."""
    stride = metafunc.config.getoption("--stride")
    if "node_test" in metafunc.fixturenames:
        names = list_plain_node_tests()
        cases = [
            (at, name) for i, at in enumerate(PLACES) for name in names[7 * i % stride :: stride]
        ]
        metafunc.parametrize(("where", "node_test"), cases)
    if "seed" in metafunc.fixturenames:
        cases = [(at, 1000 * i + n) for i, at in enumerate(PLACES) for n in range(900 // stride)]
        metafunc.parametrize(("where", "seed"), cases)


@pytest.fixture(autouse=True)
def _start_wine(request, where):
    if where == "windows":
        request.getfixturevalue("wine")


def check(where, inputs, expected, *flags, **tolerances):
    try:
        outputs = run_like(expected, where, "model.onnx", inputs, *flags)
    except AssertionError as error:
        # A board must refuse sizes that only the data gives.
        if where in BOARDS and "but the data decides" in str(error):
            program = run(EXECUTABLE, "model.onnx", *flags, "--emit=program")
            assert "program.bind" in program or "program.for" in program
            return
        raise
    Runner.assert_similar_outputs(expected, outputs, **tolerances)


def fix_shapes(where, model, inputs):
    names = [port.name for port in model.graph.input] if where in BOARDS else []
    return [
        f"--shape={name}={'x'.join(map(str, x.shape))}"
        for name, x in zip(names, inputs, strict=False)
    ]


def test_node(where, node_test):
    onnx.save(model := load_node_model(node_test), "model.onnx")
    inputs, expected = next(load_node_test(node_test))
    check(where, inputs, expected, *fix_shapes(where, model, inputs), **get_tolerances(node_test))


def evaluate(model, sample):
    """With its inputs as constants, the compiler's evaluator folds the model."""
    model = copy.deepcopy(model)
    model.graph.ClearField("input")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(x, name) for name, x in sample.items()
    )
    return list(dlc.compile(model).run({}).values())


def test_random_graph(where, seed):
    graph = Graph(seed)
    onnx.save(model := graph.get_model(), "model.onnx")
    sample = graph.get_samples()[-1]
    inputs, expected = [sample[port.name] for port in model.graph.input], evaluate(model, sample)
    check(where, inputs, expected, *fix_shapes(where, model, inputs), rtol=1e-4, atol=1e-4)


def list_hard_floats(dtype):
    """Every seventh fp16 number, the ties beside those, and their neighbours."""
    codes = np.arange(0, 0x7C00, 7, dtype=np.uint16)
    low, high = (np.float64(x.view(np.float16)) for x in (codes, codes + 1))
    ties = dtype((low + high) / 2)
    odd = [0.5, 1.5, 2.5, 65504, 65519, 65520, 2**23 - 0.5, 2**24 + 2, 1e-42, 1e30, np.inf, np.nan]
    values = np.concatenate(
        [low, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), odd], dtype=dtype
    )
    return np.concatenate([values, -values])


@pytest.mark.parametrize("where", ["wasm", "windows", *BOARDS])
@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_what_a_processor_has_no_instruction_for(where, kind, dtype):
    x = list_hard_floats(dtype)[:: 13 if where in BOARDS else 1]
    to = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    nodes = f"""a = Floor(x) b = Ceil(x) c = Round(x) d = Sqrt(x)
                h = Cast<to = 10>(x) w = Cast<to = {to}>(given)"""
    onnx.save(build(f"{kind}[{len(x)}] x, float16[{len(x)}] given", nodes, "abcdhw"), "model.onnx")
    with np.errstate(all="ignore"):
        half = np.float16(x)
        expected = [np.floor(x), np.ceil(x), np.rint(x), np.sqrt(x), half, dtype(half)]
    flags = ["--cpu=x86-64"] * (where == "windows")
    outputs = run_like(expected, where, "model.onnx", [x, half], *flags)
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)
        assert (np.signbit(actual) == np.signbit(wanted))[~np.isnan(wanted)].all()
