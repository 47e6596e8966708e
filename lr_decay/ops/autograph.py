"""Keeps AutoGraph out of this library, where it would slow tracing and print warnings."""

from typing import TypeVar

T = TypeVar("T")


def unconverted(function_or_class: T) -> T:
    """Makes AutoGraph call a function, or a class's instances, as plain Python.

    This sets the mark that `tf.autograph.experimental.do_not_convert` sets. The public decorator
    would import TensorFlow, and its wrapper costs more than a whole schedule on each call.
    """
    function_or_class.autograph_info__ = None  # type: ignore[attr-defined]
    return function_or_class
