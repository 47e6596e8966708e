"""Keeps a ScheduledOptimizer and the stateful scheduler that it follows in step."""

from typing import TYPE_CHECKING, Any

from lr_decay.optimizers import internals
from lr_decay.stateful import Scheduler

if TYPE_CHECKING:
    from lr_decay.optimizers.scheduled import ScheduledOptimizer


class SchedulerLink:
    """Copies the scheduler's rate and state to the optimizer, and back if a checkpoint loads.

    With `resumes`, a state of the same kind that the optimizer already holds goes to the scheduler.
    """

    def __init__(
        self, optimizer: "ScheduledOptimizer", scheduler: Scheduler, resumes: bool
    ) -> None:
        self._optimizer, self.scheduler = optimizer, scheduler
        self._written: dict[str, Any] = {}
        if resumes:
            self.before_step()
        scheduler.add_follower(self)
        self.after_change()

    def close(self) -> None:
        self.scheduler.remove_follower(self)

    def before_step(self) -> None:
        if internals.is_lent_to_jax(self._optimizer):
            raise RuntimeError(
                "During an epoch JAX holds the optimizer's variables, and this step would be lost. "
                "Step the scheduler with the callback lr_decay.keras.StepScheduler."
            )
        note = self._optimizer.steering()["note"]
        if note != self._written and note.get("scheduler") == type(self.scheduler).__name__:
            self.scheduler.set_state_dict(note["state"])

    def after_change(self) -> None:
        scheduler = self.scheduler
        self._written = {"scheduler": type(scheduler).__name__, "state": scheduler.state_dict()}
        self._optimizer.steer(scale=scheduler.last_lr, floor=0.0, note=self._written)
