"""The learning-rate range test (Smith, 2017)."""

import contextlib
import dataclasses
import gc
import math
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from lr_decay.keras.choice import optimizer_of
from lr_decay.optimizers import ScheduledOptimizer, find, nest_of
from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.traces import retrace
from lr_decay.schedules import Exponential, drawing
from lr_decay.schedules.arguments import AboveZero, PositiveCount, checked

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SMOOTHING_BATCHES = 7


@dataclasses.dataclass(frozen=True)
class RangeTest:
    """What `find_learning_rate` measured: each batch's rate, and its loss before the update.

    >>> RangeTest(np.array([0.01, 0.1]), np.array([2.0, 1.0]), suggestion=0.01)
    RangeTest(suggestion=0.01)
    """

    rates: np.ndarray = dataclasses.field(repr=False)
    losses: np.ndarray = dataclasses.field(repr=False)
    suggestion: float | None
    """A tenth of the rate at which the smoothed loss was lowest, or None if it never fell."""

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draws the loss against the rate, and saves the figure if `path` is given."""
        figure, axes = drawing.new_axes()
        smooth = _smoothed(self.losses)
        axes.plot(self.rates, self.losses, ".", color="C0", alpha=0.35, label="batch")
        axes.plot(self.rates, smooth, color="C0", label="smoothed")
        if self.suggestion is not None:
            label = f"suggested: {self.suggestion:.2g}"
            axes.axvline(self.suggestion, color="C1", linestyle="--", label=label)
            fall = smooth[0] - smooth.min()
            axes.set_ylim(smooth.min() - fall / 4, smooth[0] + fall / 2)
        axes.set(xscale="log", xlabel="learning rate", ylabel="loss")
        axes.legend(frameon=False)
        if path is not None:
            figure.savefig(path)
        return figure


@checked
def find_learning_rate(
    model: keras.Model,
    x: Any,
    y: Any = None,
    start: AboveZero = 1e-6,
    end: AboveZero = 10.0,
    steps: PositiveCount = 100,
    verbose: bool = True,
    **fit_arguments: Any,
) -> RangeTest:
    """Suggests a peak rate, by training briefly at rising rates and watching the loss.

    This is the range test (Smith, 2017, https://arxiv.org/abs/1506.01186). It trains with a fresh
    copy of the model's optimizer, stops if the loss diverges, and puts the weights back.

    Args:
        model: A built and compiled model.
        x: The inputs or the dataset, as for `fit`.
        y: The targets, as for `fit`.
        start: The first batch's rate.
        end: The last batch's rate.
        steps: How many batches lead from one to the other.
        verbose: Whether to show a progress bar.
        **fit_arguments: For `model.fit`, such as `batch_size`.

    >>> model, x = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)]), np.ones((8, 1))
    >>> model.compile("sgd", "mse")
    >>> 0.001 < find_learning_rate(model, x, 5 * x, verbose=False).suggestion < 0.5
    True
    """
    if start >= end or steps < 2:
        raise ValueError(
            f"start must be below end, and steps 2 or more; got {start}, {end}, {steps}."
        )
    if not model.built:
        raise ValueError("Build the model first, so that its weights can be put back afterwards.")
    sweep = _Sweep(Exponential(start, steps - 1, end / start)(np.arange(steps)), verbose)
    with _on_trial(model):
        model.fit(x, y, epochs=sys.maxsize, verbose=0, callbacks=[sweep], **fit_arguments)
    # A fit that stops inside an epoch leaves its iterator in a cycle. Freed later, in the real run,
    # it can halt TensorFlow for a minute.
    gc.collect()
    if not sweep.losses:
        raise ValueError("The first batch gave no finite loss, so there is no range to test.")
    rates, losses = sweep.rates[: len(sweep.losses)], np.array(sweep.losses)
    lowest = int(_smoothed(losses).argmin())
    return RangeTest(rates, losses, float(rates[lowest] / 10) if lowest else None)


def _smoothed(losses: np.ndarray) -> np.ndarray:
    """A centred mean, which unlike a running one does not move the minimum to a higher rate."""
    reach = _SMOOTHING_BATCHES // 2
    return np.array([losses[max(i - reach, 0) : i + reach + 1].mean() for i in range(len(losses))])


@contextlib.contextmanager
def _on_trial(model: keras.Model) -> Iterator[None]:
    """Swaps in a copy of the optimizer that takes any rate, and undoes all training afterwards."""
    trial = _fresh_copy(optimizer_of(model), model)
    names = ("optimizer", "steps_per_execution", "history", "stop_training")
    attributes = {name: getattr(model, name, None) for name in names}
    values = [(v, backend.to_numpy(v)) for v in (*model.variables, *model.metrics_variables)]
    model.optimizer, model.steps_per_execution = trial, 1
    retrace(model)
    try:
        yield
    finally:
        for name, value in attributes.items():
            setattr(model, name, value)
        model.reset_metrics()
        for variable, value in values:
            variable.assign(value)
        retrace(model)


def _fresh_copy(optimizer: keras.optimizers.Optimizer, model: keras.Model) -> Any:
    nest = nest_of(optimizer)
    strategy = getattr(model, "distribute_strategy", None)
    with (
        strategy.scope() if strategy else contextlib.nullcontext(),
        keras.saving.custom_object_scope({type(o).__name__: type(o) for o in nest}),
        keras_private.rate_replaced(nest[-1], None),
    ):
        copy = type(optimizer).from_config(optimizer.get_config())
    if scheduled := find(copy, ScheduledOptimizer):
        # A run so long that the other settings keep their first values.
        sizes = dict.fromkeys(["total_steps", "steps_per_epoch"], 10**9) | {"tokens_per_step": 1}
        scheduled.state.set_run({"sizes": sizes})
    return copy


class _Sweep(keras.callbacks.Callback):
    def __init__(self, rates: np.ndarray, verbose: bool) -> None:
        super().__init__()
        self.rates = rates
        self.losses: list[float] = []
        self._progress = keras.utils.Progbar(
            len(rates), verbose=int(verbose), stateful_metrics=["learning_rate", "loss"]
        )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._seen_before_epoch = len(self.losses)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Keras reports the mean loss since its metrics were last reset.
        self.model.reset_metrics()
        rate = float(self.rates[len(self.losses)])
        if scheduled := find(self.model.optimizer, ScheduledOptimizer):
            scheduled.state.set_rate(rate)
        else:
            self.model.optimizer.learning_rate = rate

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        rate, loss = self.rates[len(self.losses)], float(logs["loss"])
        if math.isfinite(loss):
            self.losses.append(loss)
        done = not math.isfinite(loss) or self._diverged() or len(self.losses) == len(self.rates)
        self._progress.update(len(self.losses), [("learning_rate", rate), ("loss", loss)], done)
        self.model.stop_training = done

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if len(self.losses) == self._seen_before_epoch:
            self.model.stop_training = True  # The data has run out.

    def _diverged(self) -> bool:
        first, last = self.losses[:_SMOOTHING_BATCHES], self.losses[-_SMOOTHING_BATCHES:]
        return bool(np.mean(last) > np.mean(first) + 3 * np.mean(np.abs(first)))
