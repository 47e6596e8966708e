"""examples/recipe.yaml, and the rates that it stands for, worked out without the library."""

import math
from pathlib import Path

import numpy as np

PATH = Path(__file__).parents[1] / "examples/recipe.yaml"


def rates(updates):
    warmup = max(math.ceil(updates / 20 - 0.5), 1)
    fall = (1 + np.cos(np.pi * np.arange(updates - warmup) / (updates - warmup))) / 2
    return 3e-4 * np.r_[np.arange(warmup) / warmup, fall]
