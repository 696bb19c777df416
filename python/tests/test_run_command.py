"""`dlc run` and `dlc bench`, and the tensor files that they read."""

import io
import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from support import TYPES, command, refusal, write_copier

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def to_npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def to_typed_proto(array):
    element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor("x", element, array.shape, array).SerializeToString()


@pytest.fixture(scope="module")
def copier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copier")
    tensors = [(f"x_{dtype}", str(dtype), dtype, (2, 3, 4)) for dtype in TYPES]
    command(write_copier(folder / "m.onnx", tensors), "-o", folder / "m.so")
    return folder / "m.so"


FORMATS = {
    "version1.npy": to_npy,
    "version2.npy": lambda array: to_npy(array, (2, 0)),
    "version3.npy": lambda array: to_npy(array, (3, 0)),
    "fortran.npy": lambda array: to_npy(np.asfortranarray(array)),
    "big-endian.npy": lambda array: to_npy(array.astype(array.dtype.newbyteorder(">"))),
    "raw.pb": lambda array: onnx.numpy_helper.from_array(array).SerializeToString(),
    "typed.pb": to_typed_proto,
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_type_in_every_format(copier, suffix):
    values = np.arange(-5, 19).reshape(2, 3, 4)
    for dtype in TYPES:
        Path(f"{dtype}.{suffix}").write_bytes(FORMATS[suffix](values.astype(dtype)))
    summary = command("run", copier, *(f"x_{t}={t}.{suffix}" for t in TYPES), "-o", "out")
    for dtype in TYPES:
        assert_array_equal(np.load(f"out/{dtype}.npy"), values.astype(dtype), strict=True)
    assert "float64: float64[2, 3, 4]\n  -5 -4 -3" in summary
    assert "min -5 at 0, max 18 at 23, mean 6.5" in summary
    assert "18446744073709551611" in summary


def test_files_without_names_fill_the_remaining_inputs(pair):
    np.save("x.npy", X)
    np.save("ones.npy", np.ones_like(X))
    assert "sum: float32[2, 3]\n  1 2 3 4 5 6\n" in command("run", pair, "ones.npy", "a=x.npy")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("x.npy", b"", "empty"),
        ("x.npy", b"1,2,3", "not a .npy file"),
        ("x.npy", to_npy(X)[:7], "truncated"),
        ("x.npy", to_npy(X)[:40], "truncated"),
        ("x.npy", to_npy(X)[:-1], "truncated"),
        ("x.npy", to_npy(X) + b"more", "4 bytes follow"),
        ("x.npy", to_npy(X).replace(b"NUMPY\1", b"NUMPY\4"), "version 4"),
        ("x.npy", to_npy(X).replace(b"shape", b"shope"), "damaged"),
        ("x.npy", to_npy(X).replace(b"(2, 3)", b"(-2,3)"), "negative"),
        ("x.npy", to_npy(X).replace(b"3), }" + b" " * 18, b"9" * 18 + b",9),}"), "overflows"),
        ("x.npy", to_npy(X.astype(complex)), "'<c16' is not supported"),
        ("x.npy", to_npy(X.astype(object)), "'|O' is not supported"),
        ("x.npy", to_npy(np.zeros(1, "f4,i4")), "structured"),
        ("x.npy", to_npy(np.zeros((1,) * 17)), "rank is 17"),
        ("x.pb", to_typed_proto(X)[:-5], "damaged"),
        ("x.pb", onnx.TensorProto(data_type=1, dims=[2]).SerializeToString(), "needs 8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_tensor(pair, name, contents, message):
    Path(name).write_bytes(contents)
    printed = refusal("run", pair, f"a={name}", f"b={name}")
    assert f"{name}: " in printed
    assert message in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run a=x.npy", "input 'b' is missing"),
        ("run a=x.npy c=x.npy", "no input 'c'; its inputs are: a, b"),
        ("run a=x.npy a=x.npy", "twice"),
        ("run x.npy x.npy x.npy", "already has a file"),
        ("run a=x.npy b=none.npy", "none.npy: No such file"),
        ("bench --dim m=1", "no dynamic dimension 'm'"),
        ("bench --dim n=5 x.npy", "dimension 'n' is 2"),
        ("bench --threads=-1", "threads"),
    ],
)
def test_bad_arguments(pair, arguments, message):
    np.save("x.npy", X)
    name, *rest = arguments.split()
    assert message in refusal(name, pair, *rest)


def test_bench_makes_up_the_other_inputs(pair):
    np.save("x.npy", X)
    assert "b: float32[2, 3]\nmedian" in command("bench", pair, "a=x.npy", "--seconds=0")


def test_profile_accounts_for_all_the_time(product):
    printed = command("bench", product, "--dim=m=64", "--seconds=0.02", "--profile")
    assert "a: float32[64, 256]" in printed
    kinds, launches = printed.split("\nlaunch ")
    assert re.search(r"%  matmul\n", kinds)
    for table in kinds, launches:
        shares = [float(share) for share in re.findall(r"(\d+\.\d)%", table)]
        assert sum(shares) == pytest.approx(100, abs=0.5)
        assert shares == sorted(shares, reverse=True)


def test_trace_counts_the_work(product):
    command("bench", product, "--dim=m=64", "--seconds=0.02", "--trace=trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    (event,) = (event for event in events if event["name"] == "matmul")
    flops = event["args"]["GFLOP/s"] * event["dur"] * 1e3
    assert flops == pytest.approx(2 * 64 * 256 * 256)
