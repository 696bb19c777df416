"""Small models, and ways to run the programs under test."""

import ctypes
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import dlc

EXECUTABLE = Path(dlc.__file__).parent / "bin" / "dlc"
TESTS = Path(__file__).parent
EXAMPLES = TESTS.parent.parent / "examples"
DIGITS = EXAMPLES / "digits"
CMAKE = Path(sys.executable).with_name("cmake")
STANDIN = EXECUTABLE.resolve().parent.parent / "test" / "libcuda" / "libcuda.so.1"

# Its parts, before version 2.34 joined two of them to the first.
GLIBC = ["libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"]

# The element types that NumPy has.
TYPES = [np.dtype(code) for code in "?bBhHiIqQefd"]

# Two of everything, with the outputs out of alphabetical order.
PAIR = """
    (float[n, 3] a, float[n, 3] b) => (float[n, 3] sum, float[n, 3] product) {
        sum = Add(a, b)
        product = Mul(a, b)
    }"""

# Enough work for several threads.
PRODUCT = "(float[m, 256] a, float[256, 256] b) => (float[m, 256] c) { c = MatMul(a, b) }"


def write_model(path, graph):
    """`graph` is ONNX text from the inputs on."""
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {graph}'), path)
    return path


def write_copier(path, tensors):
    """A model that copies inputs to outputs. Each tensor is (input, output, dtype, shape)."""
    nodes, inputs, outputs = [], [], []
    for source, result, dtype, shape in tensors:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        nodes.append(helper.make_node("Identity", [source], [result]))
        inputs.append(helper.make_tensor_value_info(source, element, shape))
        outputs.append(helper.make_tensor_value_info(result, element, shape))
    graph = helper.make_graph(nodes, "copier", inputs, outputs)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def cap_memory(gigabytes):
    """For a subprocess's `preexec_fn`."""
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (gigabytes << 30, gigabytes << 30))


def run(*command, status=0, **options):
    """Returns what the command printed: its output, or its errors if it is to fail."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout


def command(*arguments, **options):
    return run(EXECUTABLE, *arguments, **options)


def refusal(*arguments, **options):
    return command(*arguments, status=1, **options)


def load_standin():
    """From then on, this process finds it where it asks for NVIDIA's driver."""
    driver = ctypes.CDLL(STANDIN)
    driver.dlc_standin_count_bytes.restype = ctypes.c_size_t
    return driver


needs_standin = pytest.mark.skipif("config.getoption('--cuda') == 'hardware'", reason="a real GPU")


def needs_tool(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"the CUDA toolkit's {name} is absent")


TARGETS = "cpu", "cuda"
each_target = pytest.mark.parametrize("target", TARGETS)
