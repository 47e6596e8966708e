"""Stops an update whose rate nobody asked for, and reports a rate that stands still."""

import warnings
from typing import Any

from lr_decay.optimizers.internals import backend
from lr_decay.optimizers.internals.loading import LoadableRateState
from lr_decay.optimizers.internals.traces import Traces
from lr_decay.train import standstill

_NEVER_STEPPED = (
    "The optimizer follows a stateful scheduler that has not been stepped since fit began, so its "
    "rate stands still. Add callbacks=[lr_decay.keras.StepScheduler(scheduler)]. If you step it "
    "yourself, later, ignore this."
)


class Alarms:
    """They look at the first update after a load or a `fit`, and cost the others nothing."""

    def __init__(self, state: LoadableRateState, traces: Traces) -> None:
        self._state, self._traces = state, traces
        self._loads_checked = 0
        self._fit_has_begun = self._has_ended_a_fit = False
        self._standstill = standstill.Standstill(lambda: state.scheduler_state, _NEVER_STEPPED)
        self._scheduler_at_first: dict[str, Any] | None = None

    def before_update(self) -> None:
        state = self._state
        state.settle()
        state.require_a_certain_step()
        if not self._fit_has_begun or state.loads > self._loads_checked:
            with backend.outside_traces():
                self._before_first_update(state)
            self._fit_has_begun, self._loads_checked = True, state.loads

    def _before_first_update(self, state: LoadableRateState) -> None:
        for schedule in state.bound.named().values():
            if schedule.missing_sizes:
                schedule(0)  # It names the size that is missing.
        if state.loads > self._loads_checked:
            state.check_moments()
            if state.is_spent():
                raise ValueError(f"The loaded run is over. {state.why_spent(state.idle_at)}")
        elif self._has_ended_a_fit and state.is_spent():
            why = state.why_spent(state.idle_at)
            warnings.warn(f"This fit moves no weight. {why}", stacklevel=2)
        if state.plan.learning_rate is None:
            self._standstill.watch(standstill.running_callbacks())
            self._scheduler_at_first = state.scheduler_state

    def after_fit(self) -> None:
        state = self._state
        if self._scheduler_at_first is not None and not self._standstill.settled:
            self._standstill.settled = True  # The fit was too short for it to tell.
            if (
                state.plan.learning_rate is None
                and state.scheduler_state == self._scheduler_at_first
            ):
                warnings.warn(_NEVER_STEPPED, stacklevel=2)
        self._fit_has_begun, self._has_ended_a_fit, state.idle_at = False, True, state.position
        if state.is_spent():
            self._traces.ask_before_next_update()
