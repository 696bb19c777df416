"""A library for a GPU: its errors, memory, graphs and streams, and DLPack."""

import ctypes
import gc
import os
import re
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from onnx_support import ints, normal
from support import GLIBC, PAIR, command, load_standin, needs_standin, refusal, run, write_model

import dlc
from dlc_runtime._cuda import find_architecture, get_gpu
from dlc_runtime._native import make_exporter

pytestmark = needs_standin
GATHER = "(float[n] x, int64[m] i) => (float[m] y) { y = Gather(x, i) }"
NONZERO = "(float[n] x) => (int64[1, m] y) { y = NonZero(x) }"
# Three kernels, with a buffer between them.
CHAIN = (
    "(float[n, 8] x) => (float[n, 8] y) { a = Softmax(x) b = Softmax<axis=0>(a) y = Softmax(b) }"
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    for name, graph in {"pair": PAIR, "gather": GATHER, "nonzero": NONZERO, "chain": CHAIN}.items():
        command(write_model(folder / "m.onnx", graph), "--target=cuda", "-o", folder / f"{name}.so")
    return lambda name: folder / f"{name}.so"


def count_calls(name):
    return load_standin().dlc_standin_count_calls(name.encode())


def create_stream():
    stream = ctypes.c_void_p()
    get_gpu(0).call("cuStreamCreate", ctypes.byref(stream), 1)
    return stream.value


def test_it_needs_nothing_but_the_c_library(built):
    needed = run("readelf", "--dynamic", built("pair"))
    assert sorted(re.findall(r"NEEDED.*\[(.*)\]", needed)) == GLIBC
    assert "gpu       sm_80 or later" in command("info", built("pair"))


def test_no_driver(built, tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    message = refusal("bench", built("pair"), env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert "needs NVIDIA's driver" in message


@pytest.mark.parametrize(
    ("gpus", "number", "message"),
    [
        ("", 0, "there is no GPU 0: NVIDIA's driver has found 0"),
        ("90 75", 1, r"compiled for sm_80 or later, and GPU 1 \(.*\) is sm_75"),
        ("90 90", 2, "there is no GPU 2: NVIDIA's driver has found 2"),
        ("90", -1, "there is no GPU -1"),
    ],
)
def test_no_fitting_gpu(built, monkeypatch, gpus, number, message):
    monkeypatch.setenv("DLC_STANDIN_GPUS", gpus)
    with pytest.raises(dlc.LoadError, match=message):
        dlc.load(built("pair"), device=number)


def test_choice_of_gpu(built, monkeypatch):
    monkeypatch.setenv("DLC_STANDIN_GPUS", "75 80")
    model, a = dlc.load(built("pair"), device=1), normal(2, 3)
    result = model.run({"a": dlc.to_device(a, 1), "b": a})["sum"]
    assert model.device == result.device == 1
    np.testing.assert_array_equal(result.numpy(), 2 * a)
    with pytest.raises(dlc.RunError, match="input 'a' is on GPU 0, but the model on GPU 1"):
        model.run({"a": dlc.to_device(a), "b": a})


def test_exhausted_memory_leaves_the_model_usable_and_leaks_nothing(built, monkeypatch):
    gc.collect()
    get_gpu(0).free_spare()
    before = load_standin().dlc_standin_count_bytes()
    x, causes = normal(100, 8), set()
    expected = dlc.load(built("chain")).run({"x": x})["y"]
    for room in (0, 70, 200, 4000, 7000):
        monkeypatch.setenv("DLC_STANDIN_MEMORY", str(before + room))
        model = None
        with pytest.raises(dlc.Error, match=r"out of memory on GPU 0 for \d+ bytes") as error:
            (model := dlc.load(built("chain"))).run({"x": x})
        causes.add(str(error.value).partition("bytes of ")[2])
        monkeypatch.delenv("DLC_STANDIN_MEMORY")
        if model:
            np.testing.assert_array_equal(model.run({"x": x})["y"], expected)
        del model, error
        gc.collect()
        assert load_standin().dlc_standin_count_bytes() == before
    assert causes == {"weights", "a context", "an input", "an output", "intermediate results"}


def test_repeated_shapes_become_one_graph_and_allocate_nothing(built):
    model, peer = dlc.load(built("chain")), dlc.compile(write_model("m.onnx", CHAIN))
    for rows in (9, 4, 9, 4):
        model.run({"x": normal(rows, 8)})
    names = "cuGraphLaunch", "cuLaunchKernel", "cuMemAlloc_v2", "cuGraphInstantiateWithFlags"
    before = np.array([count_calls(name) for name in names])
    for scale, rows in enumerate((9, 4, 9)):
        inputs = {"x": scale * normal(rows, 8)}
        np.testing.assert_allclose(model.run(inputs)["y"], peer.run(inputs)["y"], 1e-5)
    assert ([count_calls(name) for name in names] - before).tolist() == [3, 0, 0, 0]


def test_threads_share_one_upload(built):
    uploads = count_calls("cuModuleLoadDataEx")
    model, a = dlc.load(built("pair")), normal(500, 3)
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda k: model.run({"a": a, "b": k * a})["sum"], range(16)))
    np.testing.assert_array_equal(sums, [a + k * a for k in range(16)])
    assert count_calls("cuModuleLoadDataEx") == uploads + 1


@pytest.mark.parametrize("place", [np.asarray, dlc.to_device])
def test_a_bad_index_fails_its_own_call_only(built, place):
    model, x = dlc.load(built("gather")), normal(5)
    with pytest.raises(dlc.RunError, match=r"index is out of range .*\(7 vs 5\)"):
        model.run({"x": x, "i": place(ints(1, 7))})
    np.testing.assert_array_equal(model.run({"x": x, "i": ints(1, -1)})["y"], x[[1, -1]])


def test_a_call_waits_for_its_checks_and_no_longer():
    graph = "(float[n] x, int64[m] i) => (y) { a = Gather(x, i) b = Softmax(a) y = CumSum(b, z) }"
    graph = graph.replace("{", "{ z = Constant<value_int=0>()")
    model, x = dlc.compile(write_model("m.onnx", graph), target="cuda"), normal(5)
    y = model.run({"x": dlc.to_device(x), "i": ints(1, 1)})["y"]
    assert get_gpu(0).attempt("cuStreamQuery", ctypes.c_void_p(1)) == 600
    np.testing.assert_allclose(y.numpy(), [0.5, 1])


def test_spare_arrays_make_room_for_the_model(built, monkeypatch):
    model, x = dlc.load(built("chain")), normal(100, 8)
    for use in (lambda: model.run({"x": x}), lambda: dlc.load(built("chain")).run({"x": x})):
        dlc.to_device(np.zeros(100_000))
        monkeypatch.setenv("DLC_STANDIN_MEMORY", str(load_standin().dlc_standin_count_bytes()))
        np.testing.assert_allclose(use()["y"].sum(), 100, 1e-5)
        monkeypatch.delenv("DLC_STANDIN_MEMORY")


def test_the_card_at_hand_decides_unless_the_library_is_kept(monkeypatch):
    path = write_model("m.onnx", CHAIN)
    dlc.compile(path, "kept.so", target="cuda")
    assert "sm_80 or later" in command("info", "kept.so")
    for gpus, architecture in {"90": "sm_90a", "103": "sm_103", "75": None, "": None}.items():
        monkeypatch.setenv("DLC_STANDIN_GPUS", gpus)
        assert find_architecture(0) == architecture


def test_hopper_code_runs_on_no_later_card(monkeypatch):
    monkeypatch.setenv("DLC_STANDIN_GPUS", "100")
    with pytest.raises(dlc.LoadError, match=r"for sm_90 only, and GPU 0 \(.*\) is sm_100"):
        dlc.compile(write_model("m.onnx", CHAIN), target="cuda", gpu="sm_90a")


def test_work_is_only_queued_and_follows_changes_of_stream(built):
    model, x = dlc.load(built("chain")), normal(6, 8)
    first, second = create_stream(), create_stream()
    once = model.run({"x": x})["y"]
    twice, given = model.run({"x": once})["y"], dlc.to_device(x)
    waits = count_calls("cuStreamSynchronize")
    between = model.run({"x": given}, stream=first)["y"]
    result = model.run({"x": between}, stream=second)["y"]
    assert count_calls("cuStreamSynchronize") == waits
    np.testing.assert_array_equal(result.numpy(), twice)
    np.testing.assert_array_equal(between.numpy(), once)


def test_a_shape_that_depends_on_data(built):
    model = dlc.load(built("nonzero"))
    results = [model.run({"x": dlc.to_device(np.float32(x))})["y"] for x in ([0, 2, 3], [4], [0])]
    assert [result.numpy().tolist() for result in results] == [[[1, 2]], [[0]], [[]]]


class Foreign:
    """Another library's view into an array."""

    def __init__(self, array, offset, shape, code=2):
        self.exporter = make_exporter(array, array.address + offset, shape, code, 32, 0)

    def __dlpack_device__(self):
        return self.exporter.__dlpack_device__()

    def __dlpack__(self, stream):
        return self.exporter.__dlpack__()


def test_inputs_need_no_alignment_but_the_right_type(built):
    model, a = dlc.load(built("pair")), normal(9, 3)
    array = dlc.to_device(a)
    inputs = {"a": Foreign(array, 12, (8, 3)), "b": Foreign(array, 0, (8, 3))}
    np.testing.assert_array_equal(model.run(inputs)["sum"].numpy(), a[1:] + a[:-1])
    with pytest.raises(dlc.RunError, match="'a' has type int32, but the model needs float32"):
        model.run(inputs | {"a": Foreign(array, 0, (8, 3), code=0)})
    pinned = np.ones((8, 3), np.float32)
    get_gpu(0).call("cuMemHostRegister_v2", ctypes.c_void_p(pinned.ctypes.data), pinned.nbytes, 0)
    for host in a, pinned:
        with pytest.raises(dlc.RunError, match="input 'a' is not in the memory of GPU 0"):
            model.run(inputs | {"a": Foreign(array, host.ctypes.data - array.address, (8, 3))})


def test_a_tensor_that_needs_a_gradient_or_a_current_gpu(built):
    class Tensor(Foreign):
        requires_grad = True

        def detach(self):
            self.requires_grad = False
            return self

        def __dlpack__(self, stream):
            # As in PyTorch. The stand-in refuses this call unless a GPU is current.
            assert not self.requires_grad
            assert load_standin().cuCtxSynchronize() == 0
            return super().__dlpack__(stream)

    a = normal(8, 3)
    inputs = {"a": Tensor(dlc.to_device(a), 0, a.shape), "b": a}
    np.testing.assert_array_equal(dlc.load(built("pair")).run(inputs)["sum"].numpy(), 2 * a)


def test_a_foreign_input_lives_until_it_has_been_read(built):
    class Tensor:
        """Of another library, which would reuse the memory at once."""

        def __dlpack_device__(self):
            return memory.__dlpack_device__()

        def __dlpack__(self, stream):
            return make_exporter(self, memory.address, memory.shape, 2, 32, 0).__dlpack__()

    memory, model, tensor = dlc.to_device(normal(5, 8)), dlc.load(built("chain")), Tensor()
    y, reference = model.run({"x": tensor})["y"], weakref.ref(tensor)
    del tensor
    assert reference()
    y.numpy()
    assert not reference()


def test_a_capsule_keeps_its_memory_from_reuse():
    array = dlc.to_device(np.ones(100, ml_dtypes.bfloat16))
    address, capsule = array.address, array.__dlpack__(max_version=(1, 0))
    del array
    assert (other := dlc.to_device(np.zeros(100, np.float16))).address != address
    del capsule
    assert dlc.to_device(other.numpy()).address == address


def test_memory_that_other_streams_saw_is_reused_only_after_a_wait():
    def lend():
        array = dlc.to_device(np.ones(100))
        array.__dlpack__(stream=-1)
        return array.address

    get_gpu(0).free_spare()
    addresses = [lend() for _ in range(200)]
    assert len(set(addresses[:64])) == len(set(addresses)) == 64


def test_a_model_for_the_processor_refuses_what_is_on_a_gpu(pair):
    model, a = dlc.load(pair), normal(1, 3)
    assert model.device is None
    with pytest.raises(dlc.RunError, match="input 'a' is on a GPU"):
        model.run({"a": dlc.to_device(a), "b": a})
    with pytest.raises(dlc.RunError, match="no use for a stream"):
        model.run({"a": a, "b": a}, stream=1)
    with pytest.raises(dlc.LoadError, match="no use for device 1"):
        dlc.load(pair, device=1)


def test_profile_lists_only_the_kernels_that_ran(built):
    rows = command("bench", built("chain"), "--profile", "--seconds=0").split("nodes\n")[1]
    assert len(rows.splitlines()) == 3


def test_arrays_that_are_left_at_exit_are_harmless():
    assert run(sys.executable, "-c", "import dlc; kept = dlc.to_device([1.0])") == ""
