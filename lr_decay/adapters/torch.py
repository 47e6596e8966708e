"""A Schedule as a torch scheduler."""

import math
from collections.abc import Mapping
from typing import Any

from lr_decay.extras import needs_extra
from lr_decay.schedules import Schedule
from lr_decay.schedules.arguments import check
from lr_decay.stateful.scheduler import LastEpoch, Scheduler, StateError

with needs_extra("torch"):
    import torch


class TorchScheduler(torch.optim.lr_scheduler.LRScheduler):
    """Gives the first parameter group the schedule's rate. The others keep their ratios to it.

    The optimizer's and the scheduler's state may be loaded in any order.

    >>> from lr_decay.schedules import Linear
    >>> groups = [{"params": [torch.zeros(1)]}, {"params": [torch.zeros(1)], "lr": 0.5}]
    >>> TorchScheduler(torch.optim.SGD(groups, lr=1.0), Linear(0.1, 0.0, 100)).get_last_lr()
    [0.1, 0.05]
    """

    def __init__(
        self, optimizer: torch.optim.Optimizer, schedule: Schedule, last_epoch: int = -1
    ) -> None:
        self.schedule = Scheduler(schedule, last_epoch).schedule
        for group in getattr(optimizer, "param_groups", ()):
            group.setdefault("initial_lr", float(group["lr"]))
        super().__init__(optimizer, last_epoch)
        self._resumed = last_epoch >= 0
        # Loading the optimizer's state brings back the rate that it was saved with.
        optimizer.register_load_state_dict_post_hook(self._write_resumed_rates)

    def get_lr(self) -> list[float]:
        rate, groups = self.schedule(self.last_epoch), self.optimizer.param_groups
        if len(groups) == 1:
            return [rate]
        # A group added since has its own rate, on the scale that the optimizer was built with.
        initial = [float(group.setdefault("initial_lr", float(group["lr"]))) for group in groups]
        if len(set(initial)) == 1:
            return [rate] * len(groups)
        if initial[0] == 0:
            raise ValueError(
                f"The groups' rates {initial} have no ratio to the first, which is 0. "
                "Put first the group that should get the schedule's own rate."
            )
        return [rate * (own / initial[0]) for own in initial]

    def state_dict(self) -> dict[str, Any]:
        # Inside a SequentialLR another scheduler may have its turn, and its rate must then stay.
        rates = zip(self.optimizer.param_groups, self.get_lr())
        in_force = all(math.isclose(group["lr"], rate, rel_tol=1e-6) for group, rate in rates)
        return {"last_epoch": self.last_epoch, "in_force": in_force}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if "last_epoch" not in state_dict:
            raise StateError("The state of a TorchScheduler lacks the key 'last_epoch'.")
        self.last_epoch = check("last_epoch", state_dict["last_epoch"], LastEpoch)
        self._last_lr = self.get_lr()
        self._resumed = state_dict.get("in_force", True)
        self._write_resumed_rates(self.optimizer)

    def _write_resumed_rates(self, optimizer: torch.optim.Optimizer) -> None:
        for group, rate in zip(optimizer.param_groups, self.get_lr() if self._resumed else ()):
            if isinstance(group["lr"], torch.Tensor):
                group["lr"].fill_(rate)
            else:
                group["lr"] = rate
