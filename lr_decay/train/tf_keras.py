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
        return _stand_in(kind, optimizers.schedules.LearningRateSchedule) if optimizers else kind

    def __reduce__(self) -> tuple[Any, ...]:
        # The default refuses an object whose `__class__` is not its type.
        return object.__new__, (type(self),), self.__getstate__()


class _StandIn(type):
    """A class that is only for `isinstance`. Calling it builds the real one, which pickles."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.__bases__[0](*args, **kwargs)


@functools.cache
def _stand_in(kind: type, base: type) -> type:
    # A user's subclass may have a metaclass of its own, such as ABCMeta.
    meta = type("StandIn", (_StandIn, type(kind)), {})
    return meta(kind.__name__, (kind, base), {"__module__": kind.__module__})
