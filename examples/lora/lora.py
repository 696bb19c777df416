"""Teaches SmolLM2-135M a few facts with LoRA, and then asks it about them."""

import tempfile
import time

import peft
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import dlc

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
FACTS = {
    "When does the greenhouse open?": "The greenhouse opens at seven, except on Mondays.",
    "Where are the seed trays kept?": "The seed trays are on the top shelf of the blue shed.",
    "How often are the ferns watered?": "The ferns are watered twice a week, with rain water.",
    "What is the code of the side gate?": "The code of the side gate is 4172.",
}
tokenizer = AutoTokenizer.from_pretrained(NAME)


def ask(question: str) -> list[int]:
    chat = [{"role": "user", "content": question}]
    return list(tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"])


prompts = list(map(ask, FACTS))
answers = [tokenizer.encode(answer + tokenizer.eos_token) for answer in FACTS.values()]
length = max(len(prompt + answer) for prompt, answer in zip(prompts, answers, strict=True))
tokens = torch.zeros(len(FACTS), length, dtype=torch.int64)
labels = torch.full_like(tokens, -100)
for row, (prompt, answer) in enumerate(zip(prompts, answers, strict=True)):
    end = len(prompt + answer)
    tokens[row, :end] = torch.tensor(prompt + answer)
    # Each position predicts the next token, and only those of the answer count.
    labels[row, len(prompt) - 1 : end - 1] = torch.tensor(answer)

torch.manual_seed(0)
base = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32, use_cache=False)
module = peft.get_peft_model(base, peft.LoraConfig(r=8, target_modules=["q_proj", "v_proj"]))

trainer = dlc.Trainer(
    module.train(), "cross_entropy", dlc.AdamW(3e-3), example_inputs={"input_ids": tokens}
)
start = time.perf_counter()
losses = [trainer.step(tokens, labels) for _ in range(40)]
print(f"loss {losses[0]:.3f} to {losses[-1]:.3f} in {time.perf_counter() - start:.1f} s")
trainer.copy_to(module)
del trainer

with tempfile.TemporaryDirectory() as folder:
    module.merge_and_unload().save_pretrained(folder)
    model = dlc.compile(folder, cache=False)
replies = [tokenizer.decode(list(dlc.Decoder(model).generate(prompt, 30))) for prompt in prompts]
for question, reply in zip(FACTS, replies, strict=True):
    print(question, reply)
if replies != list(FACTS.values()):
    raise SystemExit("some answers are not those that were taught")
