"""`dlc.ort` beside ONNX Runtime, and the inputs and outputs that are not tensors of numbers."""

import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx_support import build, ints, normal
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from support import run

import dlc
from dlc import ort

SCALED = build("float[n, ?] x, float[3] gain", "y = Mul(x, gain)", "y", gain=np.float32([1, 2, 3]))
ENDLESS = build(
    "float x",
    """y = Loop("", "", x) <body = b (int64 i, bool c, float v) => (bool more, float w) {
        w = Sin(v)
        more = Less(w, two)
    }>""",
    "y",
    two=np.float32(2),
)


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, strict=True)
    elif isinstance(expected, dict):
        assert actual == pytest.approx(expected, abs=1e-5)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def compare(model, *samples):
    ours, theirs = (each.InferenceSession(model.SerializeToString()) for each in (ort, onnxruntime))
    for feeds in samples:
        assert_same(ours.run(None, feeds), theirs.run(None, feeds))
    return ours, theirs


def test_descriptions():
    model = onnx.ModelProto.FromString(SCALED.SerializeToString())
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, ["n", 3]))
    model.producer_name, model.doc_string = "maker", "about"
    model.metadata_props.add(key="characters", value="a\nb\n\u4e2d")
    ours, theirs = compare(model)
    for kind in "get_inputs", "get_outputs", "get_overridable_initializers":
        assert getattr(ours, kind)() == [(t.name, t.type, t.shape) for t in getattr(theirs, kind)()]
    for name in ort.ModelMetadata._fields:
        assert getattr(ours.get_modelmeta(), name) == getattr(theirs.get_modelmeta(), name)


def test_a_default_is_overridden():
    x = normal(2, 3)
    compare(SCALED, {"x": x}, {"x": x, "gain": normal(3)}, {"x": x.tolist()})
    model = dlc.compile(SCALED, overrides=["gain"])
    assert_same(model.run({"x": x, "gain": x[0]})["y"], x * x[0])
    with pytest.raises(dlc.CompileError, match="no initializer 'loss'"):
        dlc.compile(SCALED, overrides=["loss"])


def test_one_name_for_two_sizes():
    model = build("float[n, 3] a, float[n, 3] b", "y = Concat<axis = 0>(a, b)", "y")
    ours, _ = compare(model, *({"a": normal(2, 3), "b": normal(n, 3)} for n in (2, 5, 6, 2)))
    assert len(ours._variants._compiled) == 2


@pytest.mark.parametrize("declared", ["float[] x", "float x"])
def test_an_input_of_any_rank(declared):
    model = build(declared, "y = Transpose(x)", "y")
    compare(model, *({"x": normal(*shape)} for shape in [(2, 3), (4, 1, 2), (5, 2)]))


def test_a_file_that_changed_is_not_compiled_again():
    onnx.save(SCALED, "m.onnx")
    session = ort.InferenceSession("m.onnx")
    Path("m.onnx").write_bytes(ENDLESS.SerializeToString())
    assert_same(session.run(None, {"x": normal(1, 3)}), [normal(1, 3) * np.float32([1, 2, 3])])
    with pytest.raises(dlc.RunError, match="it has changed"):
        session.run(None, {"x": normal(1, 3), "gain": normal(3)})


def test_sequences():
    nodes = "longer = SequenceInsert(s, x) y = ConcatFromSequence<axis = 0>(longer)"
    model = build("seq(float[?, 2]) s, float[n, 2] x", nodes, ["longer", "y"])
    lists = [normal(1, 2), normal(0, 2), normal(4, 2)], [normal(3, 2)]
    compare(model, *({"s": tensors, "x": normal(2, 2)} for tensors in lists))

    library = dlc.compile(model)
    feeds = {"s": normal(6), "s.shapes": ints([1, 2], [2, 2]), "x": normal(1, 2)}
    assert library.run(feeds)["longer.shapes"].tolist() == [[1, 2], [2, 2], [1, 2]]
    for shapes in ints([1, 2]), ints([-3, -2]), ints([2**62, 4], [3, 2]):
        with pytest.raises(dlc.RunError):
            library.run(feeds | {"s.shapes": shapes})


def test_optionals():
    nodes = """
        has = OptionalHasElement(bias)
        y = If(has) <then_branch = t () => (a) { b = OptionalGetElement(bias) a = Add(x, b) },
                     else_branch = e () => (c) { c = Identity(x) }>
        same = Identity(bias)
    """
    model = build("float[3] x, optional(float[3]) bias", nodes, ["y", "same"])
    x = normal(3)
    compare(model, {"x": x, "bias": -2 * x}, {"x": x}, {"x": x, "bias": None})


def test_strings_are_moved_and_compared():
    nodes = """
        known = Constant<value = string[2] {"red", "green"}>()
        all = Concat<axis = 0>(a, known, b)
        same = Equal(a, b)
        numbers = ai.onnx.ml.CategoryMapper<
            cats_strings = ["green", "blue"], cats_int64s = [7, 9]>(all)
        names = ai.onnx.ml.CategoryMapper<
            cats_strings = ["x", "red"], cats_int64s = [7, 9]>(numbers)
    """
    model = build("string[n] a, string[n] b", nodes, ["all", "same", "numbers", "names"])
    a, b = np.array(["blue", "new", "", "\u4e2d"], object), np.array(["blue", "other", "", "red"])
    ours, _ = compare(model, {"a": a, "b": b})
    with pytest.raises(dlc.RunError, match="input 'a' needs strings"):
        ours.run(None, {"a": ints(1), "b": b[:1]})
    with pytest.raises(dlc.CompileError, match="Unique is not supported on the strings in 'a'"):
        dlc.compile(build("string[n] a", "y = Unique(a)", "y"))


@pytest.mark.parametrize("encoder", [OneHotEncoder(handle_unknown="ignore"), OrdinalEncoder()])
def test_a_pipeline_with_words(encoder):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"town": random.choice(["Ur", "Kish", "Uruk"], 60), "size": normal(60)})
    columns = make_column_transformer((encoder, ["town"]), remainder="passthrough")
    pipeline = make_pipeline(columns, LogisticRegression()).fit(
        table, random.choice(["a", "b", "c"], 60)
    )
    model = to_onnx(pipeline, table.astype({"town": object})[:1])
    compare(model, {"town": np.array([["Kish"], ["Babel"], ["Ur"]]), "size": normal(3, 1)})


def test_options_are_honoured_or_refused():
    options, gain = ort.SessionOptions(), normal(3)
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_initializer("gain", ort.OrtValue.ortvalue_from_numpy(gain))
    options.add_free_dimension_override_by_name("n", 2)
    options.add_free_dimension_override_by_name("absent", 2)
    session = ort.InferenceSession(SCALED, options)
    assert session.get_inputs()[0].shape == [2, None]
    assert_same(session.run([], {"x": normal(2, 3)}), [normal(2, 3) * gain])

    with pytest.raises(dlc.Error, match="set_denormal_as_zero"):
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(AttributeError):
        options.unknown = True
    options.optimized_model_filepath = "optimized.onnx"
    with pytest.raises(dlc.Error, match="optimized_model_filepath"):
        ort.InferenceSession(SCALED, options)


def test_providers_fall_back():
    with pytest.warns(UserWarning, match="no TensorrtExecutionProvider"):
        session = ort.InferenceSession(SCALED, providers=["TensorrtExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="runs on the CPU"):
        session.set_providers([("CUDAExecutionProvider", {"device_id": 99})])
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}


@pytest.mark.parametrize("module", [ort, onnxruntime])
def test_binding(module):
    model = build("float[n] a, float[n] b", "s = Add(a, b) p = Mul(a, b) d = Sub(a, b)", "spd")
    session = module.InferenceSession(model.SerializeToString())
    a, b, total = normal(4), 1 - normal(4), np.zeros(4, np.float32)
    first, product = (
        module.OrtValue.ortvalue_from_numpy(a),
        module.OrtValue.ortvalue_from_shape_and_type([4], np.float32),
    )
    binding = session.io_binding()
    binding.bind_ortvalue_input("a", first)
    binding.bind_input("b", "cpu", 0, np.float32, [4], b.ctypes.data)
    binding.bind_output("d")
    binding.bind_output("s", "cpu", 0, np.float32, [4], total.ctypes.data)
    binding.bind_ortvalue_output("p", product)
    first.update_inplace(2 * a)
    session.run_with_iobinding(binding)
    assert_same([total, product.numpy()], [a + b, a * b])
    assert_same(binding.copy_outputs_to_cpu(), [a - b, a + b, a * b])
    (value,) = session.run_with_ort_values(["s"], {"a": first, "b": first})
    assert (value.shape(), value.data_type(), value.device_name()) == ([4], "tensor(float)", "cpu")


def test_ctrl_c_stops_a_run():
    session = ort.InferenceSession(ENDLESS)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        session.run(None, {"x": np.float32(1)})
    signal.signal(signal.SIGINT, previous)
    assert np.isnan(session.run(None, {"x": np.float32("nan")})[0])


def test_terminate_stops_a_run():
    session, options = ort.InferenceSession(ENDLESS), ort.RunOptions()
    threading.Timer(0.2, setattr, (options, "terminate", True)).start()
    with pytest.raises(dlc.RunError, match="the run was stopped"):
        session.run(None, {"x": np.float32(1)}, options)


def test_a_large_output_whose_shape_depends_on_data():
    model = dlc.compile(build("int64[1] n", "y = ConstantOfShape<value = float[1] {2}>(n)", "y"))
    results = [model.run({"n": ints(n)})["y"] for n in (100_000, 3, 50_000)]
    assert_same(results, [np.full(n, 2, np.float32) for n in (100_000, 3, 50_000)])


def test_install():
    onnx.save(SCALED, "m.onnx")
    program = """if True:
        import importlib.metadata, importlib.util, dlc
        dlc.ort.install()
        import onnxruntime
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

        assert onnxruntime.InferenceSession is dlc.InferenceSession
        assert importlib.util.find_spec("onnxruntime")
        found = importlib.metadata.distribution("onnxruntime")
        assert isinstance(found, dlc.ort._install.Distribution)
        try:
            onnxruntime.InferenceSession("m.onnx").run(None, {})
        except InvalidArgument as error:
            print(error)
    """
    assert "input 'x' is missing" in run(sys.executable, "-c", program)
    with pytest.raises(dlc.Error, match="imported already"):
        ort.install()
