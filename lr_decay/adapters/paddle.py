"""A Schedule as a Paddle scheduler."""

from collections.abc import Mapping
from typing import Any

from lr_decay.extras import needs_extra
from lr_decay.schedules import Schedule
from lr_decay.stateful import Scheduler

with needs_extra("paddle"):
    import paddle


class PaddleScheduler(paddle.optimizer.lr.LRScheduler):
    """The `learning_rate` of a Paddle optimizer, in dynamic or static mode. You call `step()`.

    >>> from lr_decay.schedules import Linear
    >>> scheduler = PaddleScheduler(Linear(1.0, 0.0, 10))
    >>> optimizer = paddle.optimizer.SGD(scheduler, paddle.nn.Linear(1, 1).parameters())
    >>> scheduler.step()
    >>> optimizer.get_lr()
    0.9
    """

    def __init__(self, schedule: Schedule, last_epoch: int = -1, verbose: bool = False) -> None:
        self.schedule = Scheduler(schedule, last_epoch).schedule
        super().__init__(schedule(0), last_epoch, verbose)

    def get_lr(self) -> float:
        return self.schedule(self.last_epoch)

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        # Paddle's own keeps the stored rate, and stops halfway if a key is missing.
        position = Scheduler(self.schedule)
        position.set_state_dict(state_dict)
        self.last_epoch, self.last_lr = position.last_epoch, position.last_lr

    set_dict = set_state_dict
