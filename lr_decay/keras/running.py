"""The `fit` that a callback runs in. All that the callbacks know of Keras's insides is here.

Keras calls callbacks in the user's order, and gives them no handle on the list. Ours must see the
logs before a callback that was listed earlier reads them or saves. So they find the list on the
call stack and add hooks of their own to it. The user's callbacks stay in their order.
"""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import keras
from keras.callbacks import Callback, CallbackList

from lr_decay.optimizers.internals import keras_private
from lr_decay.train import standstill

Hooks: TypeAlias = Mapping[str, Callable[..., None]]
"""Functions under the names of a Callback's methods."""

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class _Added(Callback):
    def __init__(self, owner: Callback, hooks: Hooks) -> None:
        super().__init__()
        self.owner = owner
        self.__dict__.update(hooks)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        """Keras's would make a second call, in every batch."""

    on_train_batch_end = on_train_batch_begin


def _outermost() -> CallbackList:
    """The list that `fit` or a user's loop calls, or an empty one if neither is calling us."""
    return standstill.running_callbacks() or keras_private.caller(CallbackList) or CallbackList()


def _lists(callbacks: CallbackList) -> Iterator[CallbackList]:
    yield callbacks
    for callback in callbacks.callbacks:
        if isinstance(callback, CallbackList):
            yield from _lists(callback)


def listed(kind: Any = Callback) -> list[Any]:
    """The running callbacks of that kind, those in nested lists too."""
    callbacks = (callback for found in _lists(_outermost()) for callback in found.callbacks)
    return [
        c for c in callbacks if isinstance(c, kind) and not isinstance(c, CallbackList | _Added)
    ]


def add_hooks(
    owner: Callback, first: Hooks, between: Hooks | None = None, last: Hooks | None = None
) -> None:
    """Has hooks called before all callbacks, before each of them, and after all.

    They stay until `fit` ends, or until `owner` adds others.
    """
    outermost = _outermost()

    def remove(logs: Any = None) -> None:
        for found in _lists(outermost):
            # A new list, since Keras is iterating over the old one.
            found.callbacks = [c for c in found.callbacks if getattr(c, "owner", None) is not owner]

    remove()
    if between:
        ahead = _Added(owner, between)
        for found in list(_lists(outermost)):
            pairs = ([c] if isinstance(c, _Added) else [ahead, c] for c in found.callbacks)
            found.callbacks = list(itertools.chain.from_iterable(pairs))
    ending = _Added(owner, {**(last or {}), "on_train_end": remove})
    outermost.callbacks = [_Added(owner, first), *outermost.callbacks, ending]


def end_batches_in_order() -> None:
    """Keras calls `on_train_batch_end` on other threads if it knows of no callback that minds."""
    for found in _lists(_outermost()):
        found._async_train = False


def acts_in_each_batch(callback: Callback) -> bool:
    if isinstance(callback, keras.callbacks.ProgbarLogger):
        return callback.verbose == 1
    own = (getattr(getattr(callback, name), "__func__", None) for name in _BATCH_HOOKS)
    return any(hook is not getattr(Callback, name) for hook, name in zip(own, _BATCH_HOOKS))


def keep_logged_rate_in_tensorboard() -> None:
    """TensorBoard would overwrite the logs' `learning_rate` with the rate of the next update."""
    for board in listed(keras.callbacks.TensorBoard):
        board._collect_learning_rate = lambda logs: logs


def batches_per_epoch(callback: Callback) -> int | None:
    """How many batches an epoch really has, if that is known. `params` has what was asked for."""
    asked, frame = (callback.params or {}).get("steps"), inspect.currentframe()
    while frame and not (frame.f_code.co_name == "fit" and "epoch_iterator" in frame.f_locals):
        frame = frame.f_back
    epochs = frame and frame.f_locals["epoch_iterator"]
    if not (asked and epochs and epochs.steps_per_epoch):
        return asked
    # Keras ends an epoch between executions only, or where the data ends.
    taken = -(-asked // epochs.steps_per_execution) * epochs.steps_per_execution
    available = epochs.data_adapter.num_batches
    if (
        available is None
        or available % taken == 0
        or available >= taken * callback.params["epochs"]
    ):
        return taken
    if available < taken:
        return available
    raise ValueError(
        f"The data has {available:,} batches and an epoch takes {taken:,}, so Keras would cut some "
        "epochs short. Leave out steps_per_epoch, or repeat the dataset."
    )
