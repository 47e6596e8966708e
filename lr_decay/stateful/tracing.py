"""Whether a framework is recording this code rather than running it. Imports no framework."""

import functools
from collections.abc import Callable
from sys import modules


def in_tf_graph() -> bool:
    return "tensorflow" in modules and not modules["tensorflow"].executing_eagerly()


def in_any_trace() -> bool:
    """A v1 graph does not count: its user's loop runs as plain Python."""
    return ("tensorflow" in modules and modules["tensorflow"].inside_function()) or in_jax_trace()


def in_jax_trace() -> bool:
    if "jax" not in modules:
        return False
    top_trace, untraced = _jax_traces()
    return top_trace(()) is not untraced


@functools.cache
def _jax_traces() -> tuple[Callable[..., object], object]:
    import jax.extend

    with jax.core.eval_context():
        return jax.extend.core.find_top_trace, jax.extend.core.find_top_trace(())
