"""The choice of meta-optimizers."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from lr_decay.config.errors import unknown
from lr_decay.optimizers.gradient_merge import GradientMerge
from lr_decay.optimizers.layerwise import LAMB, LARS
from lr_decay.optimizers.loss_scale import LossScale
from lr_decay.optimizers.meta import MetaOptimizer, Optimizer, nest_of
from lr_decay.schedules.arguments import PositiveCount, check

Switch: TypeAlias = bool | Mapping[str, Any]
Requests: TypeAlias = dict[type[MetaOptimizer], dict[str, Any]]

_SWITCHES: dict[type[MetaOptimizer], str] = {LossScale: "loss_scale", LARS: "lars", LAMB: "lamb"}


@dataclasses.dataclass(frozen=True)
class Strategy:
    """Which kinds of MetaOptimizer `build_optimizer` puts around the Keras optimizer.

    A switch is true, false, or a dict of its kind's arguments. `extra` maps your own kinds to
    such switches.

    >>> strategy = Strategy(gradient_merge_steps=4, loss_scale={"initial_scale": 8.0})
    >>> list(strategy.requests().values())
    [{'initial_scale': 8.0}, {'steps': 4, 'mode': 'mean'}]
    """

    gradient_merge_steps: int = 1
    loss_scale: Switch = False
    lars: Switch = False
    lamb: Switch = False
    gradient_merge_mode: Literal["mean", "sum"] = "mean"
    extra: Mapping[type[MetaOptimizer], Switch] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        check("gradient_merge_steps", self.gradient_merge_steps, PositiveCount)
        check("gradient_merge_mode", self.gradient_merge_mode, Literal["mean", "sum"])
        for kind in check("extra", self.extra, Mapping):
            if not (isinstance(kind, type) and issubclass(kind, MetaOptimizer)):
                raise TypeError(f"The keys of extra must be MetaOptimizer classes, got {kind!r}.")
        self.requests()

    def requests(self) -> Requests:
        """Each requested kind with its arguments."""
        merge = {"steps": self.gradient_merge_steps, "mode": self.gradient_merge_mode}
        switches = {
            **{kind: getattr(self, field) for kind, field in _SWITCHES.items()},
            GradientMerge: self.gradient_merge_steps > 1 and merge,
            **self.extra,
        }
        requests = {}
        for kind, switch in switches.items():
            name = _SWITCHES.get(kind, kind.__name__)
            if isinstance(switch, Mapping):
                for key in switch.keys() - _defaults(kind).keys():
                    raise unknown(f"{name} option", key, _defaults(kind))
                requests[kind] = dict(switch)
            elif check(name, switch, bool):
                requests[kind] = {}
        return requests

    @classmethod
    def of(cls, optimizer: Optimizer) -> "Strategy":
        """The strategy that `optimizer` carries out, read from its nest."""
        fields: dict[str, Any] = {"extra": {}}
        for member in nest_of(optimizer):
            kind = type(member)
            if kind is GradientMerge:
                fields.update(gradient_merge_steps=member.steps, gradient_merge_mode=member.mode)
            elif kind in _SWITCHES:
                fields[_SWITCHES[kind]] = _switch_of(member)
            elif isinstance(member, MetaOptimizer) and not kind.__module__.startswith("lr_decay."):
                fields["extra"][kind] = _switch_of(member)
        return cls(**fields)


def _defaults(kind: type[MetaOptimizer]) -> dict[str, Any]:
    _, *parameters = inspect.signature(kind).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters}


def _switch_of(member: MetaOptimizer) -> Switch:
    defaults = _defaults(type(member))
    return {key: value for key, value in member.options().items() if value != defaults[key]} or True
