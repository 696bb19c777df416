"""The options of sessions and runs. Those that only tune ONNX Runtime's speed have no effect."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NoReturn

from dlc_runtime import Error

from ._binding import OrtValue

# Each is the start of some keys, as ONNX Runtime's headers list them.
HARMLESS_ENTRIES = (
    "session.disable_prepacking",
    "session.use_env_allocators",
    "session.intra_op",
    "session.inter_op",
    "session.force_spinning_stop",
    "session.dynamic_block_base",
    "session.use_device_allocator_for_initializers",
    "session.use_ort_model_bytes",
    "session.disable_cpu_ep_fallback",
    "memory.enable_memory_arena_shrinkage",
    "disable_synchronize_execution_providers",
)
_seed: int | None = None


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def set_seed(seed: int) -> None:
    """For the random numbers of later sessions."""
    global _seed
    _seed = seed


def get_seed() -> int | None:
    return _seed


def refuse(option: str) -> NoReturn:
    raise Error(f"dlc does not support {option}")


@dataclass(slots=True, eq=False)
class _Options:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict)

    def _add_entry(self, key: str, value: str) -> None:
        is_default = value == "0" or (key, value) == ("session.load_model_format", "ONNX")
        if not is_default and not key.startswith(HARMLESS_ENTRIES):
            refuse(f"the configuration entry {key}={value}")
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"there is no configuration entry {key}")
        return self._entries[key]


@dataclass(slots=True, eq=False)
class SessionOptions(_Options):
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    _initializers: dict[str, OrtValue] = field(default_factory=dict)
    _dims: dict[str, int] = field(default_factory=dict)

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    def add_initializer(self, name: str, value: OrtValue) -> None:
        self._initializers[name] = value

    def add_external_initializers(self, names: list[str], values: list[OrtValue]) -> None:
        self._initializers.update(zip(names, values, strict=True))

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        refuse("fixing a dimension by its denotation; fix it by its name")

    def register_custom_ops_library(self, path: Any) -> None:
        refuse("libraries of custom operators")


@dataclass(slots=True, eq=False)
class RunOptions(_Options):
    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry

    def add_active_adapter(self, adapter: Any) -> None:
        refuse("LoRA adapters")
