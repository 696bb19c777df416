"""`InferenceSession`."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from dlc_runtime import DeviceArray, Error, RunError

from .._declared import NodeArg
from .._variants import Variants, read_declared
from ._binding import IOBinding, OrtValue, unwrap
from ._options import RunOptions, SessionOptions, get_seed, refuse
from ._providers import CPU, CUDA, Providers, choose_gpu

Names = Sequence[str] | None


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Compiles a model. Further keyword arguments are those of `dlc.compile`."""

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        enable_fallback: bool = True,
        disabled_optimizers: Any = None,
        **options: Any,
    ) -> None:
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._source = path_or_bytes
        self._model_path = os.fspath(path_or_bytes) if is_path else None
        self._sess_options = sess_options or SessionOptions()
        # They may be ONNX Runtime's own, which has only the public members.
        for name in "enable_profiling", "optimized_model_filepath":
            if getattr(sess_options, name, None):
                refuse(f"the session option {name}")
        entries = getattr(sess_options, "_entries", {})
        self._falls_back = enable_fallback and entries.get("session.disable_cpu_ep_fallback") != "1"
        added = getattr(sess_options, "_initializers", {})
        self._initializers = {name: unwrap(value) for name, value in added.items()}

        self._options = {
            "threads": getattr(sess_options, "intra_op_num_threads", 0),
            "seed": get_seed(),
        } | options
        self._options["overrides"] = [*options.get("overrides", ()), *added]
        if dims := getattr(sess_options, "_dims", {}):
            # ONNX Runtime passes over names that the model lacks.
            names = {size for each in read_declared(self._source).inputs for size in each.shape}
            known = {name: size for name, size in dims.items() if name in names}
            self._options["dims"] = known | dict(options.get("dims") or {})
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        from dlc_runtime._cuda import get_gpu

        device = choose_gpu(providers, provider_options)
        if device is not None:
            try:
                get_gpu(device)
                self._variants = Variants(
                    self._source, self._options | {"target": "cuda", "device": device}
                )
            except Error as error:
                if not self._falls_back:
                    raise
                warnings.warn(f"the model runs on the CPU: {error}", stacklevel=3)
                device = None
        if device is None:
            self._variants = Variants(self._source, self._options)

        self.model = self._variants.model
        self._providers = [CPU] if device is None else [CUDA, CPU]
        self._provider_options = [{}] if device is None else [{"device_id": str(device)}, {}]
        self._output_names = [each.name for each in self._variants.declared.outputs]

    def enable_fallback(self) -> None:
        self._falls_back = True

    def disable_fallback(self) -> None:
        self._falls_back = False

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return dict(zip(self._providers, self._provider_options, strict=True))

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_inputs(self) -> list[NodeArg]:
        return _copy(self._variants.declared.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _copy(self._variants.declared.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _copy(self._variants.declared.defaults)

    def get_modelmeta(self) -> ModelMetadata:
        entries = dict(self._variants.declared.metadata)
        producer, graph, domain, description, graph_description, version = (
            entries.pop(f"onnx.{name}", "") for name in ModelMetadata._fields[:-1]
        )
        number = int(version or 2**63 - 1)
        return ModelMetadata(
            producer, graph, domain, description, graph_description, number, entries
        )

    def _run(
        self, output_names: Names, feeds: Mapping[str, Any], options: RunOptions | None
    ) -> list[Any]:
        for name in output_names or ():
            if name not in self._output_names:
                raise RunError(
                    f"the model has no output {name!r}; its outputs are {self._output_names}"
                )
        if self._initializers or OrtValue in map(type, feeds.values()):
            feeds = self._initializers | {name: unwrap(value) for name, value in feeds.items()}
        if options and options.terminate:
            raise RunError("the run was stopped")
        outputs = self._variants.run(feeds, (lambda: options.terminate) if options else None)
        return [outputs[name] for name in output_names or self._output_names]

    def run(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        results = self._run(output_names, input_feed, run_options)
        if len(self._providers) == 1:
            return results
        return [each.numpy() if isinstance(each, DeviceArray) else each for each in results]

    def run_with_ort_values(
        self,
        output_names: Names,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self._run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        def work() -> None:
            try:
                results, message = self.run(output_names, input_feed, run_options), ""
            except Error as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._places:
            raise RunError("no output is bound")
        iobinding._keep(self._run(list(iobinding._places), iobinding._inputs, run_options))


def _copy(arguments: list[NodeArg]) -> list[NodeArg]:
    """Applications write into the shapes."""
    return [each._replace(shape=list(each.shape)) for each in arguments]
