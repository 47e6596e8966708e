"""Makes this library's callbacks right in whatever order they are listed.

Keras calls callbacks in the user's order and gives them no handle on the list. So this module
finds the list on the call stack. It holds all that these callbacks know of Keras's insides.
"""

import inspect
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import keras

Callback: TypeAlias = keras.callbacks.Callback
_SAVERS = (keras.callbacks.BackupAndRestore, keras.callbacks.ModelCheckpoint)


def _running_list() -> keras.callbacks.CallbackList:
    """The list that is calling us, or an empty one if a callback is called by hand."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), keras.callbacks.CallbackList):
        frame = frame.f_back
    return frame.f_locals["self"] if frame else keras.callbacks.CallbackList()


def listed(kind: type) -> list[Any]:
    """The running callbacks of that kind."""
    return [callback for callback in _running_list().callbacks if isinstance(callback, kind)]


def go_first(callback: Callback) -> None:
    running = _running_list()
    # A new list, since Keras is iterating over the old one.
    running.callbacks = sorted(running.callbacks, key=lambda other: other is not callback)


def go_before_saving(
    callback: Callback, review: Callable[[dict[str, Any]], None], every: Literal["epoch", "batch"]
) -> None:
    """Runs `callback` after all that may add a metric, and before Keras's checkpoint callbacks.

    A user's own callback may save too, so `review` gets the logs ahead of each of them.
    """
    hook = {"epoch": "on_epoch_end", "batch": "on_train_batch_end"}[every]
    reminder = keras.callbacks.LambdaCallback(**{hook: lambda _, logs: review(logs or {})})
    reminder.reminds = callback
    running = _running_list()
    others = [c for c in running.callbacks if callback not in (c, getattr(c, "reminds", None))]
    early = [step for c in others if not isinstance(c, _SAVERS) for step in (reminder, c)]
    running.callbacks = [*early, callback, *(c for c in others if isinstance(c, _SAVERS))]


def keep_logged_rate_in_tensorboard() -> None:
    """TensorBoard would overwrite the logs' `learning_rate` with the rate of the next update."""
    for board in listed(keras.callbacks.TensorBoard):
        board._collect_learning_rate = lambda logs: logs
