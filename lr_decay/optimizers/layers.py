"""Rates that fall from layer to layer."""

import re
from collections.abc import Sequence
from typing import Any

import keras

from lr_decay.optimizers.internals.selection import LayerPattern
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import Share, check


def layer_decay(
    layers: Sequence[keras.Layer], factor: float, top: float | Schedule = 1.0
) -> dict[str, Any]:
    """`lr_multipliers` for fine-tuning, by which earlier layers learn more slowly than later ones.

    Of n layers, layer i gets `top * factor ** (n - 1 - i)` (Howard and Ruder, 2018,
    https://arxiv.org/abs/1801.06146). A layer stands for all the variables inside it, whatever
    their names are. Variables outside `layers` keep the factor 1.

    Args:
        layers: Layers, blocks or whole models, from the input side on.
        factor: Each one's rate as a share of the next one's.
        top: The last one's multiplier. A Schedule that starts at 0 thaws them all later.

    >>> blocks = [keras.layers.Dense(4, name=f"block_{i}") for i in range(3)]
    >>> list(layer_decay(blocks, 0.5).values())
    [0.25, 0.5, 1.0]
    """
    layers, factor = check("layers", layers, Sequence[keras.Layer]), check("factor", factor, Share)
    multipliers: dict[str, Any] = {}
    for index, layer in enumerate(layers):
        # Layers of different nested models may share a name, and the keys must differ.
        text = f"(^|/){re.escape(layer.name)}/"
        pattern = LayerPattern(f"{text}(?#{index})" if text in multipliers else text)
        pattern.layer = layer
        multipliers[pattern] = top * factor ** (len(layers) - 1 - index)
    return multipliers
