"""Each platform's files, refusals and examples. test_platform_results.py has its arithmetic."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from decoder_support import write_decoder
from language_support import assert_close, floats, write
from onnx_support import build
from platform_support import ARM, MINGW, emulate, link_for_android, run_in_node
from support import (
    CMAKE,
    DIGITS,
    EXAMPLES,
    EXECUTABLE,
    PAIR,
    PRODUCT,
    TESTS,
    command,
    refusal,
    run,
    write_model,
)

import dlc

MODEL = DIGITS / "digits.onnx"
TRAINING = "--train", "--loss=cross_entropy"

# What Apple's manual pages and bionic's headers for Android 7 both have.
POSIX = """arc4random_buf clock_gettime close dladdr exp expf free fsync getpid lseek memchr memcmp
    memcpy memmove memset mkstemp mmap munmap open posix_memalign pthread_cond_destroy
    pthread_cond_init pthread_cond_signal pthread_cond_wait pthread_create pthread_join
    pthread_mutex_destroy pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock rename
    sched_yield snprintf strchr strcmp strerror strlen strncmp strrchr strspn unlink vsnprintf
    write"""
APPLE = POSIX + " __error bzero sysctlbyname"
ANDROID = POSIX + " __errno getauxval sched_getaffinity"


def list_symbols(path, *flags):
    return set(run("llvm-nm-22", "--just-symbol-name", *flags, path).split())


@pytest.mark.parametrize(
    ("platform", "allowed", "header"),
    [
        ("macos", APPLE, "Platform: macos"),
        ("ios", APPLE, "Platform: ios"),
        ("android", ANDROID, "elf64-littleaarch64"),
    ],
    ids=["macos", "ios", "android"],
)
def test_what_a_library_for_arm_calls(platform, allowed, header):
    underscore = "" if platform == "android" else "_"
    for source in [MODEL, *TRAINING], [write_decoder(".", "indexed"), "--quantize=int8"]:
        printed = command(*source, "--platform", platform, "-o", "model.o")
        assert f"for {platform} on " in printed.splitlines()[-1]
        assert header in run("llvm-readobj-22", "--file-header", "--macho-version-min", "model.o")
        assert list_symbols("model.o", "-u") <= {underscore + name for name in allowed.split()}
        exported = list_symbols("model.o", "--extern-only", "--defined-only")
        declared = re.findall(r"\b(model_\w+)\(", Path("model.h").read_text())
        assert exported == {underscore + name for name in declared}


@pytest.mark.parametrize(("platform", "version"), [("macos", "12.0"), ("ios", "15.0")])
def test_apples_linker_takes_two_models(platform, version):
    for name in "first", "second":
        command(MODEL, "--platform", platform, "-o", f"{name}.a")
    target = "-arch", "arm64", "-platform_version", platform, version, version
    run(
        "ld64.lld-22",
        *target,
        "-dylib",
        "-undefined",
        "dynamic_lookup",
        "-all_load",
        "first.a",
        "second.a",
    )
    assert {"_first_run", "_second_run"} <= list_symbols("a.out")


def read_probabilities(*program):
    return [float(number) for number in re.findall(r"\d\.\d+", run(*program))]


def test_fine_tuning_on_android():
    command(MODEL, *TRAINING, "--platform=android", "-o", "trainer.a")
    link_for_android("trainer.a", DIGITS / "finetune.c")
    before, after = read_probabilities(*ARM, "./runner")
    assert before < 0.1 < 0.9 < after
    assert read_probabilities(*ARM, "./runner", "learnt.safetensors")[0] == after


@pytest.mark.usefixtures("wine")
@pytest.mark.parametrize("output", ["trainer.dll", "trainer.lib"])
def test_fine_tuning_on_windows(output):
    command(MODEL, *TRAINING, "--platform=windows", "-o", output)
    run(MINGW, "-I.", DIGITS / "finetune.c", "trainer.lib", "-o", "finetune.exe")
    before, after = read_probabilities("wine", "finetune.exe")
    assert before < 0.1 < 0.9 < after
    assert read_probabilities("wine", "finetune.exe", "learnt.safetensors")[0] == after
    assert "No such file" in run("wine", "finetune.exe", "absent", status=1)


@pytest.mark.usefixtures("wine")
def test_windows_finds_weights_in_a_folder_of_any_script():
    (folder := Path("модели 模型 🙂")).mkdir()
    write("w = param(normal([256, 256]))\nexport fn f(x: f32[n, 256]) = x @ w")
    command(
        "net.dl", "--seed=0", "--platform=windows", "--external-weights", "-o", folder / "model.dll"
    )
    run(MINGW, f"-I{folder}", TESTS / "runner.c", folder / "model.lib", "-o", folder / "runner.exe")
    x = floats(500, 256)
    expected = dlc.compile("net.dl", seed=0).run({"x": x})["output0"]
    assert_close(emulate(["wine"], [x], folder / "runner.exe")[0] / 16, expected / 16)
    imported = re.findall(
        r"Name: (\S+)", run("llvm-readobj-22", "--coff-imports", folder / "model.dll")
    )
    assert sorted(imported) == ["kernel32.dll", "msvcrt.dll"]


@pytest.mark.usefixtures("wine")
def test_the_windows_example(prefix):
    system = "-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_C_COMPILER={MINGW}"
    run(
        CMAKE,
        "-S",
        EXAMPLES / "windows",
        "-B",
        ".",
        "-GNinja",
        *system,
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run(CMAKE, "--build", ".")
    assert "digit 8" in run("wine", "classify.exe", DIGITS / "sample.pgm")


def test_the_board_example():
    assert "digit 7" in run(
        "sh", "-c", 'make -f "$0" DLC="$1" 2>&1', EXAMPLES / "board/Makefile", EXECUTABLE, input=""
    )
    flash, _, ram = map(int, run("llvm-size-22", "digits.elf").splitlines()[1].split()[:3])
    assert flash < 32768
    assert ram < 32768
    assert all(name.startswith("__aeabi_") for name in list_symbols("digits.o", "-u"))


def evaluate(script):
    """With `model` loaded. Gives what the script returns."""
    source = f"""const {{ load }} = await import("./model.mjs"), model = await load();
        const attempt = (f) => {{ try {{ f(); }} catch (error) {{ return error.message; }} }};
        console.log(JSON.stringify(await (async () => {{ {script} }})()));"""
    return json.loads(run("node", "--input-type=module", "--eval", source))


def test_the_javascript_module():
    write_model("model.onnx", PAIR)
    assert dlc.compile("model.onnx", 'a "b" #1.wasm', name="model", platform="wasm") is None
    assert Path('a "b" #1.wasm').stat().st_size + Path("model.mjs").stat().st_size < 60_000
    inputs, total, *errors = evaluate("""
        const a = [1, 2, 3], run = (inputs) => attempt(() => model.run(inputs));
        const errors = [run({ a }), run({ a, b: a, c: a }), run({ a, b: new Float64Array(a) }),
                        run({ a, b: [1, 2] }), run({ a, b: [...a, ...a] })];
        const { data, shape } = model.run({ a, b: new Float32Array([9, 4, 5, 6]).subarray(1) }).sum;
        const inputs = model.inputs.map((x) => [x.name, x.type, x.shape]);
        return [inputs, [[...data], shape], ...errors];""")
    assert inputs == [["a", "float32", ["n", 3]], ["b", "float32", ["n", 3]]]
    assert total == [[5, 7, 9], [1, 3]]
    causes = "'b' is missing", "no input 'c'", "takes a Float32Array", "has 2 elements", "'b'"
    for error, cause in zip(errors, causes, strict=True):
        assert cause in error


def test_webassembly_reuses_memory_as_sizes_change():
    command(write_model("model.onnx", PAIR), "--platform=wasm", "-o", "model.wasm")
    # All these calls together take more than the 4 GiB that there are.
    assert evaluate("""
        const x = new Float32Array(3e6).fill(2);
        return Array.from({ length: 400 }, (_, i) => x.subarray(3 * ((i * 7919) % 100000)))
          .every((a) => model.run({ a, b: a }).product.data.at(-1) === 4);""")


def test_random_numbers_in_webassembly():
    onnx.save(build("float[5] x", "y = RandomUniformLike(x)", "y"), "model.onnx")
    command("model.onnx", "--platform=wasm", "-o", "model.wasm")
    seeded, *others = evaluate("""
        const draw = async (seed) => [...(await load({ seed })).run({ x: [0, 0, 0, 0, 0] }).y.data];
        return [await draw(7), await draw(), await draw()];""")
    assert seeded == list(dlc.compile("model.onnx", seed=7).run({"x": floats(5)})["y"])
    assert others[0] != others[1]


def test_relaxed_simd():
    a, b = floats(9, 256), floats(256, 256) / 16
    flags = "--cpu=relaxed-simd"
    assert_close(run_in_node(write_model("model.onnx", PRODUCT), [a, b], flags)[0], a @ b)
    assert "relaxed_madd" in command("model.onnx", "--platform=wasm", flags, "--emit=asm")
    assert "relaxed_" not in command("model.onnx", "--platform=wasm", "--emit=asm")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--platform=windows -o m.so", "must end in .dll, .lib, .a, .obj or .o"),
        ("--platform=ios -o m.dylib", "must end in .a or .o"),
        ("--platform=windows --cpu=aarch64 -o m.dll", "does not run on 'aarch64'"),
        ("--platform=macos --cpu=x86-64-v3 -o m.a", "does not run on 'x86-64-v3'"),
        ("--cpu=cortex-m4 -o m.o", "--platform linux does not run on"),
        ("--platform=wasm --cpu=simd128,relaxed-simd -o m.wasm", "takes one processor"),
        ("--platform=wasm --external-weights -o m.wasm", "has no files"),
        ("--platform=android --target=cuda -o m.a", "only for --platform linux"),
        ("--platform=none -o m.o", "--dim batch=1"),
        ("--platform=none --dim=batch=1 --train --loss=mse -o m.o", "cannot train"),
    ],
)
def test_what_a_platform_lacks_is_refused(flags, cause):
    assert cause in refusal(MODEL, *flags.split())
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("node", "cause"), [("RandomUniformLike", "no random numbers"), ("NonZero", "the data decides")]
)
def test_what_a_board_lacks_is_refused(node, cause):
    onnx.save(build("float[5] x", f"y = {node}(x)", "y"), "model.onnx")
    assert cause in refusal("model.onnx", "--platform=none", "-o", "model.o")


def test_a_module_of_the_users_own_is_kept():
    Path("model.mjs").write_text("mine")
    assert "model.mjs" in refusal(MODEL, "--platform=wasm", "-o", "model.wasm")
    assert Path("model.mjs").read_text() == "mine"


def test_a_small_library(resnet_weights):
    source, image = EXAMPLES / "resnet/resnet18.dl", {"image": floats(1, 3, 224, 224)}
    small = dlc.compile(source, "small.so", weights=resnet_weights, small=True)
    assert Path("small.so").stat().st_size < 1.1 * Path(resnet_weights).stat().st_size
    expected = dlc.compile(source, weights=resnet_weights).run(image)["logits"]
    np.testing.assert_allclose(small.run(image)["logits"], expected, atol=1e-4)


def test_the_runtime_package_needs_only_numpy(pair):
    shutil.copytree(Path(dlc.__file__).parent.with_name("dlc_runtime"), "dlc_runtime")
    script = f"""import sys, numpy
before = set(sys.modules)
import dlc_runtime
x = numpy.ones((1, 3), "f")
print(dlc_runtime.load("{pair}").run({{"a": x, "b": x}})["sum"].sum())
loaded = {{name.split(".")[0] for name in set(sys.modules) - before}}
print(*loaded - sys.stdlib_module_names - {{"numpy"}})"""
    assert run(sys.executable, "-c", script, env={}).split() == ["6.0", "dlc_runtime"]
