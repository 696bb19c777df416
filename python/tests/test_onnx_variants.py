"""Where ONNX Runtime and ONNX's own evaluator agree on a variant of a node test, so does dlc."""

import faulthandler
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import onnxruntime
from node_variants import Variant
from onnx.reference import ReferenceEvaluator
from onnx_support import compile_model

import dlc

VARIANTS_PER_SEED = 4


def are_close(results, expected):
    def is_close(x, y):
        if (x.shape, x.dtype) != (y.shape, y.dtype) or y.dtype.kind != "f":
            return x.dtype == y.dtype and np.array_equal(x, y)
        share = 1e-2 if y.dtype == np.float16 else 1e-3
        largest = float(np.abs(y[np.isfinite(y)]).max(initial=1e-3))
        return np.allclose(x, y, share, share * largest / 10, equal_nan=True)

    pairs = zip(map(np.asarray, results), map(np.asarray, expected), strict=False)
    return len(results) == len(expected) and all(is_close(*pair) for pair in pairs)


def ask_peers(model, inputs):
    faulthandler.disable()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
        agree = are_close(ReferenceEvaluator(model).run(None, inputs), results)
    except Exception:  # Neither has one class for an invalid model.
        return None
    return results if agree else None


def find_consensus(variant):
    """In a process of its own, since ONNX Runtime aborts on some invalid models."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as peers:
        try:
            return peers.submit(ask_peers, variant.model, variant.inputs).result()
        except BrokenProcessPool:
            return None


def test_variants(graph_seed):
    """Some are refused, such as those with a dynamic size that has to be static."""
    compared, seed = 0, 1000 * graph_seed
    while compared < VARIANTS_PER_SEED:
        assert seed < 1000 * graph_seed + 100, "too few could be compared"
        variant = Variant(seed := seed + 1)
        if (expected := find_consensus(variant)) is None:
            continue
        try:
            results = compile_model(variant.model).run(variant.inputs)
        except dlc.Error:
            continue
        assert are_close(list(results.values()), expected), f"variant {seed} of {variant.name}"
        compared += 1
