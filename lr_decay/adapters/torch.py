"""A Schedule as a torch scheduler."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lr_decay.adapters import torch_groups
from lr_decay.adapters.inputs import Source, bound_plan, driver_from
from lr_decay.adapters.torch_groups import Setting, rates, stamp
from lr_decay.extras import needs_extra
from lr_decay.ops import PYTHON
from lr_decay.schedules import registry
from lr_decay.schedules.arguments import NonNegative, check
from lr_decay.stateful.scheduler import LastEpoch, Scheduler, StateError

with needs_extra("torch"):
    import torch

# A schedule is only its arguments, so a checkpoint that holds one is safe to load.
if hasattr(torch.serialization, "add_safe_globals"):  # From torch 2.4 on.
    registry.for_each(lambda kind: torch.serialization.add_safe_globals([kind]))


class TorchScheduler(torch.optim.lr_scheduler.LRScheduler):
    """A torch scheduler that follows a Schedule. Call `step()` after each `optimizer.step()`.

    One parameter group gets the schedule's rate, and the others keep their ratios to it. If other
    code changes a rate, as torch's `ReduceLROnPlateau` does, the change stays as a factor. The
    optimizer's and the scheduler's state may be loaded in any order.

    Args:
        optimizer: A torch optimizer, or accelerate's wrapper around one.
        schedule: A Schedule, a config dict, a file's path, or a stateful scheduler. With a plateau
            scheduler, call `step(metric)`.
        last_epoch: As in torch, the first rate is that of step `last_epoch + 1`.
        reference_group: The index of the group that gets the schedule's own rate. It may be left
            out if the first group has the highest rate.
        total_steps: The updates in the run, for lengths such as "5%".
        steps_per_epoch: The updates in an epoch, for lengths such as "90ep".
        tokens_per_step: The tokens in an update, for lengths such as "2B tokens".
        **settings: Schedules for other settings, such as `momentum`, `beta_2` or `weight_decay`.
            On Adam, `momentum` is the first beta. Groups keep their ratios of weight decay.

    >>> from lr_decay.schedules import Linear
    >>> groups = [{"params": [torch.zeros(1)]}, {"params": [torch.zeros(1)], "lr": 0.5}]
    >>> optimizer = torch.optim.SGD(groups, lr=1.0)
    >>> scheduler = TorchScheduler(optimizer, Linear(0.1, 0.0, "100%"), total_steps=1000,
    ...                            momentum=Linear(0.95, 0.85, "30%"))
    >>> scheduler.get_last_lr(), optimizer.param_groups[0]["momentum"]
    ([0.1, 0.05], 0.95)
    """

    last_epoch: int
    _last_lr: list[float]
    _driver: Scheduler | None = None
    _reference = 0
    _stamps: list[Any] | None = None
    """How each group's rate looked once we had written it. None while it is another's."""
    _displaced: list[float] | None = None
    """The rates that came with the optimizer's state, and that we wrote over."""

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        schedule: Source | Scheduler,
        last_epoch: int = -1,
        *,
        reference_group: int | None = None,
        total_steps: float | str | None = None,
        steps_per_epoch: float | None = None,
        tokens_per_step: float | str | None = None,
        **settings: Source,
    ) -> None:
        groups = check("optimizer", optimizer, torch.optim.Optimizer).param_groups
        last_epoch = check("last_epoch", last_epoch, LastEpoch)
        self._driver = driver_from(schedule, last_epoch)
        plan = bound_plan(
            schedule,
            settings,
            total_steps=total_steps,
            steps_per_epoch=steps_per_epoch,
            tokens_per_step=tokens_per_step,
        )
        self.schedule: Any = self._driver or plan.learning_rate
        self._settings = [Setting.find(name, s, groups) for name, s in plan.settings.items()]
        self._factors = torch_groups.ratios(groups, reference_group)
        self._reference = reference_group or 0
        for group in groups:
            group.setdefault("initial_lr", float(group["lr"]))
        super().__init__(optimizer, last_epoch)
        self._attach()

    def _attach(self) -> None:
        optimizer = self.optimizer
        while isinstance(getattr(optimizer, "optimizer", None), torch.optim.Optimizer):
            optimizer = optimizer.optimizer  # A wrapper has no hooks of its own.
        optimizer.register_step_pre_hook(self._before_update)
        optimizer.register_load_state_dict_pre_hook(self._before_optimizer_loads)
        optimizer.register_load_state_dict_post_hook(self._after_optimizer_loads)
        if self._driver:
            for other in self._driver._followers:
                if getattr(other, "optimizer", None) is self.optimizer:
                    self._driver.remove_follower(other)  # We would take its writes for cuts.
            self._driver.add_follower(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_factors" not in state:  # Format 1 kept the ratios in the groups alone.
            groups = [{"lr": group["initial_lr"]} for group in state["optimizer"].param_groups]
            state = state | {"_factors": torch_groups.ratios(groups, 0), "_settings": []}
        self.__dict__ = dict(state)
        self._attach()  # A copy of an optimizer has no hooks.

    def _rate(self) -> float:
        if self._driver:
            return self._driver.last_lr
        return self.schedule.formula(self.last_epoch, PYTHON)

    def get_lr(self) -> list[float]:
        """Each group's rate at `last_epoch`. Reading it changes nothing."""
        rate = self._rate()
        return [rate * factor for factor in self._factors[: len(self.optimizer.param_groups)]]

    def step(self, *args: Any, **kwargs: Any) -> None:
        """Moves on by one update, or jumps to `epoch`. A stateful scheduler gets the arguments."""
        if self._driver:
            self._step_count += 1
            if self._step_count > 1:  # The first call is that of torch's constructor.
                self._driver.step(*args, **kwargs)
            self.after_change()
        elif args or kwargs or self._step_count < 2:
            if self.last_epoch >= 0:
                self._keep_changes()
            super().step(*args, **kwargs)  # It warns of a step() before optimizer.step().
            self._write()
        else:
            self._keep_changes()
            self._step_count += 1
            self.last_epoch += 1
            self._write()

    def _update_lr(self, epoch: int | None = None) -> None:
        # SequentialLR calls this in place of step() when our turn comes.
        self.last_epoch = self.last_epoch + 1 if epoch is None else max(epoch, 0)
        self._write()

    def _write(self) -> None:
        groups, rate = self.optimizer.param_groups, self._rate()
        if len(groups) > len(self._factors):
            self._adopt_added_groups()
        written: list[float] = []
        self._last_lr = self._stamps = written
        for group, factor in zip(groups, self._factors):
            written.append(rate * factor)
            if type(group["lr"]) is float:
                group["lr"] = rate * factor
            else:
                torch_groups.write(group, "lr", rate * factor)
                self._stamps = None
        if self._stamps is None:
            self._stamps = [stamp(group["lr"]) for group in groups]
        for setting in self._settings:
            setting.write(groups, self.last_epoch)

    # What other code does to the optimizer

    def _in_force(self) -> bool:
        """Whether the groups still have the rates that we gave them."""
        if self._stamps is None:
            return False
        for group, before in zip(self.optimizer.param_groups, self._stamps):
            if group["lr"] is not before and stamp(group["lr"]) != before:
                return False
        return True

    def _keep_changes(self) -> None:
        """Turns each change that other code has made to a rate into a lasting factor."""
        groups = self.optimizer.param_groups
        if len(groups) > len(self._factors):
            self._adopt_added_groups()
        if self._stamps is None or self._in_force():
            return
        for index, (now, written) in enumerate(zip(rates(groups), self._last_lr)):
            if not _same(now, written):
                if written:
                    self._factors[index] *= now / written
                elif rate := self._rate():
                    self._factors[index] = now / rate

    def _before_update(self, *_: Any) -> None:
        if len(self.optimizer.param_groups) > len(self._factors):
            self._adopt_added_groups()

    def _adopt_added_groups(self) -> None:
        groups = self.optimizer.param_groups
        reference = groups[self._reference]
        for group in groups[len(self._factors) :]:
            if group["lr"] is self.optimizer.defaults.get("lr"):
                ratio = 1.0
                torch_groups.write(group, "lr", float(reference["lr"]))
            elif reference["lr"]:
                ratio = float(group["lr"]) / float(reference["lr"])
            elif (own := group.get("initial_lr", group["lr"])) and reference["initial_lr"]:
                ratio = float(own) / float(reference["initial_lr"])
            else:
                raise ValueError(
                    "A group was added with a rate of 0 while the schedule is at 0, so its ratio "
                    "to the others is unknown. Add it later, or give it an 'initial_lr' on the "
                    f"scale of the reference group's {float(reference['initial_lr'])}."
                )
            group.setdefault("initial_lr", ratio * float(reference["initial_lr"]))
            self._factors.append(ratio * self._factors[self._reference])
            self._last_lr = [*self._last_lr, float(group["lr"])]
            if self._stamps is not None:
                self._stamps = [*self._stamps, stamp(group["lr"])]
        for setting in self._settings if self._in_force() else ():
            setting.write(groups, self.last_epoch)

    def _before_optimizer_loads(self, *_: Any) -> None:
        # If not, another scheduler has its turn or has replaced us, and the rates are its affair.
        self._was_in_force = self._in_force()

    def _after_optimizer_loads(self, *_: Any) -> None:
        if self._was_in_force:
            self._displaced = rates(self.optimizer.param_groups)
            self._write()

    # Following a stateful scheduler

    def before_step(self) -> None:
        """Called by a stateful scheduler before it moves."""

    def after_change(self) -> None:
        """Called by a stateful scheduler once it has moved."""
        self._keep_changes()
        self.last_epoch = self.schedule.last_epoch
        self._write()

    # State

    def state_dict(self) -> dict[str, Any]:
        """The position and each group's factor, as plain data. The schedule is not part of it."""
        self._before_update()
        state = {"last_epoch": self.last_epoch, "factors": list(self._factors)}
        if self._driver:
            state["scheduler"] = self._driver.state_dict()
        if not self._in_force():
            # A cut that we have yet to meet, or another scheduler's turn in a SequentialLR.
            state["rates"] = rates(self.optimizer.param_groups)
            state["written"] = list(self._last_lr)
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Goes on from `state_dict`, and gives the optimizer the rates of that step."""
        for key in ["last_epoch", "scheduler"] if self._driver else ["last_epoch"]:
            if key not in state_dict:
                raise StateError(f"The state of a TorchScheduler lacks the key {key!r}.")
        last_epoch = check("last_epoch", state_dict["last_epoch"], LastEpoch)
        factors = check("factors", state_dict.get("factors", self._factors), Sequence[NonNegative])
        groups = self.optimizer.param_groups
        others = state_dict.get("rates")
        if not state_dict.get("in_force", True):  # Format 1 does not hold the other rates.
            others = self._displaced or rates(groups)
        if self._driver:
            self._driver.set_state_dict(state_dict["scheduler"])
        self.last_epoch = last_epoch
        self._factors = [*factors, *self._factors[len(factors) :]]
        if others is None:
            self._write()
            return
        for group, rate in zip(groups, others):
            torch_groups.write(group, "lr", rate)
        self._last_lr = list(state_dict.get("written", others))
        self._stamps = self._last_lr if "written" in state_dict else None


def _same(rate: float, written: float) -> bool:
    return math.isclose(rate, written, rel_tol=2**-23)  # A float32 tensor rounds what it is given.
