"""Libraries for AArch64, and for several processors at once, under QEMU."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from language_support import assert_close, floats, write
from onnx_support import build
from platform_support import ARM, emulate, link, link_for_arm
from quantized_support import blocked_matmul, codes, exact_in_bytes
from support import EXAMPLES, PRODUCT, command, refusal, run, write_model
from training_support import cnn

import dlc
from operators import get_tolerances, list_plain_node_tests, load_node_model, load_node_test


@pytest.mark.parametrize("name", list_plain_node_tests()[::40])
def test_node_tests_on_arm(name):
    onnx.save(load_node_model(name), "model.onnx")
    command("model.onnx", "--cpu", "aarch64", "-o", "model.so")
    link_for_arm("./model.so")
    inputs, outputs = next(load_node_test(name))
    for actual, expected in zip(emulate(ARM, inputs), outputs, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(
            actual.astype(float), expected.astype(float), **get_tolerances(name)
        )


def test_resnet_on_arm(resnet_weights):
    source, image = EXAMPLES / "resnet/resnet18.dl", floats(1, 3, 224, 224)
    command(source, "--weights", resnet_weights, "--cpu", "aarch64", "-o", "model.a")
    link_for_arm("model.a")
    expected = dlc.compile(source, weights=resnet_weights).run({"image": image})["logits"]
    np.testing.assert_allclose(emulate(ARM, [image])[0], expected, atol=1e-4)


def write_products():
    """One of each kind, with inputs for which all are exact. Gives inputs and outputs."""
    model, weights = blocked_matmul()
    constants = {"w": codes(np.int8, 96, 37), "v": codes(np.int8, 100, 9)}
    constants["h"] = np.float32(constants["w"])
    nodes = "p = MatMulInteger(a, w) q = MatMulInteger(c, v) r = MatMul(x, h)"
    more = build("uint8[n, 96] a, int8[n, 100] c", nodes, "pqr", **constants)
    model.graph.MergeFrom(more.graph)
    onnx.save(model, "model.onnx")
    x, a, c = exact_in_bytes(23, 96), codes(np.uint8, 23, 96), codes(np.int8, 23, 100)
    w, v = np.int64(constants["w"]), np.int64(constants["v"])
    return [x, a, c], [x @ weights, a @ w, c @ v, x @ w]


def assert_same_products(actual, expected):
    np.testing.assert_allclose(actual[0], expected[0], 1e-4, 1e-2)
    for ours, exact in zip(actual[1:], expected[1:], strict=True):
        np.testing.assert_array_equal(ours, exact)


def test_each_arm_core_takes_its_own_dot_instructions():
    inputs, expected = write_products()
    flags = ["model.onnx", "--precision=bf16"]
    assembly = command(*flags, "--cpu=neoverse-n2", "--emit=asm")
    assert all(name in assembly for name in ["sdot", "smmla", "bfdot", "bfmmla"])
    command(*flags, "--cpu=aarch64,neoverse-n1,neoverse-n2", "-o", "model.so")
    link_for_arm("./model.so")
    for core in "cortex-a72", "neoverse-n1", "max":
        assert_same_products(emulate([*ARM, "-cpu", core], inputs), expected)
    command(*flags, "--cpu=neoverse-n2", "-o", "model.so")
    assert "lacks i8mm" in run(*ARM, "-cpu", "neoverse-n1", "./runner", status=1)


def test_each_x86_processor_takes_its_own_dot_instructions():
    inputs, expected = write_products()
    flags = ["model.onnx", "--precision=bf16"]
    assert "{vex}\tvpdpbusd" in command(*flags, "--cpu=alderlake", "--emit=asm")
    assembly = command(*flags, "--cpu=znver4", "--emit=asm")
    assert all(name in assembly for name in ["vpdpbusd", "vdpbf16ps"])
    command(*flags, "--cpu=x86-64-v2,x86-64-v3,znver4", "-o", "model.so")
    link("./model.so")
    for emulator in [], ["qemu-x86_64", "-cpu", "Haswell"], ["qemu-x86_64", "-cpu", "Nehalem"]:
        assert_same_products(emulate(emulator, inputs), expected)


@pytest.mark.parametrize(
    ("core", "flags", "instruction", "pipelines"),
    [
        ("neoverse-n2", [], "fmla", 2),
        ("neoverse-v1", [], "fmla", 4),
        ("neoverse-n2", ["--quantize=int8"], "sdot", 2),
        ("neoverse-n2", ["--quantize=int8"], "smmla", 2),
        ("neoverse-n2", ["--precision=bf16"], "bfmmla", 2),
    ],
)
def test_the_inner_tile_on_arm_is_bound_by_its_multiply_adds(core, flags, instruction, pipelines):
    depth = 508 if instruction == "sdot" else 512
    write(f"w = param(normal([{depth}, 512]))\nexport fn f(x: f32[480, {depth}]) = x @ w")
    assembly = command("net.dl", "--cpu", core, *flags, "--emit", "asm")
    loops = re.findall(r"^(\.LBB\w+):((?:(?!^\.LBB).)*?b\.?\w+\t[^\n]*\1)$", assembly, re.M | re.S)
    body = max((body for _, body in loops), key=lambda body: body.count(instruction))
    analysis = run("llvm-mca-22", "-mtriple=aarch64", f"-mcpu={core}", input=body)
    cycles = int(re.search(r"Total Cycles: +(\d+)", analysis)[1]) / 100
    assert body.count(instruction) >= 20
    # A matrix instruction takes two rows, which an `ld1` joins in a vector unit.
    assert cycles <= 1.15 * (body.count(instruction) + body.count("ld1\t")) / pipelines


def test_a_library_for_arm_is_described_but_not_loaded():
    command(write_model("model.onnx", PRODUCT), "--cpu", "aarch64", "-o", "model.so")
    assert "cpu       aarch64" in command("info", "model.so")
    with pytest.raises(dlc.LoadError, match="another architecture"):
        dlc.load("model.so")
    assert "both x86-64 and" in refusal("model.onnx", "--cpu", "aarch64,native", "-o", "model.so")


def test_an_arm_host_asks_for_the_gpus_driver():
    command(write_model("model.onnx", PRODUCT), "--target=cuda", "--cpu=aarch64", "-o", "model.so")
    link_for_arm("./model.so")
    assert "NVIDIA's driver" in run(*ARM, "./runner", status=1, env={"PATH": os.environ["PATH"]})


def test_several_processors_share_the_weights():
    write("""
        import nn
        model Net {
          body = [nn.Conv2d(32, 48, 3, pad=1), relu, nn.Conv2d(48, 7, 1), flatten]
          head = [nn.Linear(7 * 12 * 12, 1000), nn.LayerNorm(1000), softmax]
          fn forward(x: f32[n, 32, 12, 12]) = head(body(x))
        }""")
    one, x = dlc.compile("net.dl", "one.so", cpu="x86-64-v3", seed=0), floats(7, 32, 12, 12)
    command("net.dl", "--seed=0", "--cpu", "x86-64-v3, x86-64-v4,x86-64-v2", "-o", "model.so")
    assert Path("model.so").stat().st_size < 1.2 * Path("one.so").stat().st_size
    link("./model.so")
    for emulator in [], ["qemu-x86_64", "-cpu", "Haswell"], ["qemu-x86_64", "-cpu", "Nehalem"]:
        assert_close(emulate(emulator, [x])[0] * 1e3, one.run({"x": x})["output0"] * 1e3)
    message = run("qemu-x86_64", "-cpu", "core2duo", "./runner", status=1)
    assert "compiled for x86-64-v2, and this processor lacks sse4.1" in message


@pytest.mark.parametrize("cpu", ["aarch64", "x86-64-v3,x86-64-v4"])
def test_the_same_bytes(cpu):
    builds = set()
    for folder in map(Path, ["here", "elsewhere"]):
        folder.mkdir()
        command(Path(cnn()).rename(folder / "model.onnx"), "--cpu", cpu, "-o", folder / "model.so")
        builds.add((folder / "model.so").read_bytes())
    assert len(builds) == 1
