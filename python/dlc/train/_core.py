"""Takes steps with the library that `dlc --train` compiles."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array, Arrays, TensorInfo, check_names
from .._errors import CompileError, DataError, LoadError, RunError
from .._inputs import InputFiles, Locate, Snapshot
from .._native import Model
from ._names import IGNORED_LABEL, LOSS, RATE, SEED, STATE, TARGET, Inputs
from ._notes import DataNotes
from ._optimizers import Optimizer, make_optimizer
from ._ranks import Ranks


class Stepper:
    """A model with its loss, its optimiser and the state of both, one batch at a time."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        loss: str | None = None,
        optimizer: Optimizer | None = None,
        *,
        freeze: str | Sequence[str] = (),
        unfreeze: str | Sequence[str] = (),
        class_axis: int | None = None,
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
        """The options are those of the command line. `communicator` is one of mpi4py's.

        What is not given, here or to `fit`, is what the `train` block of a .dl file says.
        """
        from .._compiler import is_language_file, list_options, read_settings
        from .._cuda import find_architecture

        self._settings = read_settings(model)
        loss = loss or self._settings.get("loss")
        if loss is None:
            raise CompileError(f"{model}: name a loss, such as 'cross_entropy' or 'mse'")
        optimizer = optimizer or make_optimizer(self._settings)
        self._is_onnx = not is_language_file(model)
        self._source_options = list_options(dims, shapes, seed=None if self._is_onnx else seed)
        self._first_weights = None if weights is None else Path(weights).absolute()
        self.loss, self.seed, self.lr = loss, seed, optimizer.lr
        self.ranks = Ranks(communicator)
        self._path, self._threads, self._device = Path(model).absolute(), threads or 0, device
        self._options = list_options(
            None,
            None,
            typical_dims,
            target=target,
            cpu=cpu,
            gpu=gpu or (find_architecture(device) if target == "cuda" else None),
            precision=precision,
            train=True,
            loss=loss,
            freeze=freeze,
            unfreeze=unfreeze,
            class_axis=class_axis,
            **optimizer.options(),
        )
        with self._build(lambda path: path, self.ranks.count > 1) as (library, files):
            self._load(library)
        self._snapshot = Snapshot(files)
        self._set_seed()

        metadata = self._model._metadata
        self.trained: tuple[str, ...] = tuple(json.loads(metadata["trained"]))
        self.frozen: tuple[str, ...] = self._model._built_in
        self.class_axis = int(metadata["class_axis"]) if loss == "cross_entropy" else None
        self._notes = DataNotes()
        self._notes.adopt(metadata)
        self._has_shown_parameters = False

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
        return build_library(locate(self._path), options + ["--gradients"] * with_gradients)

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
        if not isinstance(inputs, Mapping) and len(self.inputs) == 1:
            return {self.inputs[0].name: inputs}
        if not isinstance(inputs, dict) or len(inputs) != len(self.inputs):
            check_names(inputs, self.inputs)
        return dict(inputs)

    def _feed(self, inputs: Inputs, target: Any) -> dict[str, Any]:
        feeds = self._name(inputs)
        if (target is None) != (self.target is None):
            raise RunError(f"the loss {self.loss!r} takes {'a' if self.target else 'no'} target")
        if self.target:
            feeds[TARGET] = fit_target(np.asarray(target), self.target)
        return feeds

    def _count_terms(self, feeds: Mapping[str, Any]) -> int:
        """What the loss of a batch is a mean over."""
        if self.loss == "cross_entropy":
            return int(np.count_nonzero(feeds[TARGET] != IGNORED_LABEL))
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
        if self.ranks.count == 1:
            feeds = self._feed(inputs, target)
            feeds[RATE] = rate
            return float(self._functions["step"].run(feeds)[LOSS])

        with self.ranks.failing_together():
            feeds = self._feed(inputs, target)
            count = self._count_terms(feeds)
            own = self._call("gradients", feeds) if count else None
        mean = self.ranks.average(own, count, self._functions["gradients"].outputs)
        loss = float(mean.pop(LOSS))
        if not math.isfinite(loss):
            raise RunError("the loss is NaN or infinite, so no step was taken")
        self._call("update", mean | {RATE: rate})
        return loss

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

    def _read(self, with_optimizer: bool = True) -> Arrays:
        arrays = {}
        for name, (index, info) in self._variables.items():
            if with_optimizer or not name.startswith(STATE):
                arrays[name] = np.empty([int(size) for size in info.shape], info.dtype)
                self._model._read(index, arrays[name])
        return arrays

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
        from ._checkpoints import write_weights

        path = Path(path)
        if not self._is_onnx and path.suffix != ".safetensors":
            raise DataError(f"{path}: the weights of a .dl file go to a .safetensors file")
        with self.ranks.failing_together():
            if self.ranks.rank == 0 and path.suffix == ".safetensors":
                write_weights(path, self.parameters(), self._notes)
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
