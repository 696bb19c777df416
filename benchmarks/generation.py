"""Races text generation against llama.cpp, onnxruntime-genai and ONNX Runtime, on 2 threads."""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from tokenizers import Tokenizer

import dlc
from decoders import (
    FOLDERS,
    RANDOM,
    build_for_genai,
    build_llama,
    convert_for_llama,
    export_with_optimum,
    fetch_folder,
    run_quietly,
)
from engines import onnxruntime_session, race
from suite import BUILD, HERE, Arrays

THREADS, PROMPT, DEPTHS, STEPS = 2, 512, (128, 2048), 32
TOKENS = np.random.default_rng(0).integers(0, 30000, max(DEPTHS))
# Tokens a second: for the prompt, and then for decoding at each depth.
Rates = list[float]


def count_per_second(count: int, work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return count / (time.perf_counter() - start)


def time_dlc(model: dlc.Model) -> Rates:
    def decode(depth: int) -> float:
        decoder = dlc.Decoder(model)
        decoder.append(TOKENS[:depth])
        return count_per_second(STEPS, lambda: list(decoder.generate(max_tokens=STEPS, stop=[])))

    # As in llama-bench, the prompt is timed on memory that has been used before.
    decoder = dlc.Decoder(model)
    decoder.append(TOKENS[:PROMPT])
    decoder.rewind(0)
    return [
        count_per_second(PROMPT, partial(decoder.append, TOKENS[:PROMPT])),
        *map(decode, DEPTHS),
    ]


def time_llama(path: Path) -> Rates:
    """The better of flash attention on and off."""
    command: list[str | Path] = [build_llama("llama-bench"), "-m", path, "-t", str(THREADS)]
    command += ["-fa", "0,1", "-r", "1", "-o", "jsonl"]
    printed = run_quietly(*command, "-p", str(PROMPT), "-n", "0")
    printed += run_quietly(*command, "-p", "0", "-n", str(STEPS), "-d", ",".join(map(str, DEPTHS)))
    rows = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return [max(x["avg_ts"] for x in rows if x["n_depth"] == depth) for depth in (0, *DEPTHS)]


def time_genai(folder: Path) -> Rates:
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    threads = {"session_options": {"intra_op_num_threads": THREADS}}
    config.overlay(json.dumps({"model": {"decoder": threads}}))
    model = genai.Model(config)

    def start(length: int) -> Any:
        options = genai.GeneratorParams(model)
        options.set_search_options(max_length=length + STEPS + 2, min_length=length + STEPS + 2)
        return genai.Generator(model, options)

    def decode(depth: int) -> float:
        generator = start(depth)
        generator.append_tokens(TOKENS[:depth])
        generator.generate_next_token()
        return count_per_second(
            STEPS, lambda: [generator.generate_next_token() for _ in range(STEPS)]
        )

    decoding = list(map(decode, DEPTHS))
    return [
        count_per_second(PROMPT, partial(start(PROMPT).append_tokens, TOKENS[:PROMPT])),
        *decoding,
    ]


def time_four(model: dlc.Model) -> float:
    decoders = [dlc.Decoder(model) for _ in range(4)]
    for extra, decoder in enumerate(decoders):
        decoder.append(TOKENS[: DEPTHS[0] + extra])
    return 4 / race({"": partial(dlc.Decoder.decode, decoders, TOKENS[:4])}, 1)[""]


def compile_timed(source: Path, library: Path, *options: str) -> float:
    command = partial(run_quietly, BUILD / "bin" / "dlc", source, "-o", library, *options)
    return 1 / count_per_second(1, command)


def measure_bandwidth(library: Path) -> float:
    """The best of a few, since other work on the host only ever lowers it."""
    command = partial(
        run_quietly, BUILD / "bin" / "dlc", "bench", library, "--profile", "--seconds=0"
    )
    return max(float(re.findall(r"([\d.]+) GB/s", command())[0]) for _ in range(5)) * 1e9


def compare_speeds(name: str, folder: Path, rounds: int) -> list[float]:
    """Prints a table. Returns dlc's speed over the faster peer's, at 4 bits."""
    sources = {"dlc, folder": (fetch_folder(name), "--quantize=int4")}
    peers = {"llama.cpp Q4_0": partial(time_llama, convert_for_llama(name, "Q4_0"))}
    others = {}
    if name != RANDOM:
        sources["dlc, builder's file"] = (build_for_genai(name), "--quiet")
        peers["onnxruntime-genai"] = partial(time_genai, build_for_genai(name))
    racing = list(sources)
    if name == "135m":
        sources["dlc, 8 bits"] = (fetch_folder(name), "--quantize=int8")
        sources["dlc, 16 bits"] = (fetch_folder(name), "--quiet")
        for kind in "Q8_0", "F16":
            others[f"llama.cpp {kind}"] = partial(time_llama, convert_for_llama(name, kind))

    libraries = {engine: folder / f"m{number}.so" for number, engine in enumerate(sources)}
    seconds = {each: compile_timed(x, libraries[each], flag) for each, (x, flag) in sources.items()}
    models = {engine: dlc.load(path, threads=THREADS) for engine, path in libraries.items()}
    engines = (
        {engine: partial(time_dlc, model) for engine, model in models.items()} | peers | others
    )
    runs = [{engine: measure() for engine, measure in engines.items()} for _ in range(rounds)]
    rates = {engine: np.median([each[engine] for each in runs], 0) for engine in engines}
    best = np.max([rates[engine] for engine in peers], 0)

    print(f"\n{name:<22}{'prompt':>8}" + "".join(f"{f'after {x}':>12}" for x in DEPTHS))
    for engine, row in rates.items():
        line = f"{engine:<22}{row[0]:>8.0f}" + "".join(f"{rate:>12.1f}" for rate in row[1:])
        if engine in racing:
            line += "   " + " ".join(f"{ratio:.2f}x" for ratio in row / best)
        if engine in models:
            line += f"   four at once {time_four(models[engine]):.0f}"
            line += f", compiled in {seconds[engine]:.1f} s"
        print(line, flush=True)
    read = libraries["dlc, folder"].stat().st_size * rates["dlc, folder"][1]
    print(
        f"decoding reads {read / 1e9:.0f} GB/s, of {measure_bandwidth(folder / 'm0.so') / 1e9:.0f}"
    )
    return [ratio for engine in racing for ratio in rates[engine] / best]


def measure_perplexity(model: dlc.Model, tokens: Sequence[int], chunks: int) -> float:
    """As llama-perplexity does: the second half of each 512 tokens counts."""
    losses = []
    for text in np.reshape(tokens[: 512 * chunks], (chunks, 512)):
        feeds = {
            each.name: np.zeros((1, int(each.shape[1]), 0, int(each.shape[3])), each.dtype)
            for each in model.inputs
            if each.name in model.states
        }
        feeds |= {"input_ids": text[None], "position_ids": np.arange(512)[None]}
        logits = model.run(feeds)["logits"][0, 256:511]
        losses.append(np.logaddexp.reduce(logits, 1) - logits[np.arange(255), text[257:]])
    return float(np.exp(np.mean(losses)))


def compare_quality(name: str, folder: Path) -> None:
    chunks, text = 16, folder / "manual.txt"
    text.write_text("\n".join(topics.values()))
    tokenizer = Tokenizer.from_file(str(fetch_folder(name) / "tokenizer.json"))
    tokens = tokenizer.encode(text.read_text()).ids
    for quantize, kind in (None, "F16"), ("int4", "Q4_0"):
        ours, theirs = folder / f"{kind}.so", convert_for_llama(name, kind)
        model = dlc.compile(fetch_folder(name), ours, quantize=quantize, threads=THREADS)
        printed = run_quietly(
            build_llama("llama-perplexity"), "-m", theirs, "-f", text, "--chunks", str(chunks)
        )
        print(
            f"{name} {kind}: perplexity {measure_perplexity(model, tokens, chunks):.2f}, and "
            f"{float(re.findall(r'PPL = ([0-9.]+)', printed)[0]):.2f} in llama.cpp; "
            f"{ours.stat().st_size / 1e6:.1f} MB, and {theirs.stat().st_size / 1e6:.1f}",
            flush=True,
        )


def measure_peak(*command: str | Path) -> float:
    return int(run_quietly("/usr/bin/time", "-f%M", *command).split()[-1]) * 1024 / 1e6


def compare_footprint(name: str, folder: Path) -> None:
    library, program = folder / "chat.so", folder / "generate"
    compile_timed(fetch_folder(name), library, "--quantize=int4")
    example = HERE.parent / "examples" / "generate" / "generate.c"
    run_quietly("clang-22", f"-I{folder}", example, library, "-o", program)
    theirs: list[str | Path] = [build_llama("llama-bench"), "-m", convert_for_llama(name, "Q4_0")]
    theirs += ["-fa", "1", "-r", "1", "-p", "0", "-n", "0"]
    peaks = [
        f"{measure_peak(program, *map(str, TOKENS[:length])):.0f} MB against "
        f"{measure_peak(*theirs, '-pg', f'{length},64'):.0f}"
        f" for {length} tokens"
        for length in DEPTHS
    ]
    timed = (
        "import sys, time, dlc; start = time.perf_counter(); {}; print(time.perf_counter() - start)"
    )
    first, reading = (
        statistics.median(
            float(run_quietly(sys.executable, "-c", timed.format(code), library)) for _ in range(7)
        )
        for code in [
            "dlc.Decoder(dlc.load(sys.argv[1], threads=2)).append(range(16))",
            "open(sys.argv[1], 'rb').read()",
        ]
    )
    print(f"{name}: at the peak {', and '.join(peaks)}")
    print(f"{name}: first token after {first * 1e3:.0f} ms; reading takes {reading * 1e3:.0f}")


def compare_seq2seq(folder: Path, feeds: Arrays, prompt: list[int], rounds: int) -> None:
    paths = [folder / "encoder_model.onnx", folder / "decoder_model_merged.onnx"]
    encoder, decoder = (onnxruntime_session(path, THREADS) for path in paths)
    our_encoder, our_decoder = (dlc.compile(path, threads=THREADS) for path in paths)
    mask = {f"encoder_{name}": x for name, x in feeds.items() if name == "attention_mask"}
    names = [each.name.replace("present", "past_key_values") for each in decoder.get_outputs()]
    count = 64

    def generate_theirs() -> list[int]:
        past = [each for each in decoder.get_inputs() if each.name in names]
        inputs = {each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), "f") for each in past}
        inputs |= mask | {"encoder_hidden_states": encoder.run(None, feeds)[0]}
        tokens: list[int] = []
        for step in range(count):
            inputs["input_ids"] = np.array([tokens[-1:] or prompt])
            inputs["use_cache_branch"] = np.array([step > 0])
            logits, *presents = decoder.run(None, inputs)
            inputs |= {name: x for name, x in zip(names[1:], presents, strict=True) if x.size}
            tokens.append(int(logits[0, -1].argmax()))
        return tokens

    def generate_ours() -> list[int]:
        inputs = mask | {"encoder_hidden_states": our_encoder.run(feeds)["last_hidden_state"]}
        return list(dlc.Decoder(our_decoder, inputs).generate(prompt, count, stop=[]))

    if generate_ours() != generate_theirs():
        sys.exit(f"{folder.name}: the tokens differ")
    ours, theirs = race({"dlc": generate_ours, "onnxruntime": generate_theirs}, rounds).values()
    print(f"{folder.name}: {ours * 1e3:.0f} ms against {theirs * 1e3:.0f}, {theirs / ours:.2f}x")


def compare_masks(folder: Path) -> None:
    np.save(folder / "x.npy", np.random.default_rng(0).normal(size=(1, 32768, 64)).astype("f"))
    for causal in "false", "true":
        source, library = folder / "attention.dl", folder / f"{causal}.so"
        source.write_text(f"export fn main(x: f32[1, n, 64]) = attention(x, x, x, causal={causal})")
        model = dlc.compile(source, library, threads=THREADS)
        seconds = race({"": partial(model.run, {"x": np.load(folder / "x.npy")})}, 1)[""]
        peak = measure_peak(BUILD / "bin" / "dlc", "run", library, folder / "x.npy")
        print(f"32,768 tokens, causal={causal}: {seconds * 1e3:.0f} ms, {peak:.0f} MB")


def main() -> None:
    parts = ["speed", "quality", "footprint", "seq2seq", "masks"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--models", nargs="+", choices=[*FOLDERS, RANDOM], default=[*FOLDERS, RANDOM]
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    trained = [name for name in options.models if name != RANDOM]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if "speed" in options.only:
            ratios = {name: compare_speeds(name, folder, options.rounds) for name in options.models}
            if counted := [ratio for name in trained for ratio in ratios[name]]:
                mean = statistics.geometric_mean(counted)
                print(f"\ngeometric mean {mean:.2f}x, least {min(counted):.2f}x")
        for name in trained:
            if "quality" in options.only:
                compare_quality(name, folder)
            if "footprint" in options.only:
                compare_footprint(name, folder)
        if "seq2seq" in options.only:
            whisper = export_with_optimum(
                "openai/whisper-tiny", "automatic-speech-recognition-with-past"
            )
            sound = np.random.default_rng(0).normal(size=(1, 80, 3000)).astype("f")
            compare_seq2seq(
                whisper, {"input_features": sound}, [50258, 50259, 50359, 50363], options.rounds
            )
            t5 = export_with_optimum("google-t5/t5-small", "text2text-generation-with-past")
            text = {"input_ids": TOKENS[None, :64], "attention_mask": np.ones((1, 64), np.int64)}
            compare_seq2seq(t5, text, [0], options.rounds)
        if "masks" in options.only:
            compare_masks(folder)


if __name__ == "__main__":
    main()
