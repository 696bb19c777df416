"""Writes small models of each architecture, and what transformers makes of them and of real ones.

It runs where PyTorch is: architectures.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 300,
    "max_position_embeddings": 256,
}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3 |= {"original_max_position_embeddings": 64, "rope_theta": 5e5}
LINEAR = {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e4}
WINDOW = {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1}
GEMMA = {"head_dim": 32, "sliding_window": 20, "query_pre_attn_scalar": 24}
LAYERS = ["sliding_attention", "full_attention", "sliding_attention"]
# By name: the `model_type`, and the settings.
SMALL: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("llama", SIZES),
    "llama-biased": ("llama", SIZES | {"attention_bias": True, "mlp_bias": True, "head_dim": 24}),
    "llama-linear": ("llama", SIZES | {"rope_parameters": LINEAR, "tie_word_embeddings": True}),
    "llama3": ("llama", SIZES | {"rope_parameters": LLAMA3}),
    "mistral": ("mistral", SIZES | {"sliding_window": 20}),
    "qwen2": ("qwen2", SIZES),
    "qwen2-windowed": ("qwen2", SIZES | WINDOW),
    "qwen3": ("qwen3", SIZES | {"head_dim": 32}),
    "gemma": ("gemma", SIZES | {"head_dim": 32}),
    "gemma2": ("gemma2", SIZES | GEMMA | {"attn_logit_softcapping": 2.0}),
    "gemma3": ("gemma3_text", SIZES | GEMMA | {"layer_types": LAYERS}),
    "gpt2": ("gpt2", {"n_embd": 64, "n_head": 4, "n_layer": 3, "vocab_size": 300}),
}
REAL = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
TOKENS = np.random.default_rng(0).integers(0, 300, 150)
PROMPT, NEW_TOKENS = "The three largest rivers of Europe are", 48


def main(folder: Path) -> None:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    for name, (kind, settings) in SMALL.items():
        config = AutoConfig.for_model(kind, **settings)
        model = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
        # The first values of biases and norms would hide mistakes.
        for weight in model.parameters():
            weight += torch.randn_like(weight) / 8
        model.save_pretrained(folder / name)
        np.save(folder / f"{name}.npy", model(torch.from_numpy(TOKENS)[None]).logits[0].numpy())
    for repository in REAL:
        model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
        prompt = AutoTokenizer.from_pretrained(repository)(PROMPT, return_tensors="pt")
        whole = model.generate(**prompt, max_new_tokens=NEW_TOKENS, do_sample=False)[0].numpy()
        length = prompt.input_ids.shape[1]
        np.savez(folder / Path(repository).name, prompt=whole[:length], answer=whole[length:])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
