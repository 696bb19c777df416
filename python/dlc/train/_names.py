"""The names that a library which trains gives to its own tensors, and common types."""

from collections.abc import Callable, Mapping
from typing import Any

from dlc_runtime._arrays import Array

STATE, TARGET, RATE, LOSS, SEED = "dlc.", "dlc.target", "dlc.rate", "dlc.loss", "dlc.seed"
# Before the name of a statistic, for its value after a step.
NEXT, STEPS = "dlc.next.", "dlc.step"
# What the export of a PyTorch module gives for a step. The importer knows it.
STEP_OUTPUT = "dlc.step"
# The function that gives what a model's own loss is a mean over.
DIVISOR = "dlc_divisor"
IGNORED_LABEL = -100

Inputs = Mapping[str, Any] | Any
"""Arrays by input name, or the array of a model that takes only one."""
Metric = Callable[[Array, Array], float]
Schedule = Callable[[float], float]
