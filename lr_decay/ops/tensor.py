"""What the back ends for arrays and tensors share."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import Any

from lr_decay.ops.python import PYTHON, Ops, RateInPhase, Value, is_number


def _elementwise(name: str) -> Callable[..., Value]:
    on_host = getattr(PYTHON, name)

    def operation(self: "TensorOps", *operands: Value) -> Value:
        if all(map(is_number, operands)):
            return on_host(*operands)
        return self.apply(name, *operands)

    return operation


class TensorOps(Ops, abc.ABC):
    """Computes without branching on the step, so that a formula can be traced."""

    sin = _elementwise("sin")
    cos = _elementwise("cos")
    exp = _elementwise("exp")
    expm1 = _elementwise("expm1")
    log = _elementwise("log")
    log1p = _elementwise("log1p")
    sqrt = _elementwise("sqrt")
    floor = _elementwise("floor")
    round = _elementwise("round")
    square = _elementwise("square")
    minimum = _elementwise("minimum")
    maximum = _elementwise("maximum")
    _pow = _elementwise("pow")

    @abc.abstractmethod
    def apply(self, function: str, *operands: Value) -> Value:
        """The framework's elementwise function of that name. Some operands may be numbers."""

    @abc.abstractmethod
    def enter(self, step: Value) -> Value:
        """The user's step in the type that formulas compute in."""

    @abc.abstractmethod
    def leave(self, rate: Value, step: Value, dtype: Any) -> Value:
        """A formula's result in the user's dtype, with at least the step's shape."""

    def evaluate(self, schedule: Any, step: Value, dtype: Any) -> Value:
        """The rate of `schedule` at the user's step, in the user's dtype."""
        step = self.enter(step)
        return self.leave(schedule._rate(step, self), step, dtype)

    def to_host(self, step: Value) -> float | None:
        return None

    def pow(self, base: Value, exponent: Value) -> Value:
        if is_number(exponent):
            return base if exponent == 1 else self._pow(base, exponent)
        if is_number(base) and base > 0:
            # Quicker, and rounding 0.999999 to float32 would move its millionth power by over 1%.
            return self.exp(exponent * math.log(base))
        return self._pow(base, exponent)

    def geometric(self, scale: Value, ratio: Value, count: Value) -> Value:
        if is_number(ratio) and ratio == 1:
            return scale
        power = self.pow(ratio, count)
        if is_number(ratio) and ratio < 1:
            return scale * power
        return scale * self.where(abs(scale) > 0, power, self.minimum(power, 1e30))

    def switch(self, step: Value, boundaries: Sequence[Value], phase: RateInPhase) -> Value:
        rate = phase(0, step, self)
        for index, boundary in enumerate(boundaries, 1):
            since = self.add_steps(step, -boundary)
            if is_number(since) and since < 0:
                break
            rate = self.where(since < 0, rate, phase(index, self.maximum(since, 0), self))
        return rate
