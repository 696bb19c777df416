"""What a trained model records about its data, so that later data is read in the same way."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

KEYS = {"classes": "classes", "columns": "dlc_columns", "divisors": "dlc_input_divisors"}
"""Each field's name in a file's metadata, as in the compiler's DataMetadata.h."""


@dataclass
class DataNotes:
    classes: list[str] = field(default_factory=list)
    """In the order of their numbers."""
    columns: list[str] = field(default_factory=list)
    """The headings of a table's features, in the order of the input."""
    divisors: dict[str, float] = field(default_factory=dict)
    """By input."""

    def adopt(self, metadata: Mapping[str, str]) -> None:
        """Passes over an entry of another form, since other tools also write `classes`."""
        for name, key in KEYS.items():
            with suppress(KeyError, ValueError):
                if has_form(name, value := json.loads(metadata[key])):
                    setattr(self, name, value)

    def format(self) -> dict[str, str]:
        return {KEYS[name]: json.dumps(value) for name, value in vars(self).items() if value}


def has_form(name: str, value: Any) -> bool:
    if name == "divisors":
        return isinstance(value, dict) and all(isinstance(n, int | float) for n in value.values())
    return isinstance(value, list) and all(isinstance(word, str) for word in value)
