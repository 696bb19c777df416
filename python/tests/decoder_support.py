"""Small decoders in the forms that exporters write."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

WORDS, HEADS, GROUPS, WIDTH = 50, 4, 2, 8
HEADER = '<ir_version: 10, opset_import: ["": 24, "com.microsoft": 1]> g '
PROJECT = """
  x = Gather(table, input_ids)
  q = MatMul(x, wq)
  k = MatMul(x, wk)
  v = MatMul(x, wv)
"""
SPLIT = """
  heads = Constant<value_ints = [0, 0, -1, 8]>()
  q4 = Reshape(q, heads) k4 = Reshape(k, heads) v4 = Reshape(v, heads)
  qh = Transpose<perm = [0, 2, 1, 3]>(q4)
  kh = Transpose<perm = [0, 2, 1, 3]>(k4)
  vh = Transpose<perm = [0, 2, 1, 3]>(v4)
"""
JOIN = """
  yt = Transpose<perm = [0, 2, 1, 3]>(yh)
  flat = Constant<value_ints = [0, 0, -1]>()
  y = Reshape(yt, flat)
"""
GROWING = "float[b, 2, p, 8] past_k, float[b, 2, p, 8] past_v"
OUTPUTS = "(float[b, n, 50] logits, float[b, 2, t, 8] present_k, float[b, 2, t, 8] present_v)"
APPEND = "yh, {}, {} = Attention<is_causal = 1>(qh, kh, vh, , past_k, past_v)"

# All compute the same function.
FORMS = {
    # As onnxruntime-genai's builder writes it, with a dynamic width of a head.
    "indexed": f"""(int64[b, n] input_ids, int64[b, t] attention_mask,
        float[b, 2, p, width] past_k, float[b, 2, p, width] past_v) => {OUTPUTS} {{ {PROJECT}
      one = Constant<value_ints = [1]>()
      counts = ReduceSum<keepdims = 0>(attention_mask, one)
      lasts = Sub(counts, one)
      lasts32 = Cast<to = 6>(lasts)
      total = Shape<start = 1>(attention_mask)
      total32 = Cast<to = 6>(total)
      y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
        q, k, v, past_k, past_v, lasts32, total32)""",
    "appended": f"""(int64[b, n] input_ids, {GROWING}) => {OUTPUTS} {{ {PROJECT} {SPLIT}
      {APPEND.format("present_k", "present_v")} {JOIN}""",
    "overwritten": f"""(int64[b, n] input_ids, int64[b] write_indices, int64[b] nonpad_kv_seqlen,
        float[b, 2, 900, 8] past_k, float[b, 2, 900, 8] past_v) => {OUTPUTS} {{ {PROJECT} {SPLIT}
      present_k = TensorScatter(past_k, kh, write_indices)
      present_v = TensorScatter(past_v, vh, write_indices)
      yh = Attention<is_causal = 1>(qh, present_k, present_v, , , , nonpad_kv_seqlen) {JOIN}""",
    # As Optimum merges two traces. The later one has seen only single tokens, and has no mask.
    "merged": f"""(int64[b, n] input_ids, {GROWING}, bool[1] use_cache_branch) => {OUTPUTS} {{
      {PROJECT} {SPLIT}
      yh, present_k, present_v = If(use_cache_branch) <
        then_branch = later () => (y1, k1, v1) {{
          y1, k1, v1 = Attention(qh, kh, vh, , past_k, past_v) }},
        else_branch = first () => (y2, k2, v2) {{
          y2 = Attention<is_causal = 1>(qh, kh, vh)
          k2 = Identity(kh) v2 = Identity(vh) }}> {JOIN}""",
}

_draw = np.random.default_rng(0).normal
WEIGHTS = {
    name: _draw(0, scale, shape).astype(np.float32)
    for name, scale, shape in [
        ("table", 1, (WORDS, 16)),
        ("wq", 0.3, (16, HEADS * WIDTH)),
        ("wk", 0.3, (16, GROUPS * WIDTH)),
        ("wv", 0.3, (16, GROUPS * WIDTH)),
        ("wo", 1, (HEADS * WIDTH, WORDS)),
    ]
}


def write_decoder(folder, form, **config):
    model = onnx.parser.parse_model(HEADER + FORMS[form] + " logits = MatMul(y, wo) }")
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in WEIGHTS.items())
    Path(folder).mkdir(exist_ok=True)
    onnx.save(model, Path(folder, "model.onnx"))
    if config:
        Path(folder, "config.json").write_text(json.dumps(config))
    return Path(folder, "model.onnx")


def attend(q, k, v, window=None):
    """Causal, on [heads, tokens, width]."""
    k, v = (np.repeat(x, len(q) // len(k), 0) for x in (k, v))
    age = np.arange(q.shape[1])[:, None] - np.arange(q.shape[1])
    scores = np.where((age >= 0) & (age < (window or np.inf)), q @ k.swapaxes(1, 2), -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(q.shape[1], -1)


def split_heads(x, width):
    return x.reshape(len(x), -1, width).swapaxes(0, 1)


def expect_logits(tokens):
    x = WEIGHTS["table"][tokens].astype(float)
    q, k, v = (split_heads(x @ WEIGHTS[name], WIDTH) for name in ("wq", "wk", "wv"))
    return attend(q / np.sqrt(WIDTH), k, v) @ WEIGHTS["wo"]
