"""Schedules: immutable values that give a rate for every step, in any framework."""

from lr_decay.schedules import drawing as drawing
from lr_decay.schedules.arguments import Factor, Length, Offset, Positive, Rate, Steps
from lr_decay.schedules.base import Phase, Schedule
from lr_decay.schedules.composition import Chain, Clip, Cooldown, Product, Shift, Warmup
from lr_decay.schedules.cosine import Cosine, CosineRestarts, LinearCosine, NoisyLinearCosine
from lr_decay.schedules.cyclic import Cyclic, OneCycle
from lr_decay.schedules.decays import Exponential, InverseSqrt, InverseTime, NaturalExp, Power
from lr_decay.schedules.drawing import plot
from lr_decay.schedules.interpolated import Interpolated
from lr_decay.schedules.piecewise import PiecewiseConstant
from lr_decay.schedules.ramps import Constant, Linear, Polynomial, Ramp, Rex
from lr_decay.schedules.recipes import warmup_cosine, warmup_linear, warmup_stable_decay

__all__ = [
    "Chain",
    "Clip",
    "Constant",
    "Cooldown",
    "Cosine",
    "CosineRestarts",
    "Cyclic",
    "Exponential",
    "Factor",
    "Interpolated",
    "InverseSqrt",
    "InverseTime",
    "Length",
    "Linear",
    "LinearCosine",
    "NaturalExp",
    "NoisyLinearCosine",
    "Offset",
    "OneCycle",
    "Phase",
    "PiecewiseConstant",
    "Polynomial",
    "Positive",
    "Power",
    "Product",
    "Ramp",
    "Rate",
    "Rex",
    "Schedule",
    "Shift",
    "Steps",
    "Warmup",
    "plot",
    "warmup_cosine",
    "warmup_linear",
    "warmup_stable_decay",
]
