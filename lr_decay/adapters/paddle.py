"""A Schedule as a Paddle scheduler."""

from collections.abc import Mapping
from typing import Any

from lr_decay.adapters.inputs import Source, bound_plan, driver_from
from lr_decay.extras import needs_extra
from lr_decay.ops import PYTHON
from lr_decay.schedules.arguments import check
from lr_decay.stateful.scheduler import LastEpoch, Scheduler

with needs_extra("paddle"):
    import paddle


class PaddleScheduler(paddle.optimizer.lr.LRScheduler):
    """The `learning_rate` of a Paddle optimizer, in dynamic or static mode. You call `step()`.

    Args:
        schedule: A Schedule, a config dict, a file's path, or a stateful scheduler. With a plateau
            scheduler, call `step(metric)`.
        last_epoch: As in Paddle, the first rate is that of step `last_epoch + 1`.
        verbose: Whether each step prints the new rate.
        **sizes: The arguments of `Schedule.bind`, for lengths with units.

    >>> from lr_decay.schedules import Linear
    >>> scheduler = PaddleScheduler(Linear(1.0, 0.0, "100%"), total_steps=10)
    >>> optimizer = paddle.optimizer.SGD(scheduler, paddle.nn.Linear(1, 1).parameters())
    >>> scheduler.step()
    >>> optimizer.get_lr()
    0.9
    """

    _driver: Scheduler | None = None

    def __init__(
        self,
        schedule: Source | Scheduler,
        last_epoch: int = -1,
        verbose: bool = False,
        **sizes: Any,
    ) -> None:
        self._driver = driver_from(schedule, last_epoch)
        self.schedule: Any = self._driver or bound_plan(schedule, {}, **sizes).learning_rate
        self._started = False
        self.last_epoch: Any = 0
        super().__init__(self.get_lr(), check("last_epoch", last_epoch, LastEpoch), verbose)
        self._started = True
        if self._driver:
            self._driver.add_follower(self)

    def get_lr(self) -> float:
        """The rate at `last_epoch`. Reading it changes nothing."""
        return self._driver.last_lr if self._driver else self.schedule(self.last_epoch)

    def step(self, *args: Any, **kwargs: Any) -> None:
        """Moves on by one, or jumps to `epoch`. A stateful scheduler gets the arguments."""
        if self._driver:
            if self._started:  # The first call is that of Paddle's constructor.
                self._driver.step(*args, **kwargs)
            super().step(self._driver.last_epoch)
        elif args or kwargs or self.verbose:
            super().step(*args, **kwargs)
        else:
            self.last_epoch += 1
            self.last_lr = self.schedule.formula(self.last_epoch, PYTHON) + 0.0

    def before_step(self) -> None:
        """Called by a stateful scheduler before it moves."""

    def after_change(self) -> None:
        """Called by a stateful scheduler once it has moved."""
        self.last_epoch, self.last_lr = self.schedule.last_epoch, self.schedule.last_lr

    def state_dict(self) -> dict[str, Any]:
        """The position, or all the state of a stateful scheduler, as plain data."""
        return self._driver.state_dict() if self._driver else super().state_dict()

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Goes on from `state_dict`. If that raises, nothing has changed."""
        # Paddle's own keeps the stored rate, and stops halfway if a key is missing.
        position = self._driver or Scheduler(self.schedule)
        position.set_state_dict(state_dict)
        self.last_epoch, self.last_lr = position.last_epoch, position.last_lr

    set_dict = set_state_dict
