"""The command `dlc generate`."""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

from dlc_runtime import Decoder, Error, RunError

from . import load
from ._text import Codec, Messages


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "dlc generate", description="Answers a prompt, or chats, with a language model."
    )
    add = parser.add_argument
    add("library", metavar="LIB")
    add("prompt", nargs="?", help="without one, each line of the input is a turn of a chat")
    add("--system", metavar="TEXT", help="a system message")
    add("--raw", action="store_true", help="continue the text, with no chat template")
    add("--max-tokens", type=int, default=512, metavar="N", help="of each answer (default: 512)")
    add("--temperature", type=float, default=0, metavar="T", help="default: 0, which is greedy")
    add("--top-k", type=int, default=0, metavar="K", help="sample from the K likeliest")
    add("--top-p", type=float, default=1, metavar="P", help="and from this much probability")
    add("--seed", type=int, metavar="N", help="make sampling repeatable")
    add("--threads", type=int, metavar="N", help="default: one for each usable processor")
    add("--quiet", action="store_true", help="do not report the speed")
    options = parser.parse_intermixed_args(arguments)
    if options.max_tokens < 1:
        parser.error("--max-tokens must be positive")
    return options


class Conversation:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.decoder = Decoder(load(options.library, threads=options.threads))
        self.codec = Codec(self.decoder.model)
        self.is_chat = bool(self.codec.template) and not options.raw
        if options.system is not None and not self.is_chat:
            raise RunError("--system needs a chat template")
        self.messages: Messages = []
        if options.system is not None:
            self.messages.append({"role": "system", "content": options.system})
        self.tokens: list[int] = []
        """Those that the decoder holds."""

    def read(self, tokens: list[int]) -> int:
        """Reuses what the decoder has of them. Returns how many were new."""
        if not tokens:
            raise RunError("the prompt is empty")
        kept = len(list(takewhile(bool, map(eq, self.tokens, tokens[:-1]))))
        try:
            self.decoder.rewind(kept)
        except RunError:
            self.decoder.rewind(kept := 0)
        self.decoder.append(tokens[kept:])
        self.tokens = list(tokens)
        return len(tokens) - kept

    def write(self) -> Iterator[int]:
        options = self.options
        for token in self.decoder.generate(
            max_tokens=options.max_tokens,
            temperature=options.temperature,
            top_k=options.top_k,
            top_p=options.top_p,
            seed=options.seed,
        ):
            self.tokens.append(token)
            yield token

    def answer(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})
        prompt = self.codec.encode_chat(self.messages) if self.is_chat else self.codec.encode(text)
        start = time.perf_counter()
        count = self.read(prompt)
        middle = time.perf_counter()
        answer = ""
        try:
            for piece in self.codec.decode(self.write(), [] if self.is_chat else prompt):
                print(piece, end="", flush=True)
                answer += piece
        finally:
            print(flush=True)
        self.messages.append({"role": "assistant", "content": answer})
        written = len(self.tokens) - len(prompt)
        if not self.options.quiet:
            print(
                f"read {count} tokens at {count / (middle - start):.0f} tokens/s, "
                f"wrote {written} at {written / (time.perf_counter() - middle):.0f} tokens/s",
                file=sys.stderr,
            )


def read_turns() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.rstrip("\r\n")


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    try:
        conversation = Conversation(options)
        for text in read_turns() if options.prompt is None else [options.prompt]:
            conversation.answer(text.encode(errors="replace").decode())
    except Error as error:
        print(f"dlc: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Or else Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
