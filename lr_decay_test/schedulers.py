"""Each of the 17 stateful schedulers with random arguments, ours or Paddle's."""

import random

from lr_decay import stateful

STEPS = 60
NAMES = sorted(
    set(stateful.__all__) - {"Scheduler", "StateError", "build_lr_scheduler", "build_scheduler"}
)


def _arguments(name, rng, owner):
    rate, gamma, count = rng.uniform(0.01, 1), rng.uniform(0.1, 0.99), rng.randint(1, 25)
    low, flag, edges = rate * rng.random() / 2, rng.random() < 0.5, sorted(rng.sample(range(50), 3))
    inner = rng.choice([rate, owner.CosineAnnealingDecay(rate, 7), owner.StepDecay(rate, 3)])
    return {
        "NoamDecay": (rng.randint(1, 512), count, rate),
        "PiecewiseDecay": (edges, [rng.random() for _ in range(rng.randint(4, 5))]),
        "NaturalExpDecay": (rate, gamma),
        "InverseTimeDecay": (rate, gamma),
        "PolynomialDecay": (rate, count, low, rng.uniform(0.5, 3), flag),
        "LinearWarmup": (inner, count, low, rate * rng.uniform(0.6, 2)),
        "ExponentialDecay": (rate, gamma),
        "MultiStepDecay": (rate, edges, gamma),
        "StepDecay": (rate, count, gamma),
        "LambdaDecay": (rate, lambda epoch: gamma**epoch),
        "CosineAnnealingDecay": (rate, count, low),
        "MultiplicativeDecay": (rate, lambda epoch: gamma + 0.1 / epoch),
        "LinearLR": (rate, count, gamma, rng.random()),
        "OneCycleLR": (
            *(rate, STEPS + 1, rng.uniform(2, 30), low / 100),
            *(
                rng.choice([0.01, 0.3, rng.uniform(0.02, 0.49)]),
                rng.choice(["cos", "linear"]),
                flag,
            ),
        ),
        "CyclicLR": (
            *(low, rate, count, rng.choice([None, 4])),
            *(rng.choice(["triangular", "triangular2", "exp_range"]), gamma),
            *(rng.choice([None, None, lambda x: 1 / (1 + x)]), rng.choice(["cycle", "iterations"])),
        ),
        "CosineAnnealingWarmRestarts": (rate, count, rng.randint(1, 3), low),
        "ReduceOnPlateau": (
            *(rate, rng.choice(["min", "MAX"]), gamma, rng.randint(0, 3), rng.choice([1e-4, 0.1])),
            *(rng.choice(["rel", "abs"]), rng.randint(0, 3), low / 9, rng.choice([1e-8, 0.01])),
        ),
    }[name]


def build(name, seed, owner=stateful, **options):
    return getattr(owner, name)(*_arguments(name, random.Random(seed), owner), **options)


def rates(scheduler, count):
    """The current rate and the next ones. A plateau scheduler's metric depends on its epoch."""
    seen = [scheduler()]
    for _ in range(count):
        plateau = getattr(scheduler, "takes_metric", hasattr(scheduler, "patience"))
        scheduler.step(*[random.Random(scheduler.last_epoch).random()] * plateau)
        seen.append(scheduler())
    return seen
