"""Input past each limit of docs/limits.md is refused soon, and in little memory."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_support import compile_text, ints, normal
from support import cap_memory, command, refusal

import dlc


def write_text(graph, path="model.onnxtxt"):
    Path(path).write_text(f'<ir_version: 10, opset_import: ["": 21, "own": 1]> g {graph}')
    return path


def nest_branches(depth):
    nodes = "y0 = Tanh(x)"
    for i in range(depth):
        nodes = f"""y{i + 1} = If(c) <then_branch = t () => (float[2] y{i}) {{ {nodes} }},
                                      else_branch = e () => (float[2] z) {{ z = Neg(x) }}>"""
    return f"(float[2] x, bool c) => (float[2] y{depth}) {{ {nodes} }}"


def double_calls(operator):
    header = '<domain: "own", opset_import: ["": 21, "own": 1]>'
    functions = [f"{header} f0 (x) => (y) {{ y = {operator}(x) }}"] + [
        f"{header} f{i + 1} (x) => (y) {{ t = own.f{i}(x) y = own.f{i}(t) }}" for i in range(40)
    ]
    return "\n".join(["(float[2] x) => (float[2] y) { y = own.f40(x) }", *functions])


def reshape_to(rank, last="ReduceSum<keepdims = 0>"):
    return f"""(float[1] x) => (float[] y) {{
        s = Constant<value_ints = {[1] * rank}>() r = Reshape(x, s) y = {last}(r) }}"""


GRAPHS = {
    "rank": (reshape_to(100_000), "has rank 100000, and the limit is 64"),
    "rank of an output": (reshape_to(17, "Neg"), "'y' has rank 17, and the limit is 16"),
    "nesting": (nest_branches(65), "nest more than 64 deep"),
    "nesting of text": (nest_branches(1000), "nest more than 64 deep"),
    "calls": (double_calls("Identity"), "more than 1000000 nodes"),
    "operations": (double_calls("Mish"), "more than 1000000 operations"),
    "terms": (
        f"""(float[2] x) => (float[2] y) {{
            y = Einsum<equation = "{",".join("a" * 65)}->a">({",".join("x" * 65)}) }}""",
        "more than 64 terms",
    ),
}


@pytest.mark.parametrize(("graph", "message"), GRAPHS.values(), ids=GRAPHS)
def test_onnx(graph, message):
    assert message in refusal(write_text(graph), "-o", "m.so", preexec_fn=cap_memory(4))


PROGRAMS = {
    "x = reshape(x, [1] * 65)": "has rank 65",
    "for i in list(range(1001)) { for j in list(range(1000)) { x = -x } }": "1000000 operations",
    "for i in list(range(9999)) { for j in list(range(9999)) { y = j } }": "5000000 steps",
    "s = [1]; for i in list(range(60)) { s = [s, s] }": "more than 4194304 items",
    "s = [1]; for i in list(range(99999)) { s = [s] }": "lists nest more than 64 deep",
    "s = [1] * 2000000": "1048576",
    "x = " + "(" * 9999 + "x" + ")" * 9999: "nested more than 256 deep",
    "fn g(x) = g(x); x = g(x)": "calls are nested too deeply",
    "x = x @ huge": "the limit is 4294967296 elements",
}


@pytest.mark.parametrize(("body", "message"), PROGRAMS.items(), ids=PROGRAMS.values())
def test_language(body, message):
    Path("m.dl").write_text(
        f"huge = normal([1, 10000000000])\nexport fn f(x: f32[1]) {{ {body}\nreturn x }}"
    )
    assert message in refusal("m.dl", "--seed=0", "-o", "m.so", preexec_fn=cap_memory(4))


def test_the_deepest_nesting_compiles():
    command(write_text(nest_branches(64)), "-o", "m.so")
    # Protobuf's own default would allow only 33.
    model = onnx.parser.parse_model(Path(write_text(nest_branches(1))).read_text())
    inner = model.graph.node[0].attribute[0].g
    for level in range(40):
        branch = onnx.NodeProto()
        branch.CopyFrom(onnx.parser.parse_model(Path("model.onnxtxt").read_text()).graph.node[0])
        branch.output[0] = inner.output[0].name = f"level{level}"
        inner.node[0].CopyFrom(branch)
        inner = inner.node[0].attribute[0].g
    Path("model.onnx").write_bytes(model.SerializeToString())
    command("model.onnx", "-o", "m.so")


def test_constants_that_would_grow_are_left_to_run_time():
    doubling = " ".join(f"c{i + 1} = Concat<axis = 0>(c{i}, c{i})" for i in range(40))
    graph = f"""(float[1] x) => (float[] y, float[] z) <float[2] c0 = {{1, 2}}> {{
        {doubling} y = Add(x, c40)
        s = Constant<value_ints = [100000, 100000]>() o = ConstantOfShape(s) z = Exp(o) }}"""
    command(write_text(graph), "-o", "m.so", preexec_fn=cap_memory(4))
    assert Path("m.so").stat().st_size < 2e6


def test_lack_of_memory_is_an_error():
    Path("m.dl").write_text("w = normal([2000000000])\nexport fn f(x: f32[1]) = x + w")
    assert "out of memory" in refusal("m.dl", "--seed=0", "-o", "m.so", preexec_fn=cap_memory(4))


def test_thousands_of_live_tensors():
    """More than the planner compares, in more launches than one function takes."""
    count = 2500
    nodes = [f"v{i + 1} = MatMul(v{i}, w)" for i in range(count)]
    # Each is needed again after the last.
    nodes += [f"s{i + 1} = MatMul(v{count - 1 - i}, s{i})" for i in range(count)]
    graph = f"""(float[2, 2] v0, float[2, 2] w, float[2, 2] s0) => (float[2, 2] s{count})
        {{ {" ".join(nodes)} }}"""
    turn, expected = np.float32([[0, 1], [-1, 0]]), np.float32([[1, 2], [3, 4]])
    inputs = {"v0": np.float32([[0, 1], [1, 0]]), "w": turn, "s0": expected}
    for i in reversed(range(count)):
        expected = inputs["v0"] @ np.linalg.matrix_power(turn, i) @ expected
    assert (dlc.compile(write_text(graph)).run(inputs)[f"s{count}"] == expected).all()


def test_a_long_program_runs_on_a_small_stack():
    """Its host code is many functions, also within the loop, and the last check is far down."""

    def chain(name):
        return " ".join(f"{name}{i + 1} = MatMul({name}{i}, w)" for i in range(701))

    nodes = f"""{chain("a")}
        b = Loop(times, "", a701) <body = body (int64 i, bool c, float[n, 3] b0)
            => (bool d, float[n, 3] b701) {{ d = Identity(c) {chain("b")} }}>
        y = Gather(b, rows)"""
    turn = np.roll(np.eye(3, dtype=np.float32), 1, axis=1)
    model = compile_text("float[n, 3] a0, int64 times, int64[k] rows", nodes, ["y"], w=turn)
    x = normal(5, 3)
    inputs = {"a0": x, "times": np.int64(3), "rows": ints(4, 0)}
    usual = threading.stack_size(64 << 10)
    with ThreadPoolExecutor(1) as thread:
        right = thread.submit(model.run, inputs)
        threading.stack_size(usual)
        wrong = thread.submit(model.run, inputs | {"rows": ints(5)})
    np.testing.assert_array_equal(right.result()["y"], np.roll(x, 4 * 701, axis=1)[[4, 0]])
    assert "out of range" in str(wrong.exception())
