"""Schedulers around a user's Python function, which no Schedule could trace or store."""

from collections.abc import Callable

from lr_decay.schedules.arguments import NonNegative, checked
from lr_decay.stateful.scheduler import Scheduler


class _FromFunction(Scheduler):
    @checked
    def __init__(
        self,
        learning_rate: NonNegative,
        lr_lambda: Callable[[float], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.base_lr, self.lr_lambda = learning_rate, lr_lambda
        self._start(last_epoch, verbose)


class LambdaDecay(_FromFunction):
    """`learning_rate * lr_lambda(last_epoch)`.

    >>> LambdaDecay(1.0, lambda epoch: 1 / (1 + epoch), last_epoch=2)()
    0.25
    """

    def get_lr(self) -> float:
        return self.base_lr * float(self.lr_lambda(self.last_epoch))


class MultiplicativeDecay(_FromFunction):
    """`learning_rate * lr_lambda(1) * ... * lr_lambda(last_epoch)`. A jump takes linear time.

    >>> MultiplicativeDecay(1.0, lambda epoch: 0.5, last_epoch=1)()
    0.25
    """

    _latest: tuple[int, float] | None = None
    """An epoch and its rate, so that a step multiplies once."""

    def get_lr(self) -> float:
        target = int(self.last_epoch)
        done, rate = (
            self._latest if self._latest and self._latest[0] <= target else (0, self.base_lr)
        )
        for epoch in range(done + 1, target + 1):
            rate *= float(self.lr_lambda(epoch))
        self._latest = target, rate
        return rate
