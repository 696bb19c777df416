import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ._arrays import TensorInfo

class Model:
    def __init__(self, path: str | os.PathLike[str], threads: int, /) -> None: ...
    @property
    def inputs(self) -> tuple[TensorInfo, ...]: ...
    @property
    def outputs(self) -> tuple[TensorInfo, ...]: ...
    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]: ...
