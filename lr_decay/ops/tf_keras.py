"""tf_keras's optimizers call a plain callable once and keep the value. This prevents that."""

import functools
import sys
from typing import Any


class LiveInTfKeras:
    """Passes for tf_keras's `LearningRateSchedule`, which is called for every update.

    A real base class would need tf_keras at import time. `isinstance` also asks `__class__`, which
    works whenever the user imports it. A subclass's `__call__` must take the optimizer's step.
    """

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        optimizers = getattr(sys.modules.get("tf_keras"), "optimizers", None)
        kind: type = type(self)
        return _with_base(kind, optimizers.schedules.LearningRateSchedule) if optimizers else kind

    def __reduce__(self) -> tuple[Any, ...]:
        # The default refuses an object whose `__class__` is not its type.
        return object.__new__, (type(self),), self.__getstate__()


@functools.cache
def _with_base(kind: type, base: type) -> type:
    return type(kind.__name__, (kind, base), {"__module__": kind.__module__})
