"""Schedulers around a user's Python function, which no Schedule could trace or store."""

from collections.abc import Callable

from lr_decay.schedules.arguments import NonNegative
from lr_decay.stateful.scheduler import Scheduler
from lr_decay.stateful.settings import with_settings


@with_settings()
class _FromFunction(Scheduler):
    base_lr: float
    lr_lambda: Callable[[float], float]

    def __init__(
        self,
        learning_rate: NonNegative,
        lr_lambda: Callable[[float], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._start(last_epoch, verbose)


class LambdaDecay(_FromFunction):
    """A rate times whatever your function returns for the position.

    Pick it for a shape that no other scheduler has, when plain Python is all you need. Such a
    scheduler has no `.schedule`, so it cannot be plotted or written to a file. At position e:

        learning_rate * lr_lambda(e)

    Args:
        learning_rate: The rate that the function's result multiplies.
        lr_lambda: A function from the position to a factor.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> LambdaDecay(1.0, lambda epoch: 1 / (1 + epoch), last_epoch=2)()
    0.25
    """

    def get_lr(self) -> float:
        return self.base_lr * float(self.lr_lambda(self._epoch))


class MultiplicativeDecay(_FromFunction):
    """At each step, multiplies the last rate by what your function returns.

    Pick it when a rule is easiest to state from one step to the next. A jump replays the steps
    between, so `LambdaDecay` is better if you know a closed form. At position e:

        learning_rate * lr_lambda(1) * ... * lr_lambda(e)

    Args:
        learning_rate: The rate at position 0.
        lr_lambda: A function from the position to that step's factor.
        last_epoch: The scheduler starts at `last_epoch + 1`.
        verbose: Whether each step prints the new rate.

    >>> MultiplicativeDecay(1.0, lambda epoch: 0.5, last_epoch=1)()
    0.25
    """

    _latest: tuple[int, float] | None = None
    """An epoch and its rate, so that a step multiplies once."""

    def get_lr(self) -> float:
        target = int(self._epoch)
        latest = self._latest
        done, rate = latest if latest and latest[0] <= target else (0, self.base_lr)
        while done < target:
            done += 1
            rate *= float(self.lr_lambda(done))
        self._latest = target, rate
        return rate
