"""Whole models on other platforms, and the page in a browser. `make test-platforms` runs this."""

import functools
import http.server
import shutil
import threading

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from language_support import floats
from platform_support import ARM, RUNNERS, emulate, link_for_arm
from playwright.sync_api import expect, sync_playwright
from support import DIGITS, EXAMPLES, EXECUTABLE, TESTS, command, run

import dlc

PLACES = [("windows", "native"), ("wasm", "simd128"), ("wasm", "relaxed-simd")]
STROKES = {
    0: [(128, 30), (80, 70), (70, 150), (100, 220), (150, 220), (185, 150), (175, 70), (128, 30)],
    1: [(128, 30), (128, 220), (140, 220), (140, 30)],
    7: [(70, 40), (190, 40), (140, 130), (90, 130), (190, 130), (140, 130), (105, 225)],
}


@pytest.mark.usefixtures("wine")
@pytest.mark.parametrize(("platform", "cpu"), PLACES)
def test_resnet(platform, cpu, resnet_weights):
    source, image = EXAMPLES / "resnet/resnet18.dl", floats(2, 3, 224, 224)
    expected = dlc.compile(source, weights=resnet_weights).run({"image": image})["logits"]
    (actual,) = RUNNERS[platform](source, [image], f"--cpu={cpu}", "--weights", resnet_weights)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_a_gpu_with_an_arm_host():
    """Under QEMU, with the PTX interpreter compiled for Arm."""
    root = TESTS.parents[1]
    sources = (root / "test/libcuda").glob("*.cpp")
    flags = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-std=c++20", "-ffp-contract=off"]
    flags.append(f"-I{root}/runtime/include")
    run("clang++-22", *flags, "-shared", "-fPIC", *sources, "-o", "libcuda.so.1")
    source = DIGITS / "digits.onnx"
    command(source, "--target=cuda", "--gpu=sm_87", "--cpu=aarch64", "-o", "model.so")
    link_for_arm("./model.so")
    model = dlc.compile(source)
    (image,) = model.inputs
    x = floats(3, *image.shape[1:])
    (expected,) = model.run({image.name: x}).values()
    (actual,) = emulate([*ARM, "-E", "LD_LIBRARY_PATH=."], [x])
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.usefixtures("wine")
@pytest.mark.parametrize(("platform", "cpu"), PLACES)
def test_quantized_minilm(platform, cpu):
    """A code near a tie may round either way, so each library is held against the float model."""
    fetch = functools.partial(hf_hub_download, "Xenova/all-MiniLM-L6-v2")
    tokens = np.random.default_rng(0).integers(1000, 30000, (2, 40))
    inputs = {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": tokens * 0,
    }
    source = fetch("onnx/model_quantized.onnx")
    (exact,) = dlc.compile(fetch("onnx/model.onnx")).run(inputs).values()
    (native,) = dlc.compile(source).run(inputs).values()
    (actual,) = RUNNERS[platform](source, list(inputs.values()), f"--cpu={cpu}")
    assert np.linalg.norm(actual - exact) < 1.1 * np.linalg.norm(native - exact)
    assert np.linalg.norm(actual - native) < np.linalg.norm(native - exact)


@pytest.fixture
def page():
    """The example, served from the current folder."""
    shutil.copy(EXAMPLES / "browser/index.html", ".")
    command(DIGITS / "digits.onnx", "--platform=wasm", "-o", "digits.wasm")
    handler = http.server.SimpleHTTPRequestHandler
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        sync_playwright() as driver,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 720, "height": 460})
        page.goto(f"http://127.0.0.1:{server.server_port}")
        yield page
        server.shutdown()


def test_drawing_digits(page):
    for digit, points in STROKES.items():
        page.get_by_text("Clear").click()
        expect(page.locator("output")).to_have_text("Ready")
        box = page.locator("canvas").bounding_box()
        for i, (x, y) in enumerate(points):
            page.mouse.move(box["x"] + x, box["y"] + y, steps=5)
            if i == 0:
                page.mouse.down()
        page.mouse.up()
        expect(page.locator("output")).to_have_text(f"It is a {digit}")
    page.screenshot(path=EXECUTABLE.resolve().parent.parent / "browser.png")
