"""Schedulers that you step by hand, with Paddle's names, signatures and conventions."""

from lr_decay.stateful.cycles import (
    CosineAnnealingDecay,
    CosineAnnealingWarmRestarts,
    CyclicLR,
    OneCycleLR,
)
from lr_decay.stateful.decays import (
    ExponentialDecay,
    InverseTimeDecay,
    LinearLR,
    MultiStepDecay,
    NaturalExpDecay,
    NoamDecay,
    PiecewiseDecay,
    PolynomialDecay,
    StepDecay,
)
from lr_decay.stateful.factories import build_lr_scheduler, build_scheduler
from lr_decay.stateful.lambdas import LambdaDecay, MultiplicativeDecay
from lr_decay.stateful.plateau import ReduceOnPlateau
from lr_decay.stateful.scheduler import Scheduler, StateError
from lr_decay.stateful.warmup import LinearWarmup

__all__ = [
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LambdaDecay",
    "LinearLR",
    "LinearWarmup",
    "MultiStepDecay",
    "MultiplicativeDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "Scheduler",
    "StateError",
    "StepDecay",
    "build_lr_scheduler",
    "build_scheduler",
]
