"""Lets `import onnxruntime`, and the checks that packages make before it, find dlc.ort."""

import importlib.metadata
import sys
from collections.abc import Iterator
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from dlc_runtime import CompileError, Error, RunError

from .. import ort
from ._types import TypeHelper

NAME = "onnxruntime"
ERRORS: dict[str, Any] = {
    **dict.fromkeys(["InvalidArgument", "RuntimeException"], RunError),
    **dict.fromkeys(
        ["InvalidGraph", "InvalidProtobuf", "NoSuchFile", "NotImplemented"], CompileError
    ),
    **dict.fromkeys(["EPFail", "Fail"], Error),
}
CLASSES = {name: getattr(ort, name) for name in ort.__all__}
SUBMODULES: dict[str, dict[str, Any]] = {
    f"{NAME}.capi": {},
    f"{NAME}.capi._pybind_state": CLASSES | ERRORS,
    f"{NAME}.capi.onnxruntime_inference_collection": CLASSES,
    f"{NAME}.capi.onnxruntime_pybind11_state": CLASSES | ERRORS,
    f"{NAME}.transformers": {},
    f"{NAME}.transformers.io_binding_helper": {"TypeHelper": TypeHelper},
}


class Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        texts = {"METADATA": f"Name: {NAME}\nVersion: {ort.__version__}\n", "top_level.txt": NAME}
        return texts.get(filename)

    def locate_file(self, path: Any) -> Path:
        return Path(ort.__file__).parent / path  # type: ignore[no-any-return]


class Finder(importlib.metadata.DistributionFinder, Loader):
    @classmethod
    def install(cls) -> None:
        if sys.modules.get(NAME) is ort:
            return
        if NAME in sys.modules:
            raise Error("ONNX Runtime is imported already; call dlc.ort.install() before that")
        sys.meta_path.insert(0, cls())
        sys.modules[NAME] = ort
        for name in SUBMODULES:
            importlib.import_module(name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in SUBMODULES else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(SUBMODULES[module.__name__])

    def find_distributions(self, context: Any = None) -> Iterator[Distribution]:
        if getattr(context, "name", None) in (None, NAME):
            yield Distribution()
