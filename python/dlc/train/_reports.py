"""Shows how training goes: on standard error, and in logs for TensorBoard."""

import os
import sys
from collections.abc import Sequence
from typing import Any, Literal

from tqdm import tqdm


class Reporter:
    def __init__(
        self, prints: bool, log_dir: str | os.PathLike[str] | Literal[False] | None
    ) -> None:
        self.prints = prints
        self.bar: tqdm[Any] | None = None
        self.log: Any = None
        if log_dir:
            from ._tensorboard import Log

            self.log = Log(log_dir)

    def __enter__(self) -> "Reporter":
        return self

    def __exit__(self, *_: object) -> None:
        self._close_bar()
        if self.log:
            self.log.close()

    def show_parameters(self, trained: Sequence[str], frozen: Sequence[str]) -> None:
        for title, names in (("trained", trained), ("frozen", frozen)):
            if self.prints and names:
                print(title, abridge(names), sep="  ", file=sys.stderr)

    def start_epoch(self, epoch: int, epochs: int, batch: int, batches: int) -> None:
        self.epoch, self.step = epoch, (epoch - 1) * batches + batch
        self.title = f"epoch {epoch}/{epochs}"
        if self.prints and sys.stderr.isatty():
            self.bar = tqdm(
                desc=self.title, total=batches, initial=batch, unit="batch", leave=False
            )

    def end_step(self, loss: float) -> None:
        self.step += 1
        if self.bar is not None and self.bar.update():
            self.bar.set_postfix(loss=f"{loss:.4g}")
        if self.log and self.step % 10 == 0:
            self.log.add({"batch/loss": loss}, self.step)

    def end_epoch(self, figures: dict[str, float]) -> None:
        self._close_bar()
        if self.prints:
            print(self.title, describe(figures), sep="  ", file=sys.stderr, flush=True)
        if self.log:
            self.log.add({f"epoch/{name}": value for name, value in figures.items()}, self.epoch)

    def _close_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None


def describe(figures: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.4g}" for name, value in figures.items())


def abridge(names: Sequence[str], shown: int = 12) -> str:
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest
