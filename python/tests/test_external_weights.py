"""Weights that a context loads by name, on both targets."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_support import build, ints, normal
from safetensors.numpy import load_file, save_file
from support import command, refusal, run

import dlc

ODD_NAME = 'fc/"b\u00e4s"\n\U0001f600'
NODES = """
    c = Conv<pads=[1, 1, 1, 1]>(x, filter)
    n = BatchNormalization(c, scale, shift, mean, variance)
    r = Resize(n, , scales)
    f = Reshape(r, shape)
    g = Gemm<transB=1>(f, matrix, bias)
    y = Mul(g, gain)"""
X = {"x": normal(2, 32, 8, 8)}


def make_weights(seed):
    random = np.random.default_rng(seed)
    shapes = {"filter": (32, 32, 3, 3), "matrix": (1, 512), ODD_NAME: (1,)}
    shapes |= dict.fromkeys(["scale", "shift", "mean", "variance"], (32,))
    return {
        name: random.uniform(0.1, 1, shape).astype(np.float32) for name, shape in shapes.items()
    }


CONSTANTS = {
    "scales": np.float32([1, 1, 0.5, 0.5]),
    "shape": ints(-1, 512),
    "gain": np.array(3, np.float32),
}


def save_model(path, seed):
    model = build("float[n, 32, 8, 8] x", NODES, ["y"], **make_weights(seed), **CONSTANTS)
    model.graph.node[4].input[2] = ODD_NAME
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("external")
    command(save_model(folder / "net.onnx", 0), "--external-weights", "-o", folder / "net.so")
    return folder / "net.so"


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_weights_are_swapped_without_compiling(target):
    model = dlc.compile(save_model("a.onnx", 0), "net.so", target=target, external_weights=True)
    np.testing.assert_equal(load_file("net.safetensors"), make_weights(0))
    save_file(make_weights(1) | CONSTANTS | {"unrelated": ints(1)}, "tuned.safetensors")
    tuned = dlc.load("net.so", weights="tuned.safetensors")
    os.remove("tuned.safetensors")
    for seed, loaded in enumerate([model, tuned]):
        expected = dlc.compile(save_model("b.onnx", seed)).run(X)["y"]
        np.testing.assert_allclose(loaded.run(X)["y"], expected, 1e-5)


def test_calls_do_no_work_on_the_weights(library):
    def list_kernels(path):
        rows = command("bench", path, "--profile", "--seconds=0").split("nodes\n")[1]
        in_order = sorted(map(str.split, rows.splitlines()), key=lambda row: int(row[0]))
        return [row[6].rstrip("_0123456789") for row in in_order]

    command(library.with_suffix(".onnx"), "-o", "whole.so")
    assert list_kernels(library) == list_kernels("whole.so")
    assert "7 tensors, loaded from net.safetensors" in command("info", library)


def test_quantised_weights_come_with_their_scales():
    weights = {
        "w": np.int8([1, 2]),
        "step": np.array(0.5, np.float32),
        "zero": np.array(1, np.int8),
    }
    nodes = "v = DequantizeLinear(w, step, zero) y = Add(x, v)"
    onnx.save(build("float[2] x", nodes, ["y"], **weights), "m.onnx")
    dlc.compile("m.onnx", "m.so", external_weights=True)
    save_file({name: np.asarray(2 * x, x.dtype) for name, x in weights.items()}, "new.safetensors")
    model = dlc.load("m.so", weights="new.safetensors")
    assert model.run({"x": np.float32([0, 0])})["y"].tolist() == [0, 2]


def test_a_program_finds_the_file_beside_itself(library):
    os.mkdir("bin")
    command(library.with_suffix(".onnx"), "--external-weights", "-o", "bin/net.o")
    Path("main.c").write_text(
        '#include "bin/net.h"\n#include <stdio.h>\nint main(void) { char error[999] = "";'
        "net_create_context(NULL, error, 999); return fputs(error, stdout) < 0; }"
    )
    run("clang-22", "main.c", "bin/net.o", "-lm", "-o", "bin/static")
    run("clang-22", "main.c", library, "-o", "bin/shared")
    assert run("bin/static") == ""
    os.remove("bin/net.safetensors")
    assert "bin/net.safetensors: cannot load the weights: No such file" in run("bin/static")
    assert run("bin/shared") == ""


def rewrite_header(change):
    def damage(data):
        (length,) = struct.unpack("<Q", data[:8])
        header = change(json.loads(data[8 : 8 + length])).encode()
        return struct.pack("<Q", len(header)) + header + data[8 + length :]

    return damage


def test_any_spelling_of_the_header(library):
    respell = rewrite_header(lambda h: json.dumps(h | {"__metadata__": None}, indent="\t") + "\r\n")
    Path("w.safetensors").write_bytes(respell(library.with_suffix(".safetensors").read_bytes()))
    respelt = dlc.load(library, weights="w.safetensors")
    np.testing.assert_equal(respelt.run(X), dlc.load(library).run(X))


def change_entry(name, **fields):
    return rewrite_header(lambda header: json.dumps(header | {name: header[name] | fields}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a safetensors file"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "not a safetensors file"),
        (lambda data: data[:100], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (rewrite_header(lambda header: json.dumps(header)[:-1]), "header is not valid"),
        (change_entry("__metadata__", dlc_weights_format="2"), "a newer dlc wrote it"),
        (change_entry("mean", shape=[2**62, 8]), "shape and size disagree"),
        (change_entry("mean", data_offsets=[9, 8]), "header is not valid"),
        (change_entry("mean", data_offsets=[4, 132]), "overlap, or leave gaps"),
        (lambda data: data + b"more", "overlap, or leave gaps"),
        (rewrite_header(lambda header: json.dumps(header) + "}"), "header is not valid"),
        (change_entry("mean", dtype="I32"), r"'mean' is int32\[32\], but the model needs float32"),
        (change_entry("mean", shape=[4, 8]), r"'mean' is float32\[4, 8\], but"),
        (lambda data: data.replace(b'"mean"', b'"mien"'), "'mean' is missing"),
        (lambda data: data.replace(b'"shift"', b'"scale"'), "'scale' is there twice"),
        (lambda data: data.replace(b'"mean"', b'"gain"'), "'gain' is compiled into the library"),
    ],
)
def test_bad_file(library, damage, message):
    Path("w.safetensors").write_bytes(damage(library.with_suffix(".safetensors").read_bytes()))
    with pytest.raises(dlc.LoadError, match=f"w.safetensors: .*{message}"):
        dlc.load(library, weights="w.safetensors")


def test_a_library_with_its_weights_built_in_takes_no_others(pair):
    assert "--external-weights" in refusal("bench", pair, "--weights=w.safetensors")


def test_someone_elses_weights_are_not_replaced(library):
    save_file({"w": ints(1)}, "net.safetensors")
    message = refusal(library.with_suffix(".onnx"), "--external-weights", "-o", "net.so")
    assert "net.safetensors': dlc did not write this" in message
    assert os.listdir() == ["net.safetensors"]
