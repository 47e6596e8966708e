"""Whether a framework is recording this code rather than running it. Imports no framework.

Every `step()` of a scheduler asks, so what is needed of each framework is looked up only once.
"""

import contextlib
import importlib
from collections.abc import Callable
from sys import modules
from typing import Any

_tf_graphs: Any = None
"""The graphs being built. It is private, but `inside_function` alone takes as long as a step."""
_jax_trace: Any = None
_no_jax_trace: type | None = None


def in_tf_graph() -> bool:
    return "tensorflow" in modules and not modules["tensorflow"].executing_eagerly()


def in_jax_trace() -> bool:
    return in_any_trace(tensorflow=False)


def in_any_trace(tensorflow: bool = True) -> bool:
    """A v1 graph does not count: its user's loop runs as plain Python."""
    global _tf_graphs, _jax_trace, _no_jax_trace
    if tensorflow and "tensorflow" in modules:
        if _tf_graphs is None:
            _tf_graphs = modules["tensorflow.python.framework.ops"]._default_graph_stack
        if _tf_graphs.stack and modules["tensorflow"].inside_function():
            return True
    if _jax_trace is None:
        if "jax" not in modules:
            return False
        _no_jax_trace, _jax_trace = _find_jax_traces()
    return type(_jax_trace(())) is not _no_jax_trace


def _find_jax_traces() -> tuple[type, Callable[..., object]]:
    """The type of JAX's trace outside all others, and the function that gives the running one.

    TensorFlow imports whichever JAX is installed, so no release of it may make this raise.
    """
    for home in ("jax.extend.core", "jax.core"):  # It moved in JAX 0.10.
        with contextlib.suppress(ImportError, AttributeError, TypeError):
            top_trace = importlib.import_module(home).find_top_trace
            with modules["jax"].core.eval_context():
                return type(top_trace(())), top_trace
    return tuple, tuple  # Never finds a trace.
