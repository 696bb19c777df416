"""Cases for the operators of `ai.onnx.ml` and of ONNX Runtime's own domain."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import numpy_helper

from recipe import Case, codes, fixed, flags, floats, given, integers, weight, weights
from standard import SCALE, ZERO, Cases, Sizes


def draw(*shape: int) -> Any:
    return np.random.default_rng(shape).uniform(-1, 1, shape).ravel().tolist()


def list_trees(s: Sizes) -> Cases:
    """Fifty full trees of six levels. trees.py has trained ones."""
    x, trees, inner = floats(s["rows"], 20), 50, 63
    tree, node = np.divmod(np.arange(trees * (2 * inner + 1)), 2 * inner + 1)
    is_leaf = node >= inner
    features = np.random.default_rng(0).integers(0, 20, len(node))
    nodes = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": features,
        "nodes_values": draw(len(node)),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
    }
    values = draw(int(is_leaf.sum()))

    def list_leaves(kind: str, columns: Any) -> dict[str, Any]:
        parts = {"treeids": tree[is_leaf], "nodeids": node[is_leaf], "ids": columns}
        return {f"{kind}_{name}": part for name, part in (parts | {"weights": values}).items()}

    regressor = nodes | list_leaves("target", 0 * tree[is_leaf]) | {"n_targets": 1}
    yield Case("TreeEnsembleRegressor", [x], regressor)
    classifier = nodes | list_leaves("class", tree[is_leaf] % 3) | {"classlabels_int64s": [0, 1, 2]}
    yield Case("TreeEnsembleClassifier", [x], classifier, outputs=2)

    tree, node = tree[~is_leaf], node[~is_leaf]
    ensemble = {
        "n_targets": 1,
        "tree_roots": np.arange(trees) * inner,
        "nodes_featureids": features[~is_leaf],
        "nodes_splits": numpy_helper.from_array(np.array(draw(len(node)), np.float32)),
        "nodes_modes": numpy_helper.from_array(np.zeros(len(node), np.uint8)),
        "leaf_targetids": [0] * len(values),
        "leaf_weights": numpy_helper.from_array(np.array(values, np.float32)),
    }
    for side, child in {"true": 2 * node + 1, "false": 2 * node + 2}.items():
        ends = child >= inner
        ensemble[f"nodes_{side}leafs"] = ends.astype(int)
        ensemble[f"nodes_{side}nodeids"] = tree * (inner + ends) + child - inner * ends
    yield Case("TreeEnsemble", [x], ensemble)


def list_features(s: Sizes) -> Cases:
    n, k = s["rows"], int(s["channels"])
    x, labels = floats(n, k), {"classlabels_ints": [0, 1, 2]}
    yield from list_trees(s)
    yield Case("ArrayFeatureExtractor", [x, fixed([2, 0])])
    yield Case("Binarizer", [x])
    there_and_back = (
        """names = ai.onnx.ml.CategoryMapper<{0}>(x0) y0 = ai.onnx.ml.CategoryMapper<{0}>(names)"""
    )
    lists = 'cats_strings = ["a", "b"], cats_int64s = [3, 5]'
    yield Case("CategoryMapper", [integers(n, k, high=8)], text=there_and_back.format(lists))
    yield Case("FeatureVectorizer", [x, x], {"inputdimensions": [k, k]})
    yield Case("Imputer", [x], {"imputed_value_floats": draw(k), "replaced_value_float": np.nan})
    yield Case("Normalizer", [x], {"norm": "L2"})
    yield Case("Scaler", [x], {"offset": draw(k), "scale": draw(k)})
    keys = list(range(0, 3 * s["columns"], 3))
    categories = integers(n, 4, high=len(keys)).map(lambda i: 3 * i)
    yield Case(
        "LabelEncoder", [categories], {"keys_int64s": keys, "values_floats": draw(len(keys))}
    )
    yield Case("OneHotEncoder", [categories], {"cats_int64s": keys})
    linear = {"coefficients": draw(3, k), "intercepts": draw(3)}
    yield Case("LinearClassifier", [x], linear | labels | {"post_transform": "SOFTMAX"}, outputs=2)
    yield Case("LinearRegressor", [x], linear | {"targets": 3})
    support = {"kernel_type": "RBF", "kernel_params": [0.05, 0, 3], "support_vectors": draw(90, k)}
    regressor = {"n_supports": 90, "coefficients": draw(90), "rho": draw(1)}
    yield Case("SVMRegressor", [x], support | regressor)
    classifier = {"vectors_per_class": [30] * 3, "coefficients": draw(2, 90), "rho": draw(3)}
    yield Case("SVMClassifier", [x], support | classifier | labels, outputs=2)


def list_fused(s: Sizes) -> Cases:
    b, t, heads = s["batch"], s["tokens"], int(s["heads"])
    size = 64 * heads
    x, row, split = floats(b, t, size), weights(size), {"num_heads": heads}
    yield from (Case(name, [x]) for name in ("Gelu", "QuickGelu"))
    yield from (Case(name, [x, row]) for name in ("BiasGelu", "FastGelu"))
    yield Case("FusedMatMul", [x, x], {"transB": 1, "alpha": 0.5})
    yield Case("SkipLayerNormalization", [x, x, row, row])
    yield Case("SkipSimplifiedLayerNormalization", [x, x, row])
    yield Case("Attention", [x, weights(size, 3 * size), weights(3 * size)], split)
    yield Case("MultiHeadAttention", [x] * 3, split)
    lengths = [given([t - 1] * b, "int32"), given(t, "int32")]
    lengths[0] = replace(lengths[0], shape=(b,))
    shared = floats(b, t, 64)
    attributes = {"kv_num_heads": 1, **split}
    inputs = [x, shared, shared, None, None, *lengths]
    yield Case("GroupQueryAttention", inputs, attributes, outputs=3)
    yield Case("RotaryEmbedding", [x, given([0]), weights(4096, 32), weights(4096, 32)])
    ids = integers(b, t, high=1000, dtype="int32")
    tables = [weights(1000, size), weights(4096, size), None]
    yield Case("EmbedLayerNormalization", [ids, None, *tables, row, row], outputs=2)
    tables = [weight(codes(*shape)) for shape in [(1000, size), (4096, size), (size,), (size,)]]
    inputs = [ids, None, *tables[:2], None, *tables[2:], None]
    inputs += [SCALE, SCALE, None, SCALE, SCALE, ZERO, ZERO, None, ZERO, ZERO]
    yield Case("QEmbedLayerNormalization", inputs, outputs=2)


def list_quantized(s: Sizes) -> Cases:
    n, b, t, heads = s["rows"], s["batch"], s["tokens"], int(s["heads"])
    k = 64 * heads
    x, matrix, scales = floats(n, k), [codes(n, k), SCALE, ZERO], [SCALE, ZERO]
    image = [codes(b, s["channels"], s["height"], s["width"]), *scales, *scales]
    yield Case("QuantizeLinear", [x, *scales])
    yield Case("DequantizeLinear", matrix)
    yield from (Case(f"QLinear{name}", matrix * 2 + scales) for name in ("Add", "Mul"))
    yield from (Case(f"QLinear{name}", matrix + scales) for name in ("LeakyRelu", "Sigmoid"))
    probability = [fixed(1 / 256, "float32"), fixed(0, "uint8")]
    yield Case("QLinearSoftmax", matrix + probability, {"opset": 13})
    yield Case("QLinearWhere", [flags(n, k), *matrix, *matrix, *scales])
    yield Case("QLinearConcat", scales + matrix * 2, {"axis": 1})
    yield Case("QLinearAveragePool", image, {"kernel_shape": [3, 3], "strides": [2, 2]})
    yield Case("QLinearGlobalAveragePool", image)

    def signed(*shape: int) -> Any:
        return weight(integers(*shape, low=-64, high=64, dtype="int8"))

    no_zero = fixed(0, "int8")
    yield Case("DynamicQuantizeMatMul", [x, signed(k, 200), SCALE])
    yield Case("MatMulIntegerToFloat", [codes(n, k), signed(k, 200), SCALE, SCALE, ZERO])
    yield Case("QGemm", [*matrix, signed(k, 200), SCALE, no_zero])
    small = fixed(0.002, "float32")
    inputs = [codes(b, t, k), signed(k, 3 * k), weights(3 * k), SCALE, small, None, ZERO, no_zero]
    yield Case("QAttention", inputs, {"num_heads": heads})
    hidden = 16 * heads
    inputs = [floats(t, b, 40), signed(1, 40, 4 * hidden), signed(1, hidden, 4 * hidden)]
    inputs += [None] * 5 + [fixed([0.002], "float32"), fixed([0], "int8")] * 2
    yield Case("DynamicQuantizeLSTM", inputs, {"hidden_size": hidden})
    blocks = {"K": k, "N": 256, "block_size": 32}
    yield Case("MatMulNBits", [x, weight(codes(256, k // 32, 16)), weights(8 * k)], blocks)
    inputs = [x, weight(codes(128 * k)), weights(8 * k)]
    yield Case("MatMulBnb4", inputs, blocks | {"quant_type": 1})
    inputs = [weight(codes(1000, k // 2)), integers(n, high=1000), weights(1000, k // 32)]
    yield Case("GatherBlockQuantized", inputs, {"block_size": 32})


def list_optimized(s: Sizes) -> Cases:
    n, k, b, t, c = (
        s["rows"],
        int(s["columns"]),
        s["batch"],
        s["tokens"],
        8 * (s["channels"] // 8 + 1),
    )
    x, tokens, row = floats(n, k), floats(b, t, 2 * c), weights(2 * c)
    first, last = floats(b, c, s["height"], s["width"]), floats(b, s["height"], s["width"], c)
    yield Case("FusedConv", [first, weights(c, c, 3, 3), weights(c)], {"activation": "Relu"})
    yield Case("NhwcConv", [last, weights(c, 3, 3, c), weights(c)])
    yield Case("FusedGemm", [x, weights(k, 200), weights(200)], {"activation": "Relu"})
    yield Case("GemmFastGelu", [x, weights(k, 200), weights(200)])
    yield Case("TransposeMatMul", [x, x], {"transB": 1})
    yield Case("CDist", [x, weights(200, k)], {"metric": "sqeuclidean"})
    yield Case("BiasAdd", [tokens, row, tokens])
    yield Case("BiasSplitGelu", [tokens, row])
    groups = {"groups": 4, "activation": 1}
    yield Case("GroupNorm", [last, weights(c), weights(c)], groups)
    yield Case("SkipGroupNorm", [last, weights(c), weights(c), last], groups)
    experts = [floats(t, k), floats(t, 8), weights(8, 2 * k, k), None, weights(8, k, 2 * k)]
    yield Case("MoE", experts, {"k": 2, "activation_type": "silu"})


def list_retired(s: Sizes) -> Cases:
    image, line = floats(s["batch"], 3, s["rows"], s["columns"]), {"alpha": 0.5, "beta": 2.0}
    yield from (
        Case(name, [image], line, opset=9)
        for name in ("Affine", "ParametricSoftplus", "ScaledTanh")
    )
    yield Case("Scale", [image], {"scale": 0.5}, opset=9)
    yield Case("ImageScaler", [image], {"scale": 0.5, "bias": draw(3)}, opset=9)
    yield Case("Crop", [image], {"border": [1, 1, 2, 2]}, opset=9)
    yield Case("DynamicSlice", [image, given([1]), given([-2]), fixed([3])], opset=9)


def list_optimizers(s: Sizes) -> Cases:
    x = floats(s["rows"], s["columns"])
    start, squares = [given(0.1, "float32"), given(3), x, x], x.map(np.square)
    yield Case("Adagrad", [*start, squares], outputs=2)
    yield Case("Adam", [*start, x, squares], outputs=3)
    momentum = {"alpha": 0.9, "beta": 1.0, "mode": "standard", "norm_coefficient": 0.01}
    yield Case("Momentum", [*start, x], momentum, outputs=2)


def list_extensions(s: Sizes) -> Cases:
    yield from list_retired(s)
    domains = {
        "ai.onnx.ml": [list_features],
        "ai.onnx.preview.training": [list_optimizers],
        "com.microsoft": [list_fused, list_quantized, list_optimized],
    }
    for domain, groups in domains.items():
        for case in (case for group in groups for case in group(s)):
            yield replace(case, operator=f"{domain}.{case.operator}")
