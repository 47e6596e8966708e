"""Reports a rate whose step nothing advances during a Keras `fit`.

Only `fit` knows when an epoch ends, and a step may count epochs. Nor could a compiled step report:
XLA has no way back to Python. So a rate that is read during `fit` finds that call on the stack, and
adds a callback after the user's. The training step stays as it is.
"""

import sys
import threading
import warnings
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

_LIBRARIES = ("keras", "tf_keras")
_PATIENCE_IN_BATCHES = 100
_MAIN_THREAD = threading.main_thread().ident or 0


def running_callbacks() -> Any:
    """The `CallbackList` of the Keras or tf_keras `fit` that this code runs in, or None."""
    found = _callbacks_above(sys._getframe(1))
    if found is None and threading.get_ident() != _MAIN_THREAD:
        # MirroredStrategy runs each replica on a thread of its own.
        found = _callbacks_above(sys._current_frames().get(_MAIN_THREAD))
    return found


def _callbacks_above(frame: FrameType | None) -> Any:
    while frame:
        if frame.f_code.co_name == "fit":
            callbacks = frame.f_locals.get("callbacks")
            if _library_of(callbacks) in _LIBRARIES and hasattr(callbacks, "callbacks"):
                return callbacks
        frame = frame.f_back
    return None


def _library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def add_hooks(callbacks: Any, **hooks: Callable[..., None]) -> None:
    """Has the running `fit` call `hooks`, named as a Callback's methods, after its callbacks."""
    callbacks.callbacks.append(
        sys.modules[_library_of(callbacks)].callbacks.LambdaCallback(**hooks)
    )


class Standstill:
    """Warns with `message` if `read_step()` stays the same for a whole epoch of a `fit`.

    A `fit` of a single epoch is reported after 100 batches. Once the step has moved or has been
    reported, `settled` is true and nothing more happens.
    """

    def __init__(self, read_step: Callable[[], object], message: str) -> None:
        self.settled = False
        self._read_step, self._message = read_step, message
        self._watched: weakref.WeakSet[Any] = weakref.WeakSet()

    def watch(self, callbacks: Any) -> None:
        """Watches the `fit` of `running_callbacks()`, if there is one and it is not watched yet."""
        if callbacks is None or callbacks in self._watched:
            return
        self._watched.add(callbacks)
        start, only_epoch = self._read_step(), callbacks.params.get("epochs") == 1
        an_epoch_has_passed = False

        def check(is_due: bool) -> None:
            if self.settled:
                return
            moved = self._read_step() != start
            self.settled = moved or is_due
            if is_due and not moved:
                warnings.warn(self._message, stacklevel=2)

        def before_batch(batch: int, logs: Any) -> None:
            if an_epoch_has_passed or (only_epoch and batch >= _PATIENCE_IN_BATCHES):
                check(is_due=True)

        def after_epoch(epoch: int, logs: Any) -> None:
            nonlocal an_epoch_has_passed
            # tf_keras calls no batch hooks, unless a callback had one when `fit` began.
            long = only_epoch and (callbacks.params.get("steps") or 0) > _PATIENCE_IN_BATCHES
            check(is_due=an_epoch_has_passed or long)
            an_epoch_has_passed = True

        add_hooks(callbacks, on_train_batch_begin=before_batch, on_epoch_end=after_epoch)
