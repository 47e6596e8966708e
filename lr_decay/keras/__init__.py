"""Schedules in Keras 3, on any back end. Import this before you load a model that uses them."""

from lr_decay.keras.changes import cool_down, set_schedule
from lr_decay.keras.fit_to_run import FitToRun
from lr_decay.keras.logger import LearningRateLogger
from lr_decay.keras.plateau import ReduceOnPlateau
from lr_decay.keras.rate_finder import RangeTest, find_learning_rate
from lr_decay.keras.schedule import KerasSchedule
from lr_decay.keras.step_scheduler import StepScheduler

__all__ = [
    "FitToRun",
    "KerasSchedule",
    "LearningRateLogger",
    "RangeTest",
    "ReduceOnPlateau",
    "StepScheduler",
    "cool_down",
    "find_learning_rate",
    "set_schedule",
]
