"""Trains a model on whole arrays."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from dlc_runtime import DataError

from ._core import Stepper
from ._examples import Examples
from ._loaders import Batches, Loader, is_loader
from ._metrics import score
from ._names import Inputs, Metric, Schedule


class Trainer(Stepper):
    """A model with its loss, its optimiser and the state of both."""

    def fit(
        self,
        inputs: Inputs,
        target: Any = None,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        shuffle: bool = True,
        validation: float | tuple[Inputs, Any] | Iterable[Any] | None = None,
        patience: int | None = None,
        schedule: str | Schedule | None = None,
        warmup: float | None = None,
        metrics: Sequence[str | Metric] | None = None,
        progress: bool = True,
        log_dir: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> list[dict[str, float]]:
        """Trains on a loader, or arrays with a row per example. Gives each epoch's figures."""
        # Here, so that importing dlc loads neither tqdm nor safetensors.
        from ._fit import Run, make_schedule
        from ._reports import Reporter

        def choose(name: str, given: Any, fallback: Any = None) -> Any:
            return self._settings.get(name, fallback) if given is None else given

        batch_size, patience = choose("batch_size", batch_size), choose("patience", patience)
        validation = choose("validation", validation)
        rates = make_schedule(choose("schedule", schedule, "constant"), choose("warmup", warmup, 0))
        training, held_out = self._to_batches(inputs, target, batch_size), None
        if isinstance(validation, tuple | list):
            held_out = self._to_batches(validation[0], validation[1], batch_size)
        elif is_loader(validation):
            held_out = Loader(self, validation)
        elif validation and isinstance(training, Loader):
            raise DataError("with a loader, give validation a loader or arrays of its own")
        elif validation and isinstance(training, Examples):
            training, held_out = training.split(validation)
        run = Run(self, training, held_out, shuffle, patience, metrics, checkpoint)
        with Reporter(
            self.ranks.rank == 0 and progress, self.ranks.rank == 0 and log_dir
        ) as report:
            if progress and not self._has_shown_parameters:
                report.show_parameters(self.trained, self.frozen)
                self._has_shown_parameters = True
            return run.train(choose("epochs", epochs, 1), rates, report)

    def score(
        self,
        inputs: Inputs,
        target: Any = None,
        *,
        batch_size: int | None = None,
        metrics: Sequence[str | Metric] | None = None,
    ) -> dict[str, float]:
        """The loss and the metrics on whole arrays."""
        return score(self._to_batches(inputs, target, batch_size), metrics)

    def _to_batches(self, inputs: Inputs, target: Any, batch_size: int | None) -> Batches:
        if not is_loader(inputs):
            return Examples(self, inputs, target, batch_size)
        if target is not None or batch_size is not None:
            raise DataError("a loader brings its own targets and batch size")
        return Loader(self, inputs)
