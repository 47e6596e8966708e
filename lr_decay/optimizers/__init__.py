"""Keras optimizers that wrap another, and one call that builds the whole nest."""

from lr_decay.optimizers.factory import build_optimizer, load_optimizer
from lr_decay.optimizers.gradient_merge import GradientMerge
from lr_decay.optimizers.layerwise import LAMB, LARS
from lr_decay.optimizers.loss_scale import LossScale
from lr_decay.optimizers.meta import MetaOptimizer, find, nest_of
from lr_decay.optimizers.multipliers import RateMultipliers
from lr_decay.optimizers.scheduled import ScheduledOptimizer
from lr_decay.optimizers.strategy import Strategy
from lr_decay.optimizers.transforms import ClipByGlobalNorm, L2Decay, WholeGradients

__all__ = [
    "LAMB",
    "LARS",
    "ClipByGlobalNorm",
    "GradientMerge",
    "L2Decay",
    "LossScale",
    "MetaOptimizer",
    "RateMultipliers",
    "ScheduledOptimizer",
    "Strategy",
    "WholeGradients",
    "build_optimizer",
    "find",
    "load_optimizer",
    "nest_of",
]
