"""Between text and tokens, by the files that travel with a library."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from dlc_runtime import Model, RunError

Messages = list[dict[str, str]]


class Codec:
    def __init__(self, model: Model) -> None:
        files = model._files
        if "tokenizer.json" not in files:
            raise RunError(
                "the library has no tokenizer; compile it with tokenizer.json beside the model"
            )
        try:
            self._tokenizer = Tokenizer.from_str(files["tokenizer.json"])
            self._settings = json.loads(
                files.get("tokenizer_config.json", "{}").removeprefix("\ufeff")
            )
        except Exception as error:  # The package raises nothing narrower.
            raise RunError(f"the library's tokenizer cannot be read: {error}") from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        template = files.get("chat_template.jinja", self._settings.get("chat_template"))
        if isinstance(template, list):
            template = {each["name"]: each["template"] for each in template}.get("default")
        self.template: str | None = template

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def encode_chat(self, messages: Messages) -> list[int]:
        """The conversation, up to where the answer starts."""
        # The template is code from the model's maker, and these are the settings it expects.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = lambda x, **more: json.dumps(
            x, **{"ensure_ascii": False} | more
        )
        special = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in self._settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        try:
            text = sandbox.from_string(self.template or "").render(
                messages=messages,
                add_generation_prompt=True,
                raise_exception=_raise_exception,
                strftime_now=datetime.now().astimezone().strftime,
                **special,
            )
        except TemplateError as error:
            raise RunError(f"the chat template failed: {error}") from None
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Iterable[int], context: list[int]) -> Iterator[str]:
        """Text as soon as it is whole. The context decides whether it starts with a space."""
        stream = DecodeStream(skip_special_tokens=True)
        for token in context[-4:]:
            stream.step(self._tokenizer, token)
        for token in tokens:
            yield stream.step(self._tokenizer, token) or ""


def _raise_exception(message: Any) -> NoReturn:
    raise TemplateError(message)
