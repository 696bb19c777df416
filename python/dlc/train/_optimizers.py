"""The optimisers' settings, with PyTorch's names and defaults. All but `lr` are compiled in."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Optimizer:
    lr: float = 1e-3
    _: KW_ONLY
    weight_decay: float = 0
    clip_norm: float | None = None
    """The largest norm of all gradients together."""
    sparse: bool = False
    """Whether a table's rows that have no gradient stay as they are, with their moments."""
    lr_factors: Mapping[str, float] = field(default_factory=dict)
    weight_decays: Mapping[str, float] = field(default_factory=dict)
    """Both are by a pattern for parameters' names. The last that matches counts."""

    def options(self) -> dict[str, Any]:
        return {
            "weight_decay": self.weight_decay,
            "clip_norm": self.clip_norm,
            "sparse": self.sparse,
            "lr_factor": [f"{key}={value}" for key, value in self.lr_factors.items()],
            "group_decay": [f"{key}={value}" for key, value in self.weight_decays.items()],
        }


@dataclass(frozen=True)
class SGD(Optimizer):
    momentum: float = 0
    nesterov: bool = False

    def options(self) -> dict[str, Any]:
        own = {"optimizer": "sgd", "momentum": self.momentum, "nesterov": self.nesterov}
        return super().options() | own


@dataclass(frozen=True)
class Adam(Optimizer):
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8

    def options(self) -> dict[str, Any]:
        beta1, beta2 = self.betas
        own = {"optimizer": "adam", "beta1": beta1, "beta2": beta2, "epsilon": self.eps}
        return super().options() | own


@dataclass(frozen=True)
class AdamW(Adam):
    _: KW_ONLY
    weight_decay: float = 0.01

    def options(self) -> dict[str, Any]:
        return super().options() | {"optimizer": "adamw"}


def make_optimizer(settings: Mapping[str, Any]) -> Optimizer:
    """From the names of its fields. What an optimiser does not have is passed over."""
    kinds: dict[str, type[Optimizer]] = {"sgd": SGD, "adam": Adam, "adamw": AdamW}
    kind = kinds[settings.get("optimizer", "adam")]
    return kind(
        **{each.name: settings[each.name] for each in fields(kind) if each.name in settings}
    )
