"""Schedules as plain data, and as YAML or JSON files.

>>> from lr_decay import config
>>> config.from_dict({"type": "cosine", "learning_rate": 0.1, "decay_steps": "5ep"},
...                  steps_per_epoch=100)
Cosine(learning_rate=0.1, decay_steps=500)
"""

from lr_decay.config.data import FORMAT_VERSION, from_dict, split_sizes, to_dict
from lr_decay.config.errors import ConfigError
from lr_decay.config.files import load, read, save

__all__ = [
    "FORMAT_VERSION",
    "ConfigError",
    "from_dict",
    "load",
    "read",
    "save",
    "split_sizes",
    "to_dict",
]
