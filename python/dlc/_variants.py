"""Runs a model as ONNX defines it, and compiles it again for the calls that need that."""

import json
import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dlc_runtime import CompileError, Model, RunError

from ._declared import Declared
from ._forms import Forms

# Each holds the weights.
MOST_VARIANTS = 8
# An error names the option that would cure it.
NEEDS_RANKS, NEEDS_SIZES = "with --shape", "with --dim"


class Key(NamedTuple):
    overrides: tuple[str, ...] = ()
    shapes: tuple[tuple[str, tuple[int | None, ...]], ...] = ()


def read_declared(source: Any) -> Declared:
    """Without compiling."""
    from ._compiler import run_command
    from ._sources import as_file

    with as_file(source, None, None) as path:
        listing = run_command("info", os.path.join(".", path), "--onnx-metadata")
    return Declared(json.loads(listing), None)


class Variants:
    """`options` are those of `dlc.compile`. If they fix any size, none is fixed unasked."""

    def __init__(self, source: Any, options: Mapping[str, Any]) -> None:
        self.source = source.SerializeToString() if hasattr(source, "SerializeToString") else source
        self.options = dict(options)
        self._first = Key(tuple(self.options.pop("overrides", ())))
        self._may_fix_sizes = not self.options.get("shapes") and "example_inputs" not in options
        if isinstance(source, str | os.PathLike):
            self.source = Path(source).absolute()
        self._stamp = self._take_stamp()
        self._compiled: dict[Key, tuple[Model, Forms] | str] = {}
        self._lock = threading.Lock()

        self.model: Model | None = None
        try:
            self.model, _ = self._get(self._first)
            self.declared = Declared(self.model._metadata, self.model)
        except CompileError as error:
            if not self._may_fix_sizes or not any(
                x in str(error) for x in (NEEDS_RANKS, NEEDS_SIZES)
            ):
                raise
            try:
                self.declared = read_declared(self.source)
            except CompileError:
                raise error from None
        self._defaults = [each.name for each in self.declared.defaults]

    def _take_stamp(self) -> list[int] | None:
        from ._inputs import take_stamp

        is_file = isinstance(self.source, Path) and self.source.exists()
        return take_stamp(self.source) if is_file else None

    def _compile(self, key: Key) -> tuple[Model, Forms] | str:
        from . import compile

        if self._take_stamp() != self._stamp:
            raise RunError(f"{self.source}: this call needs the file again, but it has changed")
        options: dict[str, Any] = {**self.options, "overrides": key.overrides}
        if key.shapes:
            options["shapes"] = dict(key.shapes)
        try:
            model = compile(self.source, **options)
        except CompileError as error:
            return str(error)
        return model, Forms(model)

    def _get(self, key: Key) -> tuple[Model, Forms]:
        found = self._compiled.get(key)
        if found is None:
            with self._lock:
                found = self._compiled[key] = self._compiled.get(key) or self._compile(key)
                if len(self._compiled) > MOST_VARIANTS:
                    del self._compiled[next(old for old in self._compiled if old != self._first)]
        if isinstance(found, str):
            raise CompileError(found)
        return found

    def _specialize(self, key: Key, feeds: Mapping[str, Any], error: str) -> Key:
        """With a size of its own for each dynamic axis, or else with the call's sizes."""
        is_exact = NEEDS_SIZES in error
        has_other_rank = False
        shapes = []
        for argument in *self.declared.inputs, *self.declared.defaults:
            name, stated = argument.name, self.declared.stated_shapes[argument.name]
            value = feeds.get(name)
            if "seq(" in argument.type and isinstance(value, list | tuple):
                value = value[0] if value else None
            if value is None:
                continue
            shape = tuple(np.shape(value))
            # As in ONNX Runtime, an empty shape in the file says nothing.
            has_other_rank |= stated == [] and shape != ()
            if not stated or len(stated) != len(shape):
                stated = [None] * len(shape)
            fixes = is_exact and "seq(" not in argument.type
            sizes = [
                known if isinstance(known, int) else size if fixes else None
                for known, size in zip(self._apply_dims(stated), shape, strict=True)
            ]
            shapes.append((name, tuple(sizes)))
        if not self._may_fix_sizes or not (is_exact or has_other_rank or NEEDS_RANKS in error):
            return key
        return Key(key.overrides, tuple(shapes))

    def _apply_dims(self, shape: list[Any]) -> list[Any]:
        dims = self.options.get("dims") or {}
        return [dims.get(size, size) for size in shape]

    def run(
        self, feeds: Mapping[str, Any], stop: Callable[[], bool] | None = None
    ) -> dict[str, Any]:
        key = self._first
        if self._defaults:
            given = [name for name in self._defaults if name in feeds and name not in key.overrides]
            key = Key((*key.overrides, *given))
        tried = []
        while True:
            try:
                model, forms = self._get(key)
                if not forms.forms and list not in map(type, feeds.values()):
                    return model.run(feeds, stop=stop)
                encoded, unknown = forms.encode(feeds)
                return forms.decode(model.run(encoded, stop=stop), unknown)
            except (CompileError, RunError) as error:
                tried.append(key)
                key = self._specialize(key, feeds, str(error))
                if key in tried:
                    raise
