"""Keras optimizers that wrap another, and one call that builds the whole nest."""

from lr_decay.optimizers import migration as migration
from lr_decay.optimizers.factory import build_optimizer
from lr_decay.optimizers.from_file import load_optimizer
from lr_decay.optimizers.internals.wrapper import nest_of
from lr_decay.optimizers.kinds.clipping import ClipByGlobalNorm
from lr_decay.optimizers.kinds.gradient_merge import GradientMerge
from lr_decay.optimizers.kinds.l2_decay import L2Decay
from lr_decay.optimizers.kinds.lamb import LAMB
from lr_decay.optimizers.kinds.lars import LARS
from lr_decay.optimizers.kinds.loss_scale import LossScale
from lr_decay.optimizers.kinds.whole_gradients import WholeGradients
from lr_decay.optimizers.layers import layer_decay
from lr_decay.optimizers.meta import MetaOptimizer, find
from lr_decay.optimizers.scheduled import ScheduledOptimizer
from lr_decay.optimizers.strategy import Strategy

__all__ = [
    "LAMB",
    "LARS",
    "ClipByGlobalNorm",
    "GradientMerge",
    "L2Decay",
    "LossScale",
    "MetaOptimizer",
    "ScheduledOptimizer",
    "Strategy",
    "WholeGradients",
    "build_optimizer",
    "find",
    "layer_decay",
    "load_optimizer",
    "nest_of",
]
