"""Functions, control flow, gradients, state and imports in the language."""

import re
from pathlib import Path

import numpy as np
import pytest
from language_support import assert_close, build, call, floats, write
from support import EXAMPLES, command, refusal

import dlc


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_distances(target):
    model = dlc.compile(EXAMPLES / "distances/distances.dl", target=target)
    assert [each.name for each in model.inputs + model.outputs] == ["a", "b", "out"]
    for n, m, d in [(3, 5, 7), (37, 70, 33), (0, 2, 3), (2, 3, 0)]:
        a, b = floats(n, d), floats(m, d, seed=1)
        assert_close(call(model, a, b), ((a[:, None] - b) ** 2).sum(-1))


def test_near_points_keep_their_digits():
    a = floats(40, 16) + 1000
    distances = call(dlc.compile(EXAMPLES / "distances/distances.dl"), a, a)
    assert (np.diag(distances) == 0).all()


def test_generic_functions():
    model = build("""
        fn rows(x: T[*batch, d]) -> T[prod(batch), d] = reshape(x, [-1, d])
        fn twice(f, x, *more, scale=1) = f(f(x)) * scale + len(more)
        fn power(x, n) = x if n == 1 else x * power(x, n - 1)
        export fn f(x: f32[a, b, 3], k: i64[2 * a]) -> (y: f32[a * b, 3], z: i64[2 * a]) {
          fn shift(v) = v + a
          y = twice(shift, rows(x), 0, 0, scale=2)
          z = power(k, 3)
        }""")
    x, k = floats(2, 5, 3), np.arange(4)
    y, z = call(model, x, k)
    assert_close(y, (x.reshape(10, 3) + 4) * 2 + 2)
    assert_close(z, k**3)
    with pytest.raises(dlc.RunError, match=r"'k' must be i64\[2 \* a\]"):
        call(model, x, np.arange(5))


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_loops(target):
    model = build(
        """
        export fn smooth(x: f32[n, d]) {
          level = 0
          for t in range(n) {
            level = level / 2 + x[t]
            levels[t] = level
          }
          return levels, level
        }
        export fn backwards(x: f32[n, d]) {
          total = 0
          for t in range(n - 1, -1, -1) {
            for row in x { total += row[0] * t }
            totals[t] = total
          }
          return totals
        }
        export fn collatz(start: i64) {
          steps = 0
          while start != 1 {
            if start % 2 == 0 { start = start // 2 } else { start = 3 * start + 1 }
            steps += 1
          }
          return steps
        }
        export fn until(x: f32[n], limit: f32) {
          total = 0.0
          for t in range(n) {
            total += x[t]
            sums[t] = total
            break if total > limit
          }
          return sums
        }
        export fn grow(x: f32[n]) {
          for i in range(3) { x = concat([x, x[:1] + i]) }
          return x
        }
        export fn unrolled(x: f32[n]) {
          scales = [2, 3, 5]
          for i in list(range(3)) { rows[i] = x * scales[i] }
          return rows
        }""",
        target=target,
    )
    x = floats(4, 3)
    levels = [sum(x[s] / 2 ** (t - s) for s in range(t + 1)) for t in range(4)]
    assert_close(call(model, x)[0], levels)
    assert_close(call(model, x)[1], levels[-1])
    assert_close(call(model, x[:0])[1], np.zeros(3))
    assert_close(call(model.function("backwards"), x), x[:, 0].sum() * np.array([6.0, 6, 5, 3]))
    assert [call(model.function("collatz"), np.array(n)) for n in (1, 6, 7)] == [0, 8, 16]
    ones = np.ones(9, np.float32)
    assert_close(call(model.function("until"), ones, np.array(2.5, np.float32)), [1.0, 2, 3])
    assert_close(call(model.function("grow"), ones[:2]), [1.0, 1, 1, 2, 3])
    assert_close(call(model.function("unrolled"), x[0]), x[0] * np.array([[2], [3], [5]]))


def test_branches():
    model = build("""
        fn classify(x) {
          total = sum(x)
          if total > 10 { return x * 0 }
          if total > 0 {
            y = x + 1
            if len(x) > 2 { return y[:2] }
          } else if total < -10 {
            y = 7
          } else {
            y = -x
          }
          return y * 2
        }
        export fn f(x: f32[n]) = classify(x)""")
    for x, expected in [
        ([20], [0]),
        ([1, 2], [4, 6]),
        ([1, 2, 3], [2, 3]),
        ([-9, -9], [14, 14]),
        ([-1], [2]),
    ]:
        assert_close(call(model, np.float32(x)), np.float32(expected))


def test_what_cannot_be_proved_is_checked():
    model = build("""
        export fn window(x: f32[n]) -> (out: f32[n - 2]) { out[i] = sum[k < 3](x[i + k]) }
        export fn first(x: f32[n]) { out[i < 4] = x[i]; return out }
        export fn pick(x: f32[n], at: i64) = x[at]
        export fn even(x: f32[n]) { assert n % 2 == 0, "an odd length"; return x }""")
    assert_close(call(model, np.float32([1, 2, 3, 4])), [6.0, 9])
    assert call(model, floats(2)).shape == (0,)
    for name, arrays, message in [
        ("window", [floats(1)], "net.dl:2: 'i' would run over n - 2 values"),
        ("first", [floats(3)], "net.dl:3: a subscript reaches 3"),
        ("pick", [floats(3), np.array(3)], "net.dl:4: an index is out of range"),
        ("even", [floats(3)], "net.dl:5: an odd length"),
    ]:
        with pytest.raises(dlc.RunError, match=message):
            call(model.function(name), *arrays)


def differences(function, x):
    steps = np.eye(x.size).reshape(-1, *x.shape) * 1e-6
    return np.reshape([(function(x + h) - function(x - h)) / 2e-6 for h in steps], x.shape)


@pytest.mark.parametrize(
    "body",
    [
        "out[i, j] = sum[k]((x[i, k] - x[j, k] * 2) ** 2); y = sum(sqrt(out))",
        "out[i, j] = sum[k](x[i, j + k] * x[0, 2 * k]); y = sum(tanh(out))",
        "out[i, j] = max[k](x[i, k] * x[j, 3 - k]); y = sum(out) + sum[i < n](x[i, i % 4])",
        "h = x[0]; for row in x { h = tanh(h * row + h[::-1]) }; y = sum(h)",
        "if sum(x) > 0 { z = exp(x) } else { z = x * x }; y = sum(z * sum(detach(x) * 0 + 1))",
        "g = grad(sum(sin(x) * x[0]), x); y = sum(g * g)",
    ],
)
def test_gradients_agree_with_differences(body):
    model = build(f"export fn f(x: f64[n, 4]) {{ {body}; return y, grad(y, x) }}")
    x = floats(3, 4).astype(np.float64)
    assert_close(call(model, x)[1], differences(lambda x: call(model, x)[0], x))


def test_gradient_by_what_a_loop_gives():
    model = build("""
        export fn f(x: f32[n]) {
          y = x
          for t in range(2) { y = y * x }
          return grad(sum(y * y), [y, x])
        }""")
    x = floats(3)
    assert_close(np.stack(call(model, x)), [2 * x**3, 6 * x**5])


def test_gradient_by_a_view():
    model = build("""
        export fn f(x: f32[6]) {
          v = reshape(x, [2, 3])
          return grad(sum(reshape(v, [3, 2]) ** 2) + sum(x), v)
        }""")
    assert_close(call(model, floats(6)), 2 * floats(6).reshape(2, 3))


def test_functions_share_what_they_learn():
    model = build("""
        import nn
        line = nn.Linear(2, 1)
        calls = state(i64(0))
        export fn predict(x: f32[n, 2]) = line(x)
        export fn count() = calls
        export fn learn(x: f32[n, 2], y: f32[n, 1], steps: i64) {
          for step in range(steps) {
            all = parameters(line)
            for p, g in zip(all, grad(mse(line(x), y), all)) { p := p - 0.2 * g }
          }
          calls := calls + 1
        }""")
    x = floats(30, 2)
    y = x @ np.float32([[2], [-3]]) + 1
    for _ in range(2):
        call(model.function("learn"), x, y, np.array(100))
    assert_close(call(model, x), y)
    assert call(model.function("count")) == 2


def test_state_is_read_when_it_is_named():
    model = build("""
        cache = state(zeros([4, 2]))
        export fn put(row: f32[2], at: i64) {
          old = cache
          if at >= 0 { cache[at] := row }
          return cache - old
        }""")
    row = np.float32([1, 2])
    assert call(model, row, np.array(2)).tolist() == [[0, 0], [0, 0], [1, 2], [0, 0]]
    assert not call(model, row, np.array(2)).any()
    assert not call(model, row, np.array(-1)).any()


def test_imports():
    Path("parts").mkdir()
    write("import scales\nfn scale(x) = x * scales.factor", "parts/tools.dl")
    write("factor = [1, 2] + [3]", "parts/scales.dl")
    model = build("""
        import "parts/tools.dl" as tools
        export fn f(x: f32[3]) = tools.scale(x)""")
    assert_close(call(model, floats(3)), floats(3) * [1, 2, 3])


def test_any_name_can_be_exported():
    names = ["main", "exp", "memcpy", "dlc_program", "elementwise", "map", "step"]
    write("".join(f"export fn {name}(x: f32[n]) = x + {i}\n" for i, name in enumerate(names)))
    command("net.dl", "-o", "net.so")
    assert dlc.load("net.so").functions == tuple(names)
    np.save("x.npy", floats(2))
    command("run", "net.so", "x.npy", "--function", "memcpy", "-o", ".")
    assert_close(np.load("output0.npy"), floats(2) + 2)
    assert "no function 'tan'" in refusal("run", "net.so", "x.npy", "--function", "tan")


def test_options_fix_sizes():
    write("export fn f(a: f32[n, d], b: f32[d]) = a * b")
    assert "a: float32[n, 3]" in command("info", "net.dl", "--dim", "d=3")
    assert "b: float32[5]" in command("info", "net.dl", "--shape", "a=?x5")
    assert "no dynamic dimension 'q'; it has 'n', 'd'" in refusal("info", "net.dl", "--dim", "q=3")
    assert "--shape contradicts" in refusal("info", "net.dl", "--shape", "a=2")


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").replace("  ", "\t").encode(),
        lambda text: ("\n\n" + text.replace("\n", " \n\n").rstrip()).encode(),
    ],
)
def test_files_as_editors_save_them(encode):
    source = "# Größe\nexport fn f(x: f32[n]) {\n  y = x +\n    1\n  return y\n}\n"
    expected = command(write(source), "--emit", "graph")
    Path("NET.DL").write_bytes(encode(source))
    assert command("NET.DL", "--emit", "graph") == expected
    Path("NET.DL").write_bytes(encode(source.replace("return y", "return z")))
    assert "error: 'z' is not defined" in refusal("NET.DL", "--emit", "graph")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "there is nothing to compile"),
        ("export fn f() = 1".encode("utf-16"), "save it as UTF-8"),
        (b"x = " + b"(" * 10**5, "nested more than"),
        (b"x = 1" + b" + 1" * 10**5, "nested more than"),
        (b"fn f(x) = f(x) + f(x)\ny = f(1)", "calls are nested too deeply"),
        (b"n = 0\nwhile true { n += 1 }", "unrolls to more than"),
        (b"x = [0] * 10 ** 12", "at most 1048576 items"),
        (b"x = zeros([10 ** 9, 10 ** 9])", "too large"),
        (b"x = 10 ** 40", "too large"),
    ],
    ids=range(9),
)
def test_limits(source, message):
    Path("net.dl").write_bytes(source)
    assert message in refusal("net.dl", "-o", "net.so")


MANUAL = (EXAMPLES.parent / "docs/language.md").read_text()


@pytest.mark.parametrize(
    "source", re.findall(r"```dl\n(.*?)```", MANUAL, re.DOTALL), ids=lambda _: ""
)
def test_the_manual_compiles(source):
    command(write(source), "-o", "net.so", "--train" if "\ntrain " in source else "--seed=0")
    assert "input " in command("info", "net.so")


def test_the_manual_shows_a_true_error():
    source = re.search(r"```dl\n(import nn.*?)```", MANUAL, re.DOTALL)[1]
    message = refusal("info", write(source.replace("max_pool(relu(conv(x)), 2)", "relu(conv(x))")))
    assert "".join(message.splitlines(keepends=True)[:3]) in MANUAL


def test_the_manual_names_the_whole_library():
    for path in (EXAMPLES.parent / "lib/Frontend/Lang/library").glob("*.dl"):
        for name in re.findall(r"^(?:fn|model) ([a-zA-Z]\w*)", path.read_text(), re.MULTILINE):
            assert re.search(rf"`{name}\b", MANUAL), name


def test_external_weights_beside_a_state():
    source = "w = param([2.0])\ns = state([1.0])\nexport fn f() { s := s * w; return s }"
    model = build(source, output="net.so", external_weights=True)
    assert [call(model).item() for _ in range(3)] == [2, 4, 8]


def test_ranges_of_large_values():
    model = build("""
        export fn f(start: i64) {
          total = start * 0
          for i in range(start, start + 3) { total += i - start + 1 }
          return total, arange(start, start + 5, 2), start * 0 + int(start)
        }""")
    start = 1_700_000_000_000
    results = call(model, np.int64(start))
    assert [each.tolist() for each in results] == [6, [start, start + 2, start + 4], start]


def test_a_query_that_sees_no_key_gives_zeros_and_finite_gradients():
    model = build("""
        export fn f(x: f32[2, 4], mask: bool[2, 2]) {
          y = attention(x, x, x, mask)
          return y, grad(y, x)
        }""")
    x = floats(2, 4)
    y, gradient = call(model, x, np.array([[False, False], [True, False]]))
    assert_close(y, np.stack([0 * x[0], x[0]]))
    assert_close(gradient, np.float32([[1] * 4, [0] * 4]))
