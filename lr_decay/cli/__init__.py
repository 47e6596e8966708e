"""The `lr-decay` command."""

from lr_decay.cli.command import main, run

__all__ = ["main", "run"]
