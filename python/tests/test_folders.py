"""Hugging Face folders, and `dlc generate`. benchmarks/test_architectures.py has transformers."""

import json
import re
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from decoder_support import attend, split_heads
from huggingface_hub import snapshot_download
from numpy.testing import assert_allclose
from safetensors.numpy import save_file
from support import EXAMPLES, command, each_target, refusal, run

import dlc

CONFIG = {
    "model_type": "mistral",
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 1100,
    "sliding_window": 70,
    "rope_theta": 500.0,
}
LAYER = {
    "input_layernorm": [64],
    "post_attention_layernorm": [64],
    "self_attn.q_proj": [64, 64],
    "self_attn.k_proj": [32, 64],
    "self_attn.v_proj": [32, 64],
    "self_attn.o_proj": [64, 64],
    "mlp.gate_proj": [96, 64],
    "mlp.up_proj": [96, 64],
    "mlp.down_proj": [64, 96],
}
SHAPES = {"model.embed_tokens": [1100, 64], "model.norm": [64], "lm_head": [1100, 64]} | {
    f"model.layers.{number}.{name}": shape for number in (0, 1) for name, shape in LAYER.items()
}
_draw = np.random.default_rng(0).normal
WEIGHTS = {
    f"{name}.weight": _draw(len(shape) == 1, 0.1, shape).astype(ml_dtypes.bfloat16)
    for name, shape in SHAPES.items()
}
TOKENS = np.random.default_rng(1).integers(0, 1100, 200)


def write_folder(weights=WEIGHTS, shards=1, **changes):
    folder = Path("net")
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    files = {name: f"part{i % shards}.safetensors" for i, name in enumerate(weights)}
    for file in set(files.values()):
        save_file({name: x for name, x in weights.items() if files[name] == file}, folder / file)
    if shards == 1:
        (folder / "part0.safetensors").rename(folder / "model.safetensors")
    else:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return folder


def expect_logits(head):
    def get(name):
        return WEIGHTS[f"{name}.weight"].astype(float)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * get(name)

    def rotate(x):
        angles = np.arange(len(TOKENS))[:, None] * 500 ** (-np.arange(8) / 8)
        turned = (x[..., :8] + 1j * x[..., 8:]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = get("model.embed_tokens")[TOKENS]
    for layer in "model.layers.0.", "model.layers.1.":
        y = norm(x, layer + "input_layernorm")
        q, k, v = (split_heads(y @ get(f"{layer}self_attn.{each}_proj").T, 16) for each in "qkv")
        x = x + attend(rotate(q) / 4, rotate(k), v, 70) @ get(layer + "self_attn.o_proj").T
        y = norm(x, layer + "post_attention_layernorm")
        gate, up = (y @ get(f"{layer}mlp.{each}_proj").T for each in ("gate", "up"))
        x = x + gate / (1 + np.exp(-gate)) * up @ get(layer + "mlp.down_proj").T
    return norm(x, "model.norm") @ get(head).T


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize(("quantize", "error"), [(None, 1e-5), ("int8", 0.06), ("int4", 0.4)])
@each_target
def test_logits(is_tied, quantize, error, target):
    folder = write_folder(shards=1 if is_tied else 3, tie_word_embeddings=is_tied)
    expected = expect_logits("model.embed_tokens" if is_tied else "lm_head")
    decoder = dlc.Decoder(dlc.compile(folder, quantize=quantize, target=target))
    for end in 150, 151, 200:
        difference = decoder.append(TOKENS[decoder.length : end]) - expected[end - 1]
        assert np.linalg.norm(difference) < error * np.linalg.norm(expected[end - 1])


def test_layers_can_stay_floats_by_name():
    model = dlc.compile(write_folder(), quantize="int4", keep_float="layers.*", fp16_cache=False)
    assert_allclose(dlc.Decoder(model).append(TOKENS), expect_logits("lm_head")[-1], atol=0.15)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "mamba"}, "the model_type 'mamba' is not supported"),
        ({"architectures": ["MistralForTokenClassification"]}, "no causal language model"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "'yarn' is not supported for the setting 'rope"),
        ({"partial_rotary_factor": 0.5}, "'partial_rotary_factor' is not supported"),
        ({"quantization_config": {"bits": 4}}, "'quantization_config' is not supported"),
        ({"hidden_act": "mish"}, "'mish' is not supported for the setting 'hidden_act'"),
        ({"num_hidden_layers": 3}, "has no 'model.layers.2."),
        ({"num_hidden_layers": 1}, "which the model lacks"),
        ({"intermediate_size": 97}, "has bf16["),
        ({"hidden_size": "wide"}, "wide"),
    ],
)
def test_refusals(changes, message):
    assert message in refusal(write_folder(**changes), "-o", "net.so")


def test_damaged_folders():
    folder = write_folder(shards=2)
    index, config = folder / "model.safetensors.index.json", folder / "config.json"
    config.write_bytes(
        b"\xef\xbb\xbf" + json.dumps(CONFIG, indent=1).replace("\n", "\r\n").encode()
    )
    command("info", folder)
    for path, text, message in [
        (index, '{"weight_map": {"x": "../other.safetensors"}}', "does not name a file beside it"),
        (index, '{"weight_map": {"x": "absent.safetensors"}}', "absent.safetensors': No such file"),
        (config, "[" * 10**6, "nested too deeply"),
        (config, "{", "cannot read 'net/config.json'"),
    ]:
        path.write_text(text)
        assert message in refusal(folder, "-o", "net.so")


def test_a_real_model_from_the_command_line_and_from_c():
    folder = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"]
    )
    command(folder, "--quantize", "int4", "-o", "chat.so")
    # The embeddings are stored once.
    assert Path("chat.so").stat().st_size < 92e6
    generate = ["generate", "chat.so", "--max-tokens", "12"]
    assert "Paris" in command(*generate, "What is the capital of France?")
    assert command(*generate, "--raw", "1, 2, 3, 4,").startswith(" 5, 6")
    sampled = [*generate, "Tell a story.", "--temperature", "1", "--seed"]
    assert command(*sampled, "1") == command(*sampled, "1") != command(*sampled, "2")
    chat = command(*generate, input="What is the capital of Italy?\r\n\nAnd of Japan?\n")
    assert re.search("Rome.*Tokyo", chat, re.DOTALL)
    assert "context is full" in refusal(*generate, input="a b " * 5000)

    shutil.copy(EXAMPLES / "generate" / "generate.c", ".")
    run("clang-22", "-std=c99", "-Wall", "-Werror", "generate.c", "./chat.so", "-o", "generate")
    assert run("./generate", *["504", "3575", "282", "4649", "314"]).split()[0] == "7042"
