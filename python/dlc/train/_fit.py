"""The loop over epochs: schedules, validation, early stopping and resuming."""

import math
import os
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dlc_runtime import DataError, RunError

from ._checkpoints import Progress, read_progress, write_checkpoint
from ._core import Stepper
from ._loaders import Batches
from ._metrics import find_metrics, score
from ._names import Metric, Schedule
from ._reports import Reporter

SCHEDULES: dict[str, Schedule] = {
    "constant": lambda done: 1,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
    "step": lambda done: 0.1 ** math.floor(3 * done),
}
CHECKPOINT_SECONDS = 60.0


def make_schedule(schedule: str | Schedule, warmup: float) -> Schedule:
    """The factor of the learning rate, from the share of all steps that is done."""
    if isinstance(schedule, str) and schedule not in SCHEDULES:
        raise DataError(f"there is no schedule {schedule!r}, only {', '.join(SCHEDULES)}")
    if not 0 <= warmup < 1:
        raise DataError(f"the warm-up is {warmup}, and must be a share of all steps")
    after = SCHEDULES[schedule] if isinstance(schedule, str) else schedule
    return lambda done: done / warmup if done < warmup else after((done - warmup) / (1 - warmup))


class Run:
    def __init__(
        self,
        trainer: Stepper,
        training: Batches,
        held_out: Batches | None,
        shuffle: bool,
        patience: int | None,
        metrics: Sequence[str | Metric] | None,
        checkpoint: str | os.PathLike[str] | None,
    ) -> None:
        if patience is not None and (held_out is None or patience < 1):
            raise DataError(
                "early stopping needs examples for validation, and a patience from 1 up"
            )
        if held_out or metrics:
            find_metrics(next((held_out or training).list_parts()), metrics)
        self.steps = training.count_steps()
        self.trainer, self.training, self.held_out = trainer, training, held_out
        self.shuffle, self.patience, self.metrics = shuffle, patience, metrics
        self.checkpoint = None if checkpoint is None else Path(checkpoint)
        settings = training.describe_order(shuffle) | {"seed": trainer.seed}
        self.progress = Progress(settings)
        if self.checkpoint:
            settings["data"] = [part.find_checksum() for part in (training, held_out) if part]
            if trainer.ranks.share(self.checkpoint.exists()):
                self.progress = read_progress(self.checkpoint, settings)
                trainer.restore(self.checkpoint)
        # Now, so that a path that cannot be written costs no training.
        self._keep()

    def train(self, epochs: int, schedule: Schedule, report: Reporter) -> list[dict[str, float]]:
        trainer, progress = self.trainer, self.progress
        rate = trainer.lr
        if progress.history and self._is_finished(epochs) and trainer.ranks.rank == 0:
            warnings.warn(
                f"{self.checkpoint}: that run ended after epoch {len(progress.history)}, "
                "so nothing more is trained",
                stacklevel=3,
            )
        try:
            while not self._is_finished(epochs):
                self._train_epoch(epochs, lambda done: rate * schedule(done), report)
        except RunError as error:
            raise RunError(f"training stopped at {self.place}: {error}") from None
        finally:
            trainer.lr = rate
        if progress.best:
            trainer._write(progress.best)
        return progress.history

    def _train_epoch(self, epochs: int, get_rate: Schedule, report: Reporter) -> None:
        trainer, progress = self.trainer, self.progress
        epoch = len(progress.history)
        report.start_epoch(epoch + 1, epochs, progress.batch, self.steps)
        for inputs, target, size in self.training.list_steps(epoch, progress.batch, self.shuffle):
            trainer.lr = get_rate((epoch + progress.batch / self.steps) / epochs)
            self.place = f"epoch {epoch + 1}, batch {progress.batch + 1}"
            loss = trainer.step(inputs, target)
            progress.batch += 1
            progress.loss += loss * size
            progress.examples += size
            report.end_step(loss)
            if self.checkpoint and progress.batch < self.steps and self._is_time_to_keep():
                self._keep()

        figures = {"loss": progress.loss / progress.examples, "lr": trainer.lr}
        if self.held_out:
            figures |= {f"val_{k}": v for k, v in score(self.held_out, self.metrics).items()}
        progress.history.append(figures)
        progress.batch, progress.loss, progress.examples = 0, 0, 0
        if self.patience and self._find_best_epoch() == epoch:
            progress.best = trainer._read(with_optimizer=False)
        self._keep()
        report.end_epoch(figures)

    def _find_best_epoch(self) -> int:
        losses = [figures.get("val_loss", math.nan) for figures in self.progress.history]
        return int(np.argmin(np.nan_to_num(losses, nan=math.inf)))

    def _is_finished(self, epochs: int) -> bool:
        done = len(self.progress.history)
        has_stalled = self.patience and done and done - self._find_best_epoch() > self.patience
        return done >= epochs or bool(has_stalled)

    def _is_time_to_keep(self) -> bool:
        return self.trainer.ranks.share(time.monotonic() - self.kept_at >= CHECKPOINT_SECONDS)

    def _keep(self) -> None:
        trainer, self.kept_at = self.trainer, time.monotonic()
        with trainer.ranks.failing_together():
            if self.checkpoint and trainer.ranks.rank == 0:
                write_checkpoint(self.checkpoint, trainer._read(), self.progress, trainer._notes)
