"""An eager decay function on Python floats, which is many times quicker than TensorFlow's ops."""

import dataclasses
import functools
from collections.abc import Callable

from lr_decay.ops import Table, Value, is_number, is_tensorflow
from lr_decay.ops.tensorflow import TENSORFLOW, records_gradients
from lr_decay.schedules import Schedule


def rate_on_host(schedule: Schedule, step: Value) -> Callable[[], float | None]:
    """A function that gives the current rate, or None whenever it takes TensorFlow's ops.

    What can be known of the tensors beforehand is asked here, once, and not on each call.
    """
    tensors = {
        name: value
        for name, value in schedule.arguments().items()
        if not (is_number(value) or isinstance(value, bool | Table))
    }
    if not all(is_tensorflow(t) and TENSORFLOW.is_cpu_scalar(t) for t in (step, *tensors.values())):
        return lambda: None
    read_step = TENSORFLOW.reader(step)
    if step.dtype.is_integer and not tensors:
        return lambda: schedule(read_step())

    readers = [TENSORFLOW.reader(tensor) for tensor in tensors.values()]

    @functools.lru_cache(maxsize=1)
    def with_values(*values: float) -> Schedule:
        return dataclasses.replace(schedule, **dict(zip(tensors, values)))  # type: ignore[type-var]

    def rate() -> float | None:
        if records_gradients():
            return None
        try:
            return with_values(*[read() for read in readers])(read_step())
        except ValueError:
            return None  # A value that is out of range gets the same answer as in a graph.

    return rate
