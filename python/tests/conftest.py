"""Libraries that several tests share. Each one's model lies beside it."""

import os
import subprocess
import zlib

import pytest
from huggingface_hub import hf_hub_download
from support import (
    CMAKE,
    EXECUTABLE,
    PAIR,
    PRODUCT,
    STANDIN,
    command,
    load_standin,
    run,
    write_model,
)


def pytest_addoption(parser):
    parser.addoption(
        "--cuda",
        choices=["share", "all", "hardware"],
        default="share",
        help="which tests of operators also run on CUDA: a share of them or all on the "
        "interpreter, or all on a real GPU",
    )
    parser.addoption(
        "--stride", type=int, default=450, help="other platforms run each nth node test"
    )
    parser.addoption("--graphs", type=int, default=40, help="how many random models of each kind")


def pytest_configure(config):
    os.environ["PYTHONPATH"] = str(EXECUTABLE.parent.parent.parent)
    os.environ["DLC_VERIFY_IR"] = "1"
    if config.getoption("--cuda") != "hardware":
        load_standin()
        os.environ["LD_LIBRARY_PATH"] = str(STANDIN.parent)


def pytest_generate_tests(metafunc):
    if "graph_seed" in metafunc.fixturenames:
        metafunc.parametrize("graph_seed", range(metafunc.config.getoption("--graphs")))
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", ["CPU", "CUDA"], indirect=True)


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        on_cuda = hasattr(item, "callspec") and item.callspec.params.get("device") == "CUDA"
        return on_cuda and zlib.crc32(item.name.encode()) % 8 != 0

    if config.getoption("--cuda") == "share":
        items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture
def device(request, monkeypatch):
    """Runs a test on each target. `onnx_support` compiles for the current one."""
    monkeypatch.setattr("onnx_support.TARGET", request.param.lower())
    return request.param


def compile_graph(folder, name, graph):
    command(write_model(folder / f"{name}.onnx", graph), "-o", folder / f"{name}.so")
    return folder / f"{name}.so"


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    return compile_graph(tmp_path_factory.mktemp("pair"), "pair", PAIR)


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    return compile_graph(tmp_path_factory.mktemp("product"), "product", PRODUCT)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the build has been installed."""
    folder = tmp_path_factory.mktemp("prefix")
    run(CMAKE, "--install", EXECUTABLE.resolve().parent.parent, "--prefix", folder)
    return folder


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    """A Windows of this process's own, whose server stays up between programs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(tmp_path_factory.mktemp("wine")))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("LC_ALL", "C.UTF-8")
        for program in ["wineserver", "--persistent"], ["wine", "wineboot", "--init"]:
            subprocess.check_call(program, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        yield
        subprocess.check_call(["wineserver", "--kill"])


@pytest.fixture(scope="session")
def resnet_weights():
    return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")


@pytest.fixture(autouse=True)
def _work_in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DLC_CACHE", f"{tmp_path}.cache")
