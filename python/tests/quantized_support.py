"""Small quantised models, with their exact results."""

import numpy as np
from onnx_support import build, normal


def codes(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max + 1, shape).astype(dtype)


def blocked_matmul(bits=4, depth=96, columns=70, block=32, has_zeros=False, level=4):
    """A MatMulNBits of `x`, and the weights that it stands for."""

    def unpack(packed):
        fields = packed[..., None] >> np.arange(0, 8, bits) & (1 << bits) - 1
        return fields.reshape(columns, -1)

    blocks = -(-depth // block)
    constants = {
        "b": codes(np.uint8, columns, blocks, block * bits // 8),
        "s": normal(columns, blocks) / 2**bits,
    }
    zeros = np.full((columns, blocks), 1 << bits - 1)
    if has_zeros:
        constants["z"] = codes(np.uint8, columns, -(-blocks * bits // 8))
        zeros = unpack(constants["z"])[:, :blocks]
    weights = (unpack(constants["b"]) - zeros.repeat(block, 1)) * constants["s"].repeat(block, 1)
    attributes = f"K={depth}, N={columns}, bits={bits}, block_size={block}, accuracy_level={level}"
    nodes = f"y = com.microsoft.MatMulNBits<{attributes}>(x, {', '.join(constants)})"
    return build(f"float[n, {depth}] x", nodes, ["y"], **constants), weights[:, :depth].T


def exact_in_bytes(rows, depth):
    """Each 16 along a row are whole steps of 1/127 of their largest."""
    x = codes(np.int8, rows, depth).clip(-127).astype(np.float32)
    x[:, ::16] = 127
    return x * 2 ** (np.arange(rows)[:, None] % 3 + np.arange(depth) // 32 % 2).astype(np.float32)
