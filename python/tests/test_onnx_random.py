"""Random graphs through the importer, against ONNX Runtime. `--graphs` says how many."""

from onnx_support import assert_agrees
from random_onnx import Graph


def test_random_graph(graph_seed):
    graph = Graph(graph_seed)
    assert_agrees(graph.get_model(), *graph.get_samples())
