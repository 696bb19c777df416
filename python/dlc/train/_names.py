"""The names that a library which trains gives to its own tensors, and common types."""

from collections.abc import Callable, Mapping
from typing import Any

from .._arrays import Array

STATE, TARGET, RATE, LOSS, SEED = "dlc.", "dlc.target", "dlc.rate", "dlc.loss", "dlc.seed"
IGNORED_LABEL = -100

Inputs = Mapping[str, Any] | Any
"""Arrays by input name, or the array of a model that takes only one."""
Metric = Callable[[Array, Array], float]
Schedule = Callable[[float], float]
