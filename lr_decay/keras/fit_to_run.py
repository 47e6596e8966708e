"""Takes a schedule's lengths, and its place, from the `fit` that it runs in."""

import warnings
from typing import Any

import keras

from lr_decay.keras import run_length, running
from lr_decay.keras.batching import Batching
from lr_decay.keras.choice import optimizer_of, scheduled_in
from lr_decay.keras.placing import Fit
from lr_decay.optimizers import LossScale, ScheduledOptimizer, find
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.optimizers.internals.rate_state import RateState
from lr_decay.schedules.arguments import AboveZero, PositiveCount, checked


class FitToRun(keras.callbacks.Callback):
    """Makes the schedule fit the run, so that you never count steps.

    Before the first update it works out how many updates the run has, turns lengths such as "5%"
    and "2ep" into steps, and puts the schedule at the step of `initial_epoch`. The sizes go into
    every checkpoint. A schedule in plain steps is compared with the run instead.

    A `fit` defines the run if the optimizer is new, if `initial_epoch` is above 0, or if a backup
    is restored. Any other `fit` goes on inside the run, and raises if it would pass the end.

    Args:
        epochs: The epochs of the whole run, if you call `fit` once for each epoch or stage.
        tokens_per_batch: The tokens in one batch on all devices, for lengths such as "2B tokens".
        updates_per_batch: How often a `train_step` of your own calls this optimizer.
        verbose: Whether to print what it found.
        optimizer: Which optimizer, for a model such as a GAN that keeps several.

    >>> import numpy as np
    >>> from lr_decay.optimizers import build_optimizer
    >>> from lr_decay.schedules import warmup_cosine
    >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    >>> model.compile(build_optimizer("sgd", warmup_cosine(0.1, warmup_steps="5%")), "mse")
    >>> x = np.zeros((320, 1))
    >>> _ = model.fit(x, x, epochs=4, verbose=0, callbacks=[FitToRun()])  # doctest: +ELLIPSIS
    FitToRun: 4 epochs of 10 batches make 40 updates. Starting at step 0 of warmup_cosine(...
    """

    @checked
    def __init__(
        self,
        epochs: PositiveCount | None = None,
        tokens_per_batch: AboveZero | None = None,
        updates_per_batch: AboveZero = 1,
        verbose: bool = True,
        optimizer: Optimizer | None = None,
    ) -> None:
        super().__init__()
        self.epochs, self.tokens_per_batch, self.verbose = epochs, tokens_per_batch, verbose
        self.updates_per_batch, self._given_optimizer = updates_per_batch, optimizer

    def set_model(self, model: keras.Model) -> None:
        super().set_model(model)
        # Before any callback's on_train_begin, in which a backup would be restored.
        scheduled = find(
            self._given_optimizer or getattr(model, "optimizer", None), ScheduledOptimizer
        )
        self._loads = scheduled.state.loads if scheduled else 0

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._optimizer = optimizer_of(self.model, self._given_optimizer)
        self._scheduled = scheduled_in(self._optimizer, "FitToRun")
        self._is_fitted = False
        running.add_hooks(self, {"on_epoch_begin": self._begin, "on_epoch_end": self._mark_end})

    def _begin(self, epoch: int, logs: Any) -> None:
        state = self._scheduled.state
        if not self._is_fitted:  # Only the first epoch shows `initial_epoch`.
            self._is_fitted = True
            self._fit(state, epoch)
        expected = Batching.of(self._optimizer).updates_in(self._batches)
        self._epoch_start, self._epoch_updates = state.updates, expected

    def _mark_end(self, epoch: int, logs: Any) -> None:
        state = self._scheduled.state
        state.set_run(state.run | {"epoch_end": [epoch + 1, state.position]})
        made, expected = state.updates - self._epoch_start, self._epoch_updates
        may_be_fewer = self.model.stop_training or find(self._optimizer, LossScale)
        is_off = abs(made - expected) > max(1, expected / 10) and not (
            made < expected and may_be_fewer
        )
        if is_off and state.plan.missing_sizes:
            raise ValueError(
                f"The epoch made {made:,} updates and not {expected:,}, so the schedule would not "
                "fit the run. If the data ran out, repeat the dataset. If train_step makes another "
                "number of updates than one, give FitToRun(updates_per_batch=...)."
            )

    def _fit(self, state: RateState, epoch: int) -> None:
        self._batches, last_epoch = self._batches_per_epoch(state), self.params["epochs"]
        if last_epoch > (self.epochs or last_epoch):
            raise ValueError(f"fit has epochs={last_epoch}, past FitToRun(epochs={self.epochs}).")
        batching = Batching.of(self._optimizer)
        fit = Fit(self._batches, batching, epoch, last_epoch, self.epochs, self.tokens_per_batch)
        is_restored = state.loads > self._loads and running.listed(keras.callbacks.BackupAndRestore)
        if epoch or is_restored:
            run, step = fit.resume(state.run, state.position, state.built_offset is not None)
        else:
            state.require_a_certain_step()
            run, step = fit.go_on(state.run, state.position)

        self._check(state, run["sizes"], step, fit.updates)
        if fit.extends_by_one_epoch(state.run) and "total_steps" in state.plan.missing_sizes:
            warnings.warn(
                "This fit makes a finished run one epoch longer, so the rate rises again. If you "
                "call fit once for each epoch, give FitToRun(epochs=...) the epochs of all.",
                stacklevel=2,
            )
        state.move_to(step)
        state.set_run(run)
        if not state.updates:
            state.show_next_rate()
        if self.verbose:
            schedule = f"{state.bound.learning_rate!r:.300}"
            print(f"FitToRun: {fit.describe(run)}. Starting at step {step:,} of {schedule}.")

    def _batches_per_epoch(self, state: RateState) -> int:
        if state.plan.learning_rate is None and not state.plan.missing_sizes:
            raise ValueError(
                "FitToRun cannot size a stateful scheduler. Give the optimizer a Schedule instead."
            )
        batches = running.batches_per_epoch(self)
        if batches is None:
            raise ValueError(
                "FitToRun cannot tell how many batches this dataset has. Repeat the dataset, and "
                "pass steps_per_epoch to fit, counted in batches."
            )
        return round(batches * self.updates_per_batch)

    def _check(self, state: RateState, sizes: dict[str, Any], step: int, updates: int) -> None:
        are_new, total = sizes != state.run.get("sizes"), sizes["total_steps"]
        plan = state.plan.bind(**sizes) if are_new else state.bound
        if plan.missing_sizes:
            raise ValueError("A length is in tokens, so give FitToRun(tokens_per_batch=...).")
        if "total_steps" in state.plan.missing_sizes and step + updates > total:
            raise ValueError(
                f"This fit would go from step {step:,} to {step + updates:,}, and the run ends at "
                f"{total:,}. If you call fit several times, give FitToRun(epochs=...) the epochs "
                "of all. To make the run longer, pass initial_epoch and a higher epochs to fit. "
                "For a new run, compile with a new optimizer: with offset=0, if it loads weights."
            )
        schedule, end = plan.learning_rate, max(total, step + updates)
        if schedule is None or schedule._live:
            return
        if run_length.is_zero(schedule, step, end):
            raise ValueError(f"This fit would move no weight. {state.why_spent(step)}")
        is_news = are_new or end > total
        is_in_steps = not state.plan.learning_rate.missing_sizes  # type: ignore[union-attr]
        if is_news and is_in_steps and (misfit := run_length.misfit(schedule, end)):
            warnings.warn(misfit, stacklevel=2)
