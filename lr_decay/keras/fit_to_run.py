"""Takes a schedule's lengths, and its place, from the `fit` that it runs in."""

import warnings
from typing import Any

import keras

from lr_decay.keras import run_length, running
from lr_decay.keras.batching import Batching
from lr_decay.keras.choice import optimizer_of, scheduled_in
from lr_decay.optimizers import ScheduledOptimizer, find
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
        verbose: bool = True,
        optimizer: Optimizer | None = None,
    ) -> None:
        super().__init__()
        self.epochs, self.tokens_per_batch, self.verbose = epochs, tokens_per_batch, verbose
        self._given_optimizer = optimizer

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
        # Only the first epoch shows `initial_epoch`.
        if not self._is_fitted:
            self._is_fitted = True
            self._fit(self._scheduled.state, epoch)

    def _mark_end(self, epoch: int, logs: Any) -> None:
        state = self._scheduled.state
        state.set_run(state.run | {"epoch_end": [epoch + 1, state.position]})

    def _fit(self, state: RateState, epoch: int) -> None:
        batches, batching = self._batches_per_epoch(state), Batching.of(self._optimizer)
        last_epoch, saved = self.params["epochs"], state.run
        epochs = self.epochs or last_epoch
        if last_epoch > epochs:
            raise ValueError(f"fit has epochs={last_epoch}, past FitToRun(epochs={epochs}).")
        updates = batching.updates_in(batches * (last_epoch - epoch))
        is_restored = state.loads > self._loads and running.listed(keras.callbacks.BackupAndRestore)

        if epoch or is_restored:
            first_step = saved.get("first_step", 0)
            sizes = self._sizes(batches, batching, epochs, first_step)
            is_unchanged = sizes == saved.get("sizes")
            if is_unchanged and saved.get("epoch_end") == [epoch, state.position]:
                step = state.position  # Skipped updates and all.
            elif is_unchanged and is_restored and saved["fit_end"][0] == last_epoch:
                step = saved["fit_end"][1] - updates  # Keras replays the epoch.
            else:
                step = sizes["total_steps"] - batching.updates_in(batches * (epochs - epoch))
        else:
            state.require_a_certain_step()
            step, first_step = state.position, saved.get("first_step", state.position)
            sizes = saved.get("sizes") or self._sizes(batches, batching, epochs, first_step)
        step = max(step, 0)

        self._check(state, sizes, step, updates)
        state.move_to(step)
        fit_end = [last_epoch, step + updates]
        state.set_run({"sizes": sizes, "first_step": first_step, "fit_end": fit_end})
        if not state.updates:
            state.show_next_rate()
        if self.verbose:
            run = f"the run has {sizes['total_steps']:,} updates"
            if sizes["total_steps"] == batches * epochs // batching.per_update:
                merged = f", {batching.per_update} to an update," * (batching.per_update > 1)
                found = f"{epochs:,} epochs of {batches:,} batches{merged}"
                run = f"{found} make {sizes['total_steps']:,} updates"
            schedule = f"{state.bound.learning_rate!r:.300}"
            print(f"FitToRun: {run}. Starting at step {step:,} of {schedule}.")

    def _batches_per_epoch(self, state: RateState) -> int:
        if state.plan.learning_rate is None and not state.plan.missing_sizes:
            raise ValueError(
                "FitToRun cannot size a stateful scheduler. Give the optimizer a Schedule instead."
            )
        batches = running.batches_per_epoch(self)
        if batches is None:
            raise ValueError(
                "FitToRun cannot tell how many batches this dataset has. Pass steps_per_epoch to "
                "fit, counted in batches."
            )
        return batches

    def _sizes(self, batches: int, batching: Batching, epochs: int, first: int) -> dict[str, Any]:
        updates = batches * epochs // batching.per_update
        tokens = self.tokens_per_batch and self.tokens_per_batch * batching.per_update
        if not updates:
            raise ValueError(
                f"The run has {batches * epochs} batches and an update takes "
                f"{batching.per_update}, so it would make no update."
            )
        # From the whole updates, so that all the epochs make exactly 100%.
        sizes = {"total_steps": first + updates, "steps_per_epoch": updates / epochs}
        return sizes | ({"tokens_per_step": tokens} if tokens else {})

    def _check(self, state: RateState, sizes: dict[str, Any], step: int, updates: int) -> None:
        plan, total = state.plan.bind(**sizes), sizes["total_steps"]
        if plan.missing_sizes:
            raise ValueError("A length is in tokens, so give FitToRun(tokens_per_batch=...).")
        if state.plan.missing_sizes and step + updates > total:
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
        is_news = sizes != state.run.get("sizes") or end > total
        is_in_steps = not state.plan.learning_rate.missing_sizes  # type: ignore[union-attr]
        if is_news and is_in_steps and (misfit := run_length.misfit(schedule, end)):
            warnings.warn(misfit, stacklevel=2)
