"""Every schedule, with the same or the nearest shape in each peer."""

from collections.abc import Callable
from typing import NamedTuple

import optax
import paddle
import torch

from lr_decay import schedules as s


class Shape(NamedTuple):
    ours: s.Schedule
    optax: Callable
    torch: Callable
    """Makes the scheduler from an optimizer."""
    paddle: Callable


def torch_optimizer():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.1, momentum=0.9)
    optimizer.step()
    return optimizer


def shapes(n):
    """By name, for a run of about `n` steps."""
    t, p, warm, edges = torch.optim.lr_scheduler, paddle.optimizer.lr, n // 10, [n // 4, n // 2]
    exponential = (
        optax.exponential_decay(0.1, n, 0.5),
        lambda o: t.ExponentialLR(o, 0.5 ** (1 / n)),
        lambda: p.ExponentialDecay(0.1, 0.5 ** (1 / n)),
    )
    cosine = (
        optax.cosine_decay_schedule(0.1, n),
        lambda o: t.CosineAnnealingLR(o, n),
        lambda: p.CosineAnnealingDecay(0.1, n),
    )
    linear = (
        optax.linear_schedule(0.1, 0.0, n),
        lambda o: t.LinearLR(o, 1.0, 0.0, n),
        lambda: p.LinearLR(0.1, n, 1.0, 0.0),
    )
    warmup_cosine = (
        optax.warmup_cosine_decay_schedule(0.0, 0.1, warm, n),
        lambda o: t.SequentialLR(o, [t.LinearLR(o, 0.01, 1.0, warm), cosine[1](o)], [warm]),
        lambda: p.LinearWarmup(p.CosineAnnealingDecay(0.1, n), warm, 0.0, 0.1),
    )
    one_cycle = optax.cosine_onecycle_schedule(n, 0.1)
    periods = [
        {"init_value": 0.1, "peak_value": 0.1, "warmup_steps": 0, "decay_steps": warm << i}
        for i in range(4)
    ]
    return {
        "Constant": Shape(
            s.Constant(0.1),
            optax.constant_schedule(0.1),
            lambda o: t.ConstantLR(o, 1.0),
            lambda: p.PiecewiseDecay([n], [0.1, 0.1]),
        ),
        "Linear": Shape(s.Linear(0.1, 0.0, n), *linear),
        "Ramp": Shape(s.Ramp(0.1, 0.0, n, "cosine"), *cosine),
        "Polynomial": Shape(
            s.Polynomial(0.1, n, power=2.0),
            optax.polynomial_schedule(0.1, 1e-4, 2.0, n),
            lambda o: t.PolynomialLR(o, n, 2.0),
            lambda: p.PolynomialDecay(0.1, n, power=2.0),
        ),
        "Exponential": Shape(s.Exponential(0.1, n, 0.5), *exponential),
        "NaturalExp": Shape(
            s.NaturalExp(0.1, n, 0.7), *exponential[:2], lambda: p.NaturalExpDecay(0.1, 0.7 / n)
        ),
        "InverseTime": Shape(
            s.InverseTime(0.1, n, 0.5), *exponential[:2], lambda: p.InverseTimeDecay(0.1, 0.5 / n)
        ),
        "InverseSqrt": Shape(
            s.InverseSqrt(0.1, warm), *exponential[:2], lambda: p.NoamDecay(512, warm)
        ),
        "PiecewiseConstant": Shape(
            s.PiecewiseConstant(edges, [0.1, 0.01, 0.001]),
            optax.piecewise_constant_schedule(0.1, dict.fromkeys(edges, 0.1)),
            lambda o: t.MultiStepLR(o, edges),
            lambda: p.PiecewiseDecay(edges, [0.1, 0.01, 0.001]),
        ),
        "Cosine": Shape(s.Cosine(0.1, n), *cosine),
        "CosineRestarts": Shape(
            s.CosineRestarts(0.1, warm),
            optax.sgdr_schedule(periods),
            lambda o: t.CosineAnnealingWarmRestarts(o, warm, 2),
            lambda: p.CosineAnnealingWarmRestarts(0.1, warm, 2),
        ),
        "LinearCosine": Shape(s.LinearCosine(0.1, n), *cosine),
        "NoisyLinearCosine": Shape(s.NoisyLinearCosine(0.1, n), *cosine),
        "Cyclic": Shape(
            s.Cyclic(0.01, 0.1, warm),
            optax.linear_onecycle_schedule(n, 0.1),
            lambda o: t.CyclicLR(o, 0.01, 0.1, warm, cycle_momentum=False),
            lambda: p.CyclicLR(0.01, 0.1, warm),
        ),
        "OneCycle": Shape(
            s.OneCycle(0.1, n),
            one_cycle,
            # The peers raise at the end of the run, which a timing loop would pass.
            lambda o: t.OneCycleLR(o, 0.1, 10**9, cycle_momentum=False),
            lambda: p.OneCycleLR(0.1, 10**9),
        ),
        "warmup_cosine": Shape(s.warmup_cosine(0.1, n, warm), *warmup_cosine),
        "warmup_stable_decay": Shape(s.warmup_stable_decay(0.1, n, warm, warm), *warmup_cosine),
    }
