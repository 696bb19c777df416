import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._arrays import TensorInfo

class Model:
    def __init__(
        self,
        path: str | os.PathLike[str],
        threads: int,
        device: int,
        weights: str | os.PathLike[str] | None,
        /,
    ) -> None: ...
    @property
    def inputs(self) -> tuple[TensorInfo, ...]: ...
    @property
    def outputs(self) -> tuple[TensorInfo, ...]: ...
    @property
    def device(self) -> int | None: ...
    def run(self, inputs: Mapping[str, Any], *, stream: Any = None) -> dict[str, Any]: ...
    def _run_on_device(
        self, inputs: list[Any], stream: int, make_output: Callable[[int, list[int], int], Any], /
    ) -> dict[str, Any]: ...

def read_capsule(
    capsule: object, /
) -> tuple[int, tuple[int, int], list[int], list[int], object]: ...
def make_exporter(
    owner: object, address: int, shape: Sequence[int], code: int, bits: int, device: int, /
) -> Any: ...
