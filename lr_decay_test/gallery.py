"""One of every schedule and composition, and a user's own."""

import dataclasses

from lr_decay import schedules as s
from lr_decay_test import cases


@dataclasses.dataclass(frozen=True)
class HalfLife(s.Schedule):
    learning_rate: s.Rate
    steps: s.Length

    def formula(self, step, ops):
        return self.learning_rate * ops.pow(0.5, step / self.steps)


@dataclasses.dataclass(frozen=True)
class EveryOperator(s.Schedule):
    period: s.Length

    def formula(self, step, ops):
        t = ops.minimum(step, 1000)
        chosen = ((t % self.period == 0) & (t != 98)) | (t >= 147) | (t <= 1)
        return ops.where(chosen, 2.0 ** -(t // self.period) / 10, abs(3 - t) ** 2 / (1 + t) ** 3)


_COSINE = s.Cosine(0.1, 98)
SCHEDULES = {
    **{name: cases.SCHEDULES[name](**arguments) for name, arguments in cases.TYPICAL.items()},
    "noise": s.NoisyLinearCosine(0.1, 200, initial_variance=0.1, seed=3),
    "constant": s.Constant(0.1),
    "linear": s.Linear(0.01, 0.1, 49),
    "ramp": s.Ramp(0.1, 0.01, 49, "1-sqrt"),
    "inverse_sqrt": s.InverseSqrt(0.1, 49),
    "triangular": s.Cyclic(0.01, 0.1, 49),
    "halving": s.Cyclic(0.01, 0.1, 20, 29, "halving", shape="cosine"),
    "exponential_cyclic": s.Cyclic(0.01, 0.1, 12.25, mode="exponential", gamma=0.99),
    "one_cycle": s.OneCycle(0.1, 147),
    "three_phase": s.OneCycle(0.1, 147, 49, shape="linear", three_phase=True),
    "warmup_cosine": s.warmup_cosine(0.1, 147, 49, start=0.001, end=0.01),
    "warmup_stable_decay": s.warmup_stable_decay(0.1, 147, 10, 49, "1-sqrt"),
    "warmup_linear": s.warmup_linear(0.1, 147, "10%", end=0.01),
    "rex": s.Rex(0.1, 147, alpha=0.1),
    "power": s.Power(0.1, 49),
    "interpolated": s.Interpolated([3, 49, 98.5, 147], [0.01, 0.1, 0.05, 0.02]),
    "chain": _COSINE.then(s.Constant(0.02), at=49).then(_COSINE.warmup(3), at=98.5),
    "long_chain": s.Chain(
        [
            s.warmup_linear(0.1, 10, 2),
            s.Constant(0.02),
            _COSINE.warmup(3).cooldown(20, 10, "1-sqrt"),
            s.Linear(0.01, 0.05, 49),
            HalfLife(0.1, 49),
            s.Constant(0.03),
            s.Cosine(0.05, 2**25, 0.1),
        ],
        [10, 12, 49, 98, 146, 148],
    ),
    "cooldown": s.CosineRestarts(0.1, 7).warmup(5).cooldown(49, 98, "cosine", 0.001),
    "noisy_cooldown": s.NoisyLinearCosine(0.1, 200, 0.01).warmup(2).cooldown(49, 49),
    "ahead": _COSINE.shift(10),
    "delayed": s.PiecewiseConstant([-5, 39], [0.1, 0.05, 0.01]).shift(-10).warmup(1),
    "clip": _COSINE.clip(0.02, 0.08),
    "product": (0.5 * _COSINE * (s.Linear(1, 0.5, 49) * 2)).warmup(7),
    "long": s.Cosine(0.1, 3 * 10**9).warmup(49).then(s.Constant(0), at=2**33),
    "operators": EveryOperator(49),
    "own": HalfLife(0.1, 49).warmup(10),
}
STEPS = [-3, 0, 1, 5, 10, 48, 49, 50, 97, 98, 99, 146, 147, 148, 1000, 2**24 + 1, 2**31 - 1]
