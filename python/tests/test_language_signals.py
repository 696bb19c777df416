"""The language's means for signals, images and bits, and its `print`."""

import subprocess

import numpy as np
import onnx_support
import pytest
from language_support import assert_close, build, call, floats, write
from support import EXECUTABLE, command

import dlc


@pytest.mark.parametrize("size", [12, 400, "n"])
def test_fourier_transforms(size):
    model = build(f"""
        export fn f(x: f32[b, {size}]) {{
          spectrum = fft(stack([x, x[:, ::-1]], -1))
          return spectrum, ifft(spectrum)[..., 0], rfft(x), irfft(rfft(x), x.shape[1])
        }}""")
    x = floats(3, 74 if size == "n" else size)
    spectrum, back, half, real = call(model, x)
    np.testing.assert_allclose(spectrum @ [1, 1j], np.fft.fft(x + 1j * x[:, ::-1]), atol=1e-4)
    np.testing.assert_allclose(half @ [1, 1j], np.fft.rfft(x), atol=1e-4)
    assert_close(back, x)
    assert_close(real, x)


@pytest.mark.parametrize("size", [600, "n"])
@pytest.mark.parametrize("given", [600, 2 * 37])
def test_the_gradient_of_a_transform(size, given):
    size = given if size != "n" else size
    model = build(f"export fn f(x: f32[{size}, 2]) = grad(sum(square(fft(x))), x) / (2 * len(x))")
    assert_close(call(model, floats(given, 2)), floats(given, 2))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("aligns", [False, True])
def test_resize(mode, aligns):
    model = build(
        f"export fn f(x: f32[n, 2, h, w]) = "
        f'resize(x, [5, 2 * w + 1], "{mode}", {str(aligns).lower()})'
    )
    x = floats(1, 2, 9, 6)
    origin = "asymmetric" if mode == "nearest" else "align_corners" if aligns else "half_pixel"
    node = f"""y = Resize<mode="{mode}", nearest_mode="floor",
        coordinate_transformation_mode="{origin}">(x, , , sizes)"""
    peer = onnx_support.build("float[1, 2, 9, 6] x", node, ["y"], sizes=[1, 2, 5, 13])
    assert_close(call(model, x), onnx_support.assert_agrees(peer, {"x": x}).run({"x": x})["y"])


@pytest.mark.parametrize("element", ["i8", "u8", "i32", "u64"])
def test_bitwise_operators(element):
    model = build(f"""
        export fn f(x: {element}[n], y: {element}[n]) {{
          z = x
          z ^= y >> 1
          return x & y | 1 << 2, ~x, x >> (y & 7), x << 3 & 96, z, (x > y) & ~(x > 9) ^ true
        }}""")
    dtype = model.inputs[0].dtype
    x, y = np.random.default_rng(0).integers(-128, 128, (2, 70)).astype(dtype)
    expected = [x & y | 4, ~x, x >> (y & 7), x << 3 & 96, x ^ y >> 1, (x > y) & ~(x > 9) ^ True]
    for actual, wanted in zip(call(model, x, y), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x ^ 2", "a power is written"),
        ("x > 0 && x < 1", "joined with 'and'"),
        ("x[[true, false]]", "a mask of shape"),
    ],
)
def test_mistakes_with_bits_and_masks(expression, message):
    with pytest.raises(dlc.CompileError, match=message):
        build(f"export fn f(x: f32[3]) = {expression}")


def test_masks():
    model = build("""
        export fn f(x: f32[n, 4]) {
          a = x
          a[x < 0] = 0
          b = x
          b[x[:, 0] > 0] += [1, 2, 3, 4]
          c = x
          c[x > 0] = x[x > 0][::-1]
          return x[x > 0], x[x[:, 0] > 0, 1:], x[:, x[0] > 0], a, b, c, nonzero(x > 1)[1]
        }""")
    for x in floats(7, 4), -abs(floats(1, 4)):
        b, c = x.copy(), x.copy()
        b[x[:, 0] > 0] += [1, 2, 3, 4]
        c[x > 0] = x[x > 0][::-1]
        expected = [x[x > 0], x[x[:, 0] > 0, 1:], x[:, x[0] > 0], x.clip(0), b, c]
        for actual, wanted in zip(call(model, x), [*expected, (x > 1).nonzero()[1]], strict=True):
            assert_close(actual, wanted)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_print(target, capfd):
    model = build(
        """
        export fn f(x: f32[n, 2]) {
          print("100%s of", x.shape, x, x[0] > 0, -0.5)
          for i in range(2) {
            print(i, u64(i) - 1)
          }
          print(f64(arange(200)) / -4)
          return x + 1
        }""",
        target=target,
    )
    assert_close(call(model, np.float32([[1.5, -2]])), np.float32([[2.5, -1]]))
    assert capfd.readouterr().err.splitlines() == [
        "100%s of [1, 2] [[1.5, -2]] [true, false] -0.5",
        f"0 {2**64 - 1}",
        "1 0",
        "[-0, -0.25, -0.5, ..., -49.25, -49.5, -49.75]",
    ]


def test_print_when_compiling():
    source = write('print("size", 2 + 3)\nexport fn f(x: f32) = x')
    compiler = subprocess.run([EXECUTABLE, source, "-o", "f.so"], capture_output=True, check=True)
    assert compiler.stderr == b"size 5\n"


@pytest.mark.parametrize("side", [5, 13])
def test_a_bilateral_filter_stores_no_weights(side):
    source = f"""
        export fn f(x: f32[h, w]) -> (y: f32[h, w]) {{
          p = pad(x, [{side // 2}, {side // 2}])
          weight[i < h, j < w, a < {side}, b < {side}] = exp(-square(p[i + a, j + b] - x[i, j]))
          y[i, j] = sum[a, b](weight[i, j, a, b] * p[i + a, j + b]) / sum[a, b](weight[i, j, a, b])
        }}"""
    x = floats(9, 37)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, side // 2), (side, side))
    weights = np.exp(-((windows - x[..., None, None]) ** 2))
    assert_close(call(build(source), x), (weights * windows).sum((2, 3)) / weights.sum((2, 3)))
    assert f"alloc {side**2} * h" not in command("net.dl", "--emit=program")
