"""Brings the schedules that Python holds into line with a checkpoint that has been loaded."""

from typing import Any

import keras

from lr_decay.optimizers.internals import backend, files, format_1, keras_private, resuming
from lr_decay.optimizers.internals.rate_state import TOO_LARGE, RateState
from lr_decay.optimizers.internals.resuming import Description, Outcome
from lr_decay.optimizers.internals.variables import Route

_NOT_BUILT = (
    "The state was loaded before the optimizer was built, so Keras skipped its moments. Call "
    "optimizer.build(model.trainable_variables), and then load it again."
)


class LoadableRateState(RateState):
    """Carries out what `resuming` decides, by whichever route the variables were loaded."""

    def settle(self) -> None:
        if not self._is_loaded:
            return
        self._is_loaded = False
        self._doubt = self._loss = None
        self.loads += 1
        route, self._record.loaded_by = self._record.loaded_by, None
        with backend.outside_traces():
            record = self._record.data if route else format_1.RECORD
            if not record:  # The file's optimizer had no schedule of ours, so no offset or cuts.
                self.move_to(self.updates)
                self.set_cuts(1.0, 0.0, {})
            self._resume(self._upgraded() if record == format_1.RECORD else record)
            self._check_route(route, record)
            self.idle_at = self.position
            if backend.NAME == "jax" and (self._refusal or self.is_spent()):
                self._traces.outdate()  # Only a new trace would ask.

    def _upgraded(self) -> dict[str, Any]:
        """Format 1 kept a scheduler in the variables of the cuts. Its schedule counts as ours."""
        rate, _, note = self.cuts
        in_force = resuming.describe(self.source)
        if "scheduler" in note:
            self.set_cuts(1.0, 0.0, {})
            self._scheduler_state.write(note)
            backend.assign_now(self._held_rate, rate)
        built_with = self.built_with
        if self.source is not None and note.get("scheduler") != in_force["scheduler"]:
            built_with = in_force = {**resuming.describe(None), "scheduler": note.get("scheduler")}
        # 0 was the default. Only a backup shows that it is this program's own `offset=0`.
        is_ours = self.built_offset == 0 and keras_private.caller(keras.callbacks.BackupAndRestore)
        offset = backend.to_number(self._offset) or (0 if is_ours else None)
        return {"offset": offset, "run": {}, "built_with": built_with, "in_force": in_force}

    def _resume(self, record: dict[str, Any]) -> None:
        step, source = self.position, self.source
        taken = range(max(step - max(self.updates, 1), 0), step)
        if record.get("in_force", {}).get("scheduler"):
            taken = range(int(self._scheduler_state.data.get("state", {}).get("last_epoch", step)))
        self._outcome = resuming.outcome(record, self.built_with, self.built_offset, source, taken)
        match self._outcome:
            case Outcome.EXACT:
                self._resume_exactly(record["in_force"], record["run"])
            case Outcome.RESTART:
                self.move_to(self.built_offset)  # type: ignore[arg-type]
                self.set_cuts(1.0, 0.0, {})
                self._put_in_force(self.plan.learning_rate, {})
            case Outcome.GO_ON:
                self._restore_scheduler()
                self._put_in_force(self.plan.learning_rate, record.get("run", {}))
            case Outcome.REFUSE:
                self._doubt = resuming.refusal(record, source, step)

    def _resume_exactly(self, in_force: Description, run: dict[str, Any]) -> None:
        if in_force["scheduler"]:
            self._restore_scheduler()
            self._put_in_force(None, run)
            return
        # Our own objects come first, since they may hold Variables or have no text.
        known = filter(None, (self.plan.learning_rate, self._built_schedule))
        same = (s for s in known if resuming.are_same(resuming.describe(s), in_force))
        if schedule := next(same, None) or resuming.read(in_force):
            self._put_in_force(schedule, run)
        else:
            self._loss = TOO_LARGE.format("schedule that set_schedule had put in")

    def _check_route(self, route: Route | None, record: dict[str, Any]) -> None:
        """Keras's own files say if the moments fit. The other routes would skip or mix them up."""
        traits, name = record.get("traits", {}), self.optimizer.name
        self._saved_traits = traits if route == "checkpoint" else {}
        self._lacks_moments = route == "tree" and bool(traits) and not self._was_built_at_load
        if route == "tree" and record.get("name", name) != name:
            self._loss = (
                f"Keras skipped the step and the moments, which were saved under the optimizer's "
                f"name {record['name']!r}. This one is called {name!r}: give both the same name."
            )

    def restart_without_moments(self) -> bool:
        """If the load has begun a new run, has the Keras optimizer count from 0 too."""
        self.settle()
        if self._outcome is Outcome.RESTART:
            step = self.position
            backend.assign_now(keras_private.call_counter(self.optimizer), 0)
            self.move_to(step)
        return self._outcome is Outcome.RESTART

    def check_moments(self) -> None:
        """Raises if the last load has not restored them, which shows once they are built."""
        files.check_traits(self._saved_traits, self._traits())
        if self._lacks_moments and len(self.optimizer.variables) > 2:
            raise ValueError(_NOT_BUILT)
