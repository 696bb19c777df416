"""What `dlc.compile` takes, its cache, and `dlc.InferenceSession`."""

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
from dlc import _cache, _compiler


@pytest.fixture
def compilations(monkeypatch):
    calls, original = [], _compiler.run_compiler
    monkeypatch.setattr(_compiler, "run_compiler", lambda *a: calls.append(original(*a)))
    return calls


def test_the_cache_goes_by_content(compilations):
    path, x = Path(mlp()), floats(2, 4)
    expected = call(dlc.compile(path), x)
    for same in path.read_bytes(), onnx.load(path), shutil.copy(path, "copy.onnx"):
        assert_close(call(dlc.compile(same), x), expected)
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
    assert ours.get_providers() == (providers or ["CPUExecutionProvider"])[:1]
    for kind in "get_inputs", "get_outputs":
        assert getattr(ours, kind)() == [(t.name, t.type, t.shape) for t in getattr(theirs, kind)()]
    feeds = {"a": floats(2, 3), "b": [[1, 2, 3], [4, 5, 6]]}
    for names in None, ["product"], ["product", "sum"]:
        np.testing.assert_array_equal(ours.run(names, feeds), theirs.run(names, feeds))
    with pytest.raises(dlc.RunError, match="no output 'total'"):
        ours.run(["total"], feeds)
