"""Takes steps with the library that `dlc --train` compiles."""

import json
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from dlc_runtime import CompileError, DataError, LoadError, Model, RunError
from dlc_runtime._arrays import Array, Arrays, TensorInfo, check_names

from .._inputs import InputFiles, Locate, Snapshot
from ._names import DIVISOR, IGNORED_LABEL, LOSS, NEXT, RATE, SEED, STATE, STEPS, TARGET, Inputs
from ._notes import DataNotes
from ._optimizers import Optimizer, make_optimizer
from ._ranks import Ranks


class Stepper:
    """A model with its loss, its optimiser and the state of both, one batch at a time."""

    def __init__(
        self,
        model: Any,
        loss: str | Callable[[Any, Any], Any] | None = None,
        optimizer: Optimizer | None = None,
        *,
        example_inputs: Any = None,
        dynamic_shapes: Any = None,
        freeze: str | Sequence[str] = (),
        unfreeze: str | Sequence[str] = (),
        class_axis: int | None = None,
        class_weights: Sequence[float] | None = None,
        label_smoothing: float | None = None,
        soft_labels: bool = False,
        accumulate: int = 1,
        seed: int = 0,
        weights: str | os.PathLike[str] | None = None,
        communicator: Any = None,
        dims: Mapping[str, int] | None = None,
        typical_dims: Mapping[str, int] | None = None,
        shapes: Mapping[str, Sequence[int | None]] | None = None,
        target: str = "cpu",
        cpu: str = "native",
        gpu: str | None = None,
        precision: str | None = None,
        threads: int | None = None,
        device: int = 0,
    ) -> None:
        """`model` is a path, or a PyTorch module with `example_inputs`.

        The options are those of the command line. `communicator` is one of mpi4py's.
        What is not given, here or to `fit`, is what the `train` block of a .dl file says.
        """
        from dlc_runtime._cuda import find_architecture

        from .._compiler import is_language_file, list_options, read_settings
        from .._sources import is_module

        self._module = model if is_module(model) else None
        if self._module is None and (callable(loss) or example_inputs is not None):
            raise CompileError("example_inputs and a function as the loss are for a PyTorch module")
        self._settings = read_settings(model) if self._module is None else {}
        loss = self._settings.get("loss") if loss is None else loss
        if loss is None:
            raise CompileError("name a loss, such as 'cross_entropy' or 'mse'")
        if accumulate < 1:
            raise CompileError("accumulate must be positive")
        optimizer = optimizer or make_optimizer(self._settings)
        self._is_onnx = self._module is not None or not is_language_file(model)
        self._source_options = list_options(dims, shapes, seed=None if self._is_onnx else seed)
        self._first_weights = None if weights is None else Path(weights).absolute()
        self.loss = loss if isinstance(loss, str) else "output"
        self.seed, self.lr, self.accumulate = seed, optimizer.lr, accumulate
        self.ranks = Ranks(communicator)
        self._parts_per_batch = self.ranks.count * accumulate
        self._threads, self._device = threads or 0, device
        self._class_weights = None if class_weights is None else np.asarray(class_weights, float)
        self._has_soft_labels, self._has_shown_parameters = soft_labels, False
        self._options = list_options(
            None,
            None,
            typical_dims,
            target=target,
            cpu=cpu,
            gpu=gpu or (find_architecture(device) if target == "cuda" else None),
            precision=precision,
            train=True,
            loss=self.loss,
            freeze=freeze,
            unfreeze=unfreeze,
            class_axis=class_axis,
            class_weights=None if class_weights is None else [str(float(x)) for x in class_weights],
            label_smoothing=label_smoothing,
            soft_labels=soft_labels,
            **optimizer.options(),
        )

        self._unexported: tuple[Any, ...] | None = None
        if self._module is None:
            self._compile(Path(model).absolute())
            return
        self._unexported = (
            loss,
            example_inputs,
            dynamic_shapes,
            typical_dims is None and not (dims or shapes),
        )
        if not callable(loss):
            self._export_module(None)

    def __getattr__(self, name: str) -> Any:
        if vars(self).get("_unexported"):
            raise AttributeError("with a function as the loss, give the trainer a target first")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _takes_target(self) -> bool:
        return self._unexported is not None or self.target is not None

    def _start(self, target: Any) -> None:
        """A function as the loss can be traced only with a target."""
        if self._unexported:
            if target is None:
                raise DataError("the loss takes a target")
            self._export_module(np.array(np.asarray(target)))

    def _export_module(self, target: Array | None) -> None:
        from .._compiler import list_options
        from ._module import export_for_training

        loss, example_inputs, dynamic_shapes, takes_sizes = self._unexported or ()
        # The file is needed again for the functions that give gradients.
        self._folder = tempfile.TemporaryDirectory()
        path = Path(self._folder.name, "model.onnx")
        self._exported = export_for_training(
            self._module, path, loss, example_inputs, target, dynamic_shapes
        )
        typical_dims = self._exported.typical_dims if takes_sizes else None
        self._options += list_options(None, None, typical_dims, freeze=self._exported.frozen)
        self._compile(path)
        if self._exported.example:
            # The exporter passes over some arguments of losses.
            feeds, expected = self._exported.example
            actual = float(self._call("evaluate", feeds)[LOSS])
            is_rounded = any(option.startswith("--precision") for option in self._options)
            if not math.isclose(
                actual, expected, rel_tol=0.05 if is_rounded else 1e-3, abs_tol=1e-5
            ):
                raise CompileError(
                    f"the exported loss is {actual:g} on the example, and PyTorch's {expected:g}"
                )
        self._unexported = None

    def _compile(self, path: Path) -> None:
        self._path = path
        with self._build(lambda path: path, self._parts_per_batch > 1) as (library, files):
            self._load(library)
        self._snapshot = Snapshot(files if self._module is None else InputFiles({}, False))
        self._set_seed()
        metadata = self._model._metadata
        self.trained: tuple[str, ...] = tuple(json.loads(metadata["trained"]))
        self.frozen: tuple[str, ...] = self._model._built_in
        self.class_axis = int(metadata["class_axis"]) if self.loss == "cross_entropy" else None
        self._is_sum = metadata.get("reduction") == "sum"
        self._notes = DataNotes()
        self._notes.adopt(metadata)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that the model records for its classes, in the order of their numbers."""
        return tuple(self._notes.classes)

    def _list_source_options(self, locate: Locate) -> list[str]:
        weights = [f"--weights={locate(self._first_weights)}"] if self._first_weights else []
        return self._source_options + weights

    def _build(
        self, locate: Locate, with_gradients: bool
    ) -> AbstractContextManager[tuple[Path, InputFiles]]:
        from .._compiler import build_library

        options = self._list_source_options(locate) + self._options
        options += ["--gradients"] * with_gradients
        return build_library(locate(self._path), options, is_cached=self._module is None)

    def _load(self, library: Path) -> None:
        seed = (self.seed + self.ranks.rank) % 2**64
        try:
            self._model = Model(library, self._threads, self._device, None, seed)
        except RunError as error:
            raise LoadError(*error.args) from None
        self._functions = {name: self._model.function(name) for name in self._model.functions}
        self._variables = {info.name: (i, info) for i, info in enumerate(self._model._parameters)}
        self.inputs, self.outputs = self._model.inputs, self._model.outputs
        given = self._functions["evaluate"].inputs
        self.target = given[-1] if len(given) > len(self.inputs) else None

    def _set_seed(self) -> None:
        if SEED in self._variables:
            self._write({SEED: np.array(self.seed + self.ranks.rank)})

    def _call(self, function: str, feeds: Mapping[str, Any]) -> Arrays:
        """Compiles the functions that give gradients when one is first needed."""
        if function not in self._functions:
            state = self._read()
            with self._snapshot.open() as locate, self._build(locate, True) as (library, _):
                self._load(library)
            self._write(state)
        return self._functions[function].run(feeds)

    # Batches

    def _name(self, inputs: Inputs) -> dict[str, Any]:
        if self._module is not None and isinstance(inputs, tuple):
            inputs = {info.name: x for info, x in zip(self.inputs, inputs, strict=True)}
        if not isinstance(inputs, Mapping) and len(self.inputs) == 1:
            return {self.inputs[0].name: inputs}
        if not isinstance(inputs, dict) or len(inputs) != len(self.inputs):
            check_names(inputs, self.inputs)
        return dict(inputs)

    def _feed(self, inputs: Inputs, target: Any) -> dict[str, Any]:
        self._start(target)
        feeds = self._name(inputs)
        if (target is None) != (self.target is None):
            raise RunError(f"the loss {self.loss!r} takes {'a' if self.target else 'no'} target")
        if self.target:
            feeds[TARGET] = fit_target(np.asarray(target), self.target)
        return feeds

    def _count_terms(self, feeds: Mapping[str, Any]) -> float:
        """What the loss of a batch is a mean over."""
        if self.class_axis is not None and self._has_soft_labels:
            return int(feeds[TARGET].size // max(feeds[TARGET].shape[self.class_axis], 1))
        if self.loss == "cross_entropy":
            labels = feeds[TARGET][feeds[TARGET] != IGNORED_LABEL]
            if self._class_weights is None:
                return len(labels)
            return float(self._class_weights.take(labels, mode="clip").sum())
        if DIVISOR in self._functions:
            return float(self._call(DIVISOR, feeds)["dlc.divisor"].item())
        if self.target and self._module is not None and self.loss == "output":
            return len(feeds[TARGET])
        return int(feeds[TARGET].size) if self.target else len(next(iter(feeds.values())))

    def _can_step_on(self, inputs: Inputs, target: Any) -> bool:
        """As far as the shapes tell."""
        try:
            self._functions["step"]._check_shapes(self._feed(inputs, target) | {RATE: np.zeros(())})
        except RunError:
            return False
        return True

    def step(self, inputs: Inputs, target: Any = None) -> float:
        """Trains on one batch, and gives the loss from before. Each rank brings its own part."""
        if not 0 <= self.lr < math.inf:
            raise RunError(f"the learning rate is {self.lr}")
        rate = np.array(self.lr, np.float64)
        if self._parts_per_batch == 1:
            feeds = self._feed(inputs, target)
            feeds[RATE] = rate
            return float(self._functions["step"].run(feeds)[LOSS])

        with ExitStack() as undoing:
            with self.ranks.failing_together():
                own, count = self._sum_gradients(self._feed(inputs, target), undoing)
            tensors = self._functions["gradients"].outputs
            mean = own if own and self.ranks.count == 1 else self.ranks.average(own, count, tensors)
        if self._is_sum and self.ranks.count > 1:
            parts = int(self.ranks.add_up(np.array([float(own is not None)]))[0])
            mean = {name: x if name.startswith(NEXT) else x * parts for name, x in mean.items()}
        loss = float(mean.pop(LOSS))
        if not math.isfinite(loss):
            raise RunError("the loss is NaN or infinite, so no step was taken")
        self._call("update", mean | {RATE: rate})
        return loss

    def _sum_gradients(
        self, feeds: dict[str, Any], undoing: ExitStack
    ) -> tuple[Arrays | None, float]:
        """The mean over the parts of a batch, and its weight. `undoing` restores the state."""
        parts = [feeds]
        if self.accumulate > 1:
            rows = np.array_split(np.arange(len(next(iter(feeds.values())))), self.accumulate)
            parts = [
                {k: np.asarray(x)[each] for k, x in feeds.items()} for each in rows if len(each)
            ]
        counts = [self._count_terms(part) for part in parts]
        total, mean = sum(counts), dict[str, Array]()
        moving = [x.name for x in self._functions["gradients"].outputs if x.name.startswith(NEXT)]
        state = self._read_some([name.removeprefix(NEXT) for name in moving] + [SEED])
        undoing.callback(self._write, state)

        for position, (part, count) in enumerate(zip(parts, counts, strict=True)):
            if not count:
                continue
            if SEED in state:
                # Or else each part would have the same dropout.
                self._write({SEED: state[SEED] ^ position << 48})
            own = self._call("gradients", part)
            statistics = {name: own.pop(name) for name in moving}
            self._write({name.removeprefix(NEXT): x for name, x in statistics.items()})
            for name, gradient in own.items():
                if count != total and not self._is_sum:
                    gradient *= count / total
                if name in mean:
                    gradient += mean[name]
            mean = own | statistics
        return mean or None, min(total, 1) if self._is_sum else total

    def evaluate(self, inputs: Inputs, target: Any = None) -> float:
        """The loss of one batch, without dropout and with the running statistics."""
        return float(self._call("evaluate", self._feed(inputs, target))[LOSS])

    def predict(self, inputs: Inputs) -> Arrays:
        """The model's outputs, as an exported model would give them."""
        return self._model.run(self._name(inputs))

    def gradients(self, inputs: Inputs, target: Any = None) -> tuple[float, Arrays]:
        """The loss and the gradients that the next step would have. Nothing changes."""
        found = self._call("gradients", self._feed(inputs, target))
        loss = float(found[LOSS])
        return loss, {name: value for name, value in found.items() if not name.startswith(STATE)}

    def input_gradients(self, inputs: Inputs, target: Any = None) -> Arrays:
        """The gradient of what `evaluate` gives, for each input of floats."""
        found = self._call("input_gradients", self._feed(inputs, target))
        del found[LOSS]
        return found

    # State

    def _read_some(self, names: Iterable[str]) -> Arrays:
        arrays = {}
        for name in filter(self._variables.__contains__, names):
            index, info = self._variables[name]
            arrays[name] = np.empty([int(size) for size in info.shape], info.dtype)
            self._model._read(index, arrays[name])
        return arrays

    def _read(self, with_optimizer: bool = True) -> Arrays:
        return self._read_some(
            n for n in self._variables if with_optimizer or not n.startswith(STATE)
        )

    def _write(self, arrays: Mapping[str, Array]) -> None:
        for name, array in arrays.items():
            index, info = self._variables[name]
            self._model._write(index, np.asarray(array, info.dtype, order="C"))

    def _read_frozen(self) -> Arrays:
        with self._snapshot.open() as locate:
            if self._is_onnx:
                from ._export import read_initializers

                return read_initializers(locate(self._path), self.frozen)
            from ._checkpoints import read_first_weights

            options = self._list_source_options(locate)
            return read_first_weights(locate(self._path), options, self.frozen)

    def parameters(self) -> Arrays:
        """Copies of the parameters and running statistics, as the model's file has them."""
        own = self._read(with_optimizer=False)
        return own | self._read_frozen() if self.frozen else own

    def set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Replaces some or all of them, or after an error none."""
        arrays = {name: np.asarray(value) for name, value in parameters.items()}
        frozen = self._read_frozen() if arrays.keys() & set(self.frozen) else {}
        for name, array in arrays.items():
            if name in frozen:
                if not np.array_equal(array, frozen[name]):
                    raise RunError(f"parameter {name!r} is frozen, and so is compiled in")
            elif name not in self._variables:
                raise RunError(f"the model has no parameter {name!r}")
            elif array.shape != (info := self._variables[name][1]).shape or not np.can_cast(
                array.dtype, info.dtype, "same_kind"
            ):
                raise RunError(
                    f"parameter {name!r} is {info.dtype}{list(info.shape)}, "
                    f"not {array.dtype}{list(array.shape)}"
                )
        self._write({name: array for name, array in arrays.items() if name not in frozen})

    def copy_to(self, module: Any) -> None:
        """Writes what training changes into a PyTorch module's tensors of the same names."""
        from ._module import copy_parameters

        arrays = self._read(with_optimizer=False)
        if self._module is not None:
            batches = self._read_some([STEPS])[STEPS] * self.accumulate
            arrays |= {
                name: np.array(first + batches) for name, first in self._exported.counters.items()
            }
        copy_parameters(arrays, module)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a checkpoint. Of several ranks, the first does."""
        with self.ranks.failing_together():
            if self.ranks.rank == 0:
                self._model._save(path)

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Reads a checkpoint, or a safetensors file of weights."""
        from ._checkpoints import read_metadata

        self._model._restore(path)
        self._notes.adopt(read_metadata(Path(path)))
        if SEED in self._variables and self.ranks.count > 1:
            seed = np.empty((), np.int64)
            self._model._read(self._variables[SEED][0], seed)
            self._write({SEED: self.ranks.share(seed) + self.ranks.rank})

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the ONNX model with the parameters as they are now; or a .safetensors file."""
        from .._compiler import run_compiler
        from .._files import temporary_folder
        from ._checkpoints import write_weights

        path = Path(path)
        if not self._is_onnx and path.suffix not in (".safetensors", ".onnx"):
            raise DataError(f"{path}: the weights of a .dl file go to a .safetensors or .onnx file")
        with self.ranks.failing_together():
            if self.ranks.rank == 0 and path.suffix == ".safetensors":
                write_weights(path, self.parameters(), self._notes)
            elif self.ranks.rank == 0 and not self._is_onnx:
                with self._snapshot.open() as locate, temporary_folder() as folder:
                    write_weights(
                        weights := folder / "weights.safetensors", self.parameters(), self._notes
                    )
                    run_compiler(
                        locate(self._path),
                        path.absolute(),
                        [*self._source_options, f"--weights={weights}"],
                    )
            elif self.ranks.rank == 0:
                from ._export import export

                with self._snapshot.open() as locate:
                    export(locate(self._path), self._read(with_optimizer=False), path, self._notes)


def fit_target(target: Array, info: TensorInfo) -> Array:
    """Converts numbers, and adds or drops a last axis of size 1."""
    if target.ndim == len(info.shape) + 1 and target.shape[-1] == 1:
        target = target[..., 0]
    elif target.ndim == len(info.shape) - 1 and info.shape[-1] == 1:
        target = target[..., None]
    return convert(target, info.dtype, "the target")


def convert(array: Array, dtype: np.dtype[Any], what: str) -> Array:
    """Only floats may be rounded."""
    if array.dtype == dtype:
        return array
    if array.dtype.kind not in "biuf":
        raise DataError(f"{what} must hold numbers, not {array.dtype}")
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(dtype)
    if dtype.kind in "biu" and (changed := converted != array).any():
        raise DataError(f"{what} holds {array[changed].flat[0]}, but the model needs {dtype}")
    return converted
