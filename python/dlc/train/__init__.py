"""Training: `_core` takes steps, `_fit` runs epochs of them, and `_trainer` joins the two."""

from ._optimizers import SGD, Adam, AdamW
from ._trainer import Trainer

__all__ = ["SGD", "Adam", "AdamW", "Trainer"]
