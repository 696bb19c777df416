"""The stand-in for NVIDIA's driver must compute what PTX says, and catch planted bugs."""

import ctypes
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx_support import normal
from support import TESTS, command, needs_standin, needs_tool, run, write_model

import dlc
from dlc_runtime._cuda import get_gpu

pytestmark = needs_standin
INPUTS = TESTS.parent.parent / "test" / "libcuda" / "Inputs"
# After a fault the GPU is of no more use to the process.
FAULTY = """
import sys, numpy as np, dlc
try:
    model = dlc.load(sys.argv[1])
    model.run({x.name: np.ones(x.shape, x.dtype) for x in model.inputs})
except dlc.Error as error:
    print(error)
"""


def launch(ptx, name, blocks, threads, *arguments):
    """Runs a kernel, and gives its arrays as it left them."""
    gpu, module, function = get_gpu(0), ctypes.c_void_p(), ctypes.c_void_p()
    log = ctypes.create_string_buffer(500)
    options, values = (ctypes.c_int * 2)(5, 6), (ctypes.c_size_t * 2)(ctypes.addressof(log), 500)
    gpu.attempt("cuModuleLoadDataEx", ctypes.byref(module), ptx.encode(), 2, options, values)
    assert module, log.value
    gpu.call("cuModuleGetFunction", ctypes.byref(function), module, name.encode())
    arrays = [dlc.to_device(x) for x in arguments if isinstance(x, np.ndarray)]
    words = [ctypes.c_uint64(x) for x in [*(a.address for a in arrays), *arguments[len(arrays) :]]]
    pointers = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
    gpu.call("cuLaunchKernel", function, blocks, 1, 1, *threads, 1, 0, None, pointers, None)
    return [array.numpy() for array in arrays]


@pytest.fixture(scope="module")
def from_nvcc():
    return run("nvcc", "-arch=sm_80", "-ptx", INPUTS / "kernels.cu", "-o", "/dev/stdout")


@needs_tool("nvcc")
def test_shuffles_and_barriers_from_nvcc(from_nvcc):
    x = normal(3, 1000)
    _, sums = launch(from_nvcc, "sum_rows", 3, (128, 1), x, np.zeros(3, np.float32), 1000)
    np.testing.assert_allclose(sums, x.sum(1), 1e-5)


@needs_tool("nvcc")
def test_divergence_from_nvcc(from_nvcc):
    def count(n):
        return 0 if n == 1 else 1 + count(3 * n + 1 if n % 2 else n // 2)

    starts = np.arange(1, 101, dtype=np.int32)
    _, steps = launch(from_nvcc, "collatz", 3, (7, 5), starts, np.zeros_like(starts), 100)
    assert steps.tolist() == [count(n) for n in starts.tolist()]


@needs_tool("nvcc")
def test_bits_and_roundings_from_nvcc(from_nvcc):
    x = np.float32([0.5, 1.5, -2.5, -0.2, 200.7, -70000.5, 1e9, -3])
    _, got = launch(from_nvcc, "convert", 1, (8, 1), x, np.zeros((8, 6), np.int32), 0)
    near, down = np.rint(x).astype(np.int32), np.floor(x).astype(np.int32)
    both = np.stack([near, down], 1)
    permuted = both.view(np.uint8)[:, [5, 1, 4, 0]].copy().view(np.int32)[:, 0]
    high = near.astype(np.int64) * 1234567890 >> 32
    shifted = both.view(np.int64)[:, 0] << 7 >> 32
    third = np.trunc(near.astype(np.int8) / 3)
    np.testing.assert_array_equal(got.T, [near, down, third, permuted, high, shifted])


@needs_tool("nvcc")
def test_declarations_agree_with_the_toolkit():
    toolkit = Path(shutil.which("nvcc")).resolve().parent.parent / "include"
    ours = TESTS.parent.parent / "runtime" / "include"
    flags = ["-std=c++20", "-fsyntax-only", "-isystem", toolkit, "-I", ours]
    assert run("clang++-22", *flags, INPUTS / "declarations.cpp") == ""


@pytest.mark.parametrize(
    ("element", "is_transposed"), [("f16", False), ("f16", True), ("f32", False), ("f32", True)]
)
def test_fragments_lie_as_upstream_mlir_has_them(element, is_transposed):
    depth, dtype = (16, np.float16) if element == "f16" else (8, np.float32)
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, (rows, depth)).astype(dtype) for rows in (16, 8))
    stored = b.T if is_transposed else b
    text = (INPUTS / "product.mlir").read_text()
    for blank, value in {
        "DEPTH": depth,
        "TYPE": element,
        "RIGHT": "x".join(map(str, stored.shape)),
        "ORDER": "j, i" if is_transposed else "i, j",
    }.items():
        text = text.replace(blank, str(value))
    text = run("mlir-opt-22", "--convert-vector-to-gpu=use-nvgpu", input=text)
    text = re.sub(r"(mmaShape = \[16, 8, 8\])", r"\1, tf32Enabled", text)
    pipeline = "cubin-format=isa cubin-chip=sm_80 cubin-features=+ptx70"
    pipeline += " kernel-bare-ptr-calling-convention"
    lowering = "--convert-linalg-to-loops", f"--gpu-lower-to-nvvm-pipeline={pipeline}"
    text = run("mlir-opt-22", *lowering, input=text)
    escaped = re.search(r'assembly = "(.*?)"', text)[1]
    ptx = re.sub(r"\\(..)", lambda code: chr(int(code[1], 16)), escaped)
    assert "mma.sync" in ptx
    *_, product = launch(ptx, "product", 1, (32, 1), a, stored, np.zeros((16, 8), np.float32))
    np.testing.assert_array_equal(product, a @ b.T)


MODELS = {
    "product": "(float16[40, 256] a, float16[256, 24] b) => (float16[40, 24] c) "
    "{ c = MatMul(a, b) }",
    "softmax": "(float[3, 4000] x) => (float[3, 4000] y) { y = Softmax(x) }",
    "relu": "(float[1000] x) => (float[1000] y) { y = Relu(x) }",
    "hopper": "(float16[64, 384] a, float16[384, 32] b) => (float16[64, 32] c) "
    "{ c = MatMul(a, b) }",
}
HOPPER = (
    "#cuda.target<capability = 90, ptx = 80, multiprocessors = 1, sharedBytes = 232448, "
    "wgmma = true, forced = <m = 64, n = 32, k = 64, warpsM = 4, warpsN = 1, stages = 3, "
    "prefetch = true, wgmma = true>>"
)

# A model, a change to its PTX, and the words of the fault.
BUGS = {
    "no barrier": ("product", r"bar\.sync\s+0;", "", "race at byte"),
    "no barrier between warps": ("softmax", r"bar\.sync\s+0;", "", "race at byte"),
    "too short a wait": ("product", r"wait_group\s+3", "wait_group 4", "still being copied"),
    "no commit": ("product", r"cp\.async\.commit_group;", "", "still being copied"),
    "all blocks do one part": ("relu", r"%ctaid\.x", "0", "race at byte"),
    "all warps use one slot": ("softmax", r"(st\.shared\.b32\s+)\[%\w+", r"\1[128", "race at byte"),
    "one thread too many": ("relu", r"249;", "250;", "out of bounds: 16 bytes at 4000 of 4000"),
    "past shared memory": ("product", r"(ldmatrix.*\+)\d{4}\]", r"\g<1>99840]", "out of bounds"),
    "a wild address": ("relu", r"param_1\]", "param_3]", "no live allocation"),
    "a misaligned vector": ("relu", r"(st\.global.*\[%\w+)\]\, ", r"\1+4],", "misaligned"),
    "too little alignment": ("product", r"\.align 1024", ".align 4", "misaligned"),
    "writing what is read as constant": ("relu", r"param_2\]", "param_1]", "read as constant"),
    "half a shuffle": ("softmax", r"16, 31, -1;", "16,31,255;", "takes no part"),
    "a warp leaves early": ("softmax", r"(@%\w+ )bra\s+\S+;", r"\1ret;", "deadlock"),
    "the wrong size of block": ("relu", r"reqntid 128", "reqntid 64", "block of this size"),
    "an argument too few": ("relu", r",\s+\.param [^,]*param_3", "", "arguments are not those"),
    "no fence": ("hopper", r"fence\.proxy\S+;", "", "with no fence"),
    "a product outlasts its stage": ("hopper", r"(wgmma\.wait\S+\s+)1", r"\g<1>3", "race"),
    "a late wait for the last kernel": (
        "hopper",
        r"(?s)(griddepcontrol\.wait;)(.*)ret;",
        r"\2\1ret;",
        "the last kernel may still be running",
    ),
    "an unknown opcode": ("relu", r"max\.NaN", "mix.NaN", "unknown instruction"),
    "an unknown modifier": ("relu", r"max\.NaN", "max.sat", "unknown modifier .sat"),
}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    for name, graph in MODELS.items():
        model = write_model(folder / f"{name}.onnx", graph)
        gpu = HOPPER if name == "hopper" else "sm_80"
        command(model, "--target=cuda", f"--gpu={gpu}", "-o", folder / f"{name}.so")
    return {name: (folder / f"{name}.so").read_bytes() for name in MODELS}


def run_changed(library, pattern, replacement):
    """Changes the PTX inside a library, and gives the error of a run in a process of its own."""
    start = library.index(b".version")
    ptx = library[start : library.index(b"\0", start)].decode()
    changed, count = re.subn(pattern, replacement, ptx)
    assert count > 0
    changed = changed.replace("\t", " ").replace("  ", " ").ljust(len(ptx))
    Path("changed.so").write_bytes(library.replace(ptx.encode(), changed.encode()))
    return run(sys.executable, "-c", FAULTY, "changed.so")


@pytest.mark.parametrize("name", MODELS)
def test_no_fault_without_a_bug(libraries, name):
    assert run_changed(libraries[name], "ret;", "ret;") == ""


@pytest.mark.parametrize("bug", BUGS)
def test_planted_bug(libraries, bug):
    model, pattern, replacement, fault = BUGS[bug]
    assert fault in run_changed(libraries[model], pattern, replacement)
