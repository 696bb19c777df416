"""Libraries that several tests share. Each one's model lies beside it."""

import pytest
from support import PAIR, PRODUCT, command, write_model


def compile_graph(folder, name, graph):
    command(write_model(folder / f"{name}.onnx", graph), "-o", folder / f"{name}.so")
    return folder / f"{name}.so"


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    return compile_graph(tmp_path_factory.mktemp("pair"), "pair", PAIR)


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    return compile_graph(tmp_path_factory.mktemp("product"), "product", PRODUCT)


@pytest.fixture(autouse=True)
def _work_in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
