"""Whether a framework is recording this code rather than running it. Imports no framework."""

import functools
import sys
from collections.abc import Callable


def in_tf_graph() -> bool:
    tensorflow = sys.modules.get("tensorflow")
    return tensorflow is not None and not tensorflow.executing_eagerly()


def in_tf_function() -> bool:
    tensorflow = sys.modules.get("tensorflow")
    return tensorflow is not None and tensorflow.inside_function()


def in_jax_trace() -> bool:
    if "jax" not in sys.modules:
        return False
    current, untraced = _jax_trace_states()
    return current() != untraced


@functools.cache
def _jax_trace_states() -> tuple[Callable[[], object], object]:
    import jax.extend

    with jax.core.eval_context():
        return jax.extend.core.get_opaque_trace_state, jax.extend.core.get_opaque_trace_state()
