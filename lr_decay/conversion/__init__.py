"""Other libraries' objects as Schedules, without importing those libraries."""

from lr_decay.conversion.dispatch import convert

__all__ = ["convert"]
