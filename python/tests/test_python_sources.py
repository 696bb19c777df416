"""What `dlc.compile` takes, its cache, and `dlc.InferenceSession`."""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from language_support import assert_close, call, floats, write
from support import PAIR, write_model
from training_support import mlp

import dlc
import dlc.backend
from dlc import _cache, _compiler


@pytest.fixture
def compilations(monkeypatch):
    calls, original = [], _compiler.run_compiler
    monkeypatch.setattr(_compiler, "run_compiler", lambda *a: calls.append(a) or original(*a))
    return calls


def test_the_cache_goes_by_content(compilations):
    path, x = Path(mlp()), floats(2, 4)
    expected = call(dlc.compile(path), x)
    for same in path.read_bytes(), onnx.load(path), shutil.copy(path, "copy.onnx"):
        assert_close(call(dlc.compile(same, cache=True), x), expected)
    assert len(compilations) == 1
    dlc.compile(path, dims={"n": 2})
    assert call(dlc.compile(mlp(classes=5)), x).shape == (2, 5)
    assert len(compilations) == 3
    with pytest.raises(TypeError, match="not a int"):
        dlc.compile(3)


def test_the_cache_follows_other_files(compilations):
    for folder, factor in ("a b", 2), ("a b", 3), ("c$#", 4), ("c$#", 2):
        Path(folder).mkdir(exist_ok=True)
        write(f"factor = {factor}", f"{folder}/other.dl")
        path = write("import other\nexport fn f() = other.factor", f"{folder}/net.dl")
        assert call(dlc.compile(path)) == factor
    assert len(compilations) == 3


def test_a_model_that_is_not_a_file_leaves_nothing_behind(monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", os.path.abspath("scratch"))
    model = onnx.load(mlp())
    for source in model, model.SerializeToString():
        assert call(dlc.compile(source), floats(2, 4)).shape == (2, 3)
        assert dlc.InferenceSession(source).get_inputs()[0].name == "x"
    assert dlc.backend.prepare(model).run([floats(2, 4)])[0].shape == (2, 3)
    assert not _cache.get_folder().exists()
    assert not os.listdir("scratch")


def test_the_cache_keeps_nothing_of_an_import_that_is_saved_meanwhile(monkeypatch):
    write("factor = 2", "other.dl")
    path, original = write("import other\nexport fn f() = other.factor"), _compiler.run_compiler

    def compile_and_save(*arguments):
        printed = original(*arguments)
        write("factor = 3", "other.dl")
        return printed

    monkeypatch.setattr(_compiler, "run_compiler", compile_and_save)
    assert [call(dlc.compile(path)) for _ in range(2)] == [2, 3]


def test_the_cache_follows_an_absolute_import_from_a_copied_folder():
    for folder in "ab":
        Path(folder).mkdir()
        write("factor = 2", f"{folder}/other.dl")
        write(f'import "{Path.cwd()}/a/other.dl" as o\nexport fn f() = o.factor', f"{folder}/m.dl")
    assert call(dlc.compile("a/m.dl")) == 2
    write("factor = 3", "a/other.dl")
    assert call(dlc.compile("b/m.dl")) == 3


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[::-1]])
def test_the_cache_rebuilds_a_damaged_entry(compilations, damage):
    path, x = mlp(), floats(2, 4)
    expected = call(dlc.compile(path), x)
    (library,) = _cache.get_folder().glob("*/model.so")
    library.write_bytes(damage(library.read_bytes()))
    for _ in range(2):
        assert_close(call(dlc.compile(path), x), expected)
    assert len(compilations) == 2


def test_the_cache_has_a_limit_and_is_not_needed(compilations, monkeypatch):
    monkeypatch.setattr(_cache, "MOST_BYTES", 150_000)
    for classes in range(2, 6):
        dlc.compile(mlp(classes=classes))
    assert 0 < len(list(_cache.get_folder().glob("*/model.so"))) < 4
    monkeypatch.setenv("DLC_CACHE", "/proc/none")
    assert dlc.compile(mlp()).outputs[0].shape == ("n", 3)


@pytest.mark.parametrize("providers", [None, ["CUDAExecutionProvider", "CPUExecutionProvider"]])
def test_a_session_is_like_onnx_runtimes(providers):
    path, options = write_model("pair.onnx", PAIR), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    ours = dlc.InferenceSession(path, options, providers=providers)
    theirs = onnxruntime.InferenceSession(path)
    assert ours.get_providers() == (providers or ["CPUExecutionProvider"])
    for kind in "get_inputs", "get_outputs":
        assert getattr(ours, kind)() == [(t.name, t.type, t.shape) for t in getattr(theirs, kind)()]
    feeds = {"a": floats(2, 3), "b": [[1, 2, 3], [4, 5, 6]]}
    for names in None, ["product"], ["product", "sum"]:
        np.testing.assert_array_equal(ours.run(names, feeds), theirs.run(names, feeds))
    with pytest.raises(dlc.RunError, match="no output 'total'"):
        ours.run(["total"], feeds)
