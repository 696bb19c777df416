"""The installed compiler in an application's build, and the worked examples."""

import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import sklearn.datasets
from support import CMAKE, DIGITS, EXAMPLES, TESTS, command, run
from training_support import mlp


def configure(source, prefix):
    run(CMAKE, "-S", source, "-B", "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")


def test_the_installed_compiler_needs_only_the_c_library(prefix):
    needed = re.findall(r"NEEDED.*\[(.*?)[.-]", run("readelf", "-d", prefix / "bin/dlc"))
    assert set(needed) <= {"libc", "libm", "ld"}


def test_classifying_a_photograph(resnet_weights):
    command(EXAMPLES / "resnet/resnet18.dl", "--weights", resnet_weights, "-o", "resnet18.so")
    run("cc", "-I.", EXAMPLES / "resnet/classify.c", "./resnet18.so", "-lm", "-o", "classify")
    # A tower of the Summer Palace. The class is "palace".
    printed = run("./classify", Path(sklearn.datasets.__file__).parent / "images/china.jpg")
    assert "class 698," in printed


def test_fine_tuning():
    command(DIGITS / "digits.onnx", "--train", "--loss=cross_entropy", "-o", "trainer.o")
    run("cc", "-I.", DIGITS / "finetune.c", "trainer.o", "-lm", "-o", "finetune")
    before, after = map(float, re.findall(r"\d\.\d+", run("./finetune")))
    assert before < 0.1 < 0.9 < after
    assert float(re.search(r"\d\.\d+", run("./finetune", "learnt.safetensors"))[0]) == after


def test_two_models_on_several_threads(prefix):
    configure(EXAMPLES / "threads", prefix)
    run(CMAKE, "--build", "build")
    lines = run("build/threads").splitlines()
    assert len(lines) == 4
    assert lines[0] == lines[3]
    assert all("167 of 500 get the same scores" in line for line in lines)


def test_a_model_is_rebuilt_when_any_of_its_files_changes(prefix):
    folder = Path("my project #1")
    folder.mkdir()
    model = onnx.load(mlp())
    onnx.save(
        model, folder / "m.onnx", save_as_external_data=True, location="data", size_threshold=0
    )
    (folder / "net.dl").write_text('m = onnx("m.onnx")\nexport fn f(x: f32[1, 4]) = m(x)')
    (folder / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.20)
           project(user NONE)
           set(CMAKE_SHARED_LIBRARY_SUFFIX .so)
           find_package(dlc 0.1 REQUIRED)
           dlc_add_model(my-net net.dl NAME net SHARED OPTIONS --cpu x86-64-v3)"""
    )
    configure(folder, prefix)
    assert "libnet.so" in run(CMAKE, "--build", "build")
    assert "no work to do" in run(CMAKE, "--build", "build")
    np.zeros((folder / "data").stat().st_size, np.uint8).tofile(folder / "data")
    assert "libnet.so" in run(CMAKE, "--build", "build")
    assert "0 0 0" in command("run", "build/my-net.dlc/libnet.so", save_ones())


def save_ones():
    np.save("x.npy", np.ones((1, 4), np.float32))
    return "x.npy"


def test_the_wrapper_with_an_allocator_and_executors(prefix, product):
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]
    run("g++", *flags, f"-I{prefix}/include", TESTS / "embedding.cpp", "-o", "embedding")
    assert run("./embedding", shutil.copy(product, "renamed.so")) == "all is well\n"


def test_kernels_have_names_and_unwind_tables(product):
    address = re.search(r"0*(\w+) t product\.matmul\n", run("nm", product))[1]
    assert re.search(rf"pc=0*{address}\.\.", run("readelf", "--debug-dump=frames", product))
