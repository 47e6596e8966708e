"""Configurations of the nine functions, with the steps at which implementations go wrong."""

import math
from fractions import Fraction

import lr_decay
from lr_decay import schedules
from lr_decay_test import oracle

SCHEDULES = {
    "exponential_decay": schedules.Exponential,
    "piecewise_constant": schedules.PiecewiseConstant,
    "polynomial_decay": schedules.Polynomial,
    "natural_exp_decay": schedules.NaturalExp,
    "inverse_time_decay": schedules.InverseTime,
    "cosine_decay": schedules.Cosine,
    "cosine_decay_restarts": schedules.CosineRestarts,
    "linear_cosine_decay": schedules.LinearCosine,
    "noisy_linear_cosine_decay": schedules.NoisyLinearCosine,
}

_LENGTH = {"learning_rate": 0.1, "decay_steps": 49}
TYPICAL = {
    "exponential_decay": {**_LENGTH, "decay_rate": 0.5, "staircase": True},
    "piecewise_constant": {"boundaries": [49, 98], "values": [0.1, 0.01, 0.001]},
    "polynomial_decay": {**_LENGTH, "end_learning_rate": 0.01, "power": 0.5, "cycle": True},
    "natural_exp_decay": {**_LENGTH, "decay_rate": 0.25},
    "inverse_time_decay": {**_LENGTH, "decay_rate": 0.5, "staircase": True},
    "cosine_decay": {**_LENGTH, "alpha": 0.125},
    "cosine_decay_restarts": {
        "learning_rate": 0.1,
        "first_decay_steps": 49,
        "t_mul": 2.0,
        "m_mul": 0.75,
        "alpha": 0.125,
    },
    "linear_cosine_decay": {**_LENGTH, "num_periods": 1.5, "alpha": 0.25, "beta": 0.01},
    "noisy_linear_cosine_decay": {**_LENGTH, "initial_variance": 0.0, "alpha": 0.25},
}
TYPICAL_STEPS = [-3, 0, 1, 48, 49, 50, 98, 99, 146, 147, 1000]


def draw(function, rng, last_step):
    """Random arguments for `function`, and steps up to `last_step` on and around its boundaries."""
    length = rng.choice(
        [rng.randint(1, 100), rng.randint(100, 10**7), 1000.0, rng.randint(11, 9999) / 10]
    )
    arguments = {"learning_rate": 10 ** rng.uniform(-5, 0), **_draw_shape(function, rng, length)}
    cycles = [1, 2, 3, *(int(2 ** rng.uniform(0, 53)) for _ in range(6)), rng.randint(1, 30)]
    edges = [Fraction(str(length)) * count for count in cycles]
    if function == "piecewise_constant":
        edges = sorted(int(last_step ** rng.random()) for _ in range(rng.randint(1, 6)))
        arguments = {"boundaries": edges, "values": [rng.random() for _ in range(len(edges) + 1)]}
    elif function == "cosine_decay_restarts" and arguments["t_mul"] != 1:
        indices = [1, 2, 3, *(rng.randint(1, 50) for _ in range(5)), rng.randint(1, 300)]
        edges = [oracle.restart(index, length, arguments["t_mul"]) for index in indices]
    steps = {0, 1, *(math.ceil(edge) + offset for edge in edges for offset in (-1, 0, 1))}
    steps.update(int(rng.uniform(0, 3) * length) for _ in range(4))
    return arguments, sorted(step for step in steps if step <= last_step)


def _draw_shape(function, rng, length):
    flag, floor = rng.random() < 0.5, rng.choice([0.0, rng.random() / 2])
    if function == "cosine_decay_restarts":
        t_mul = rng.choice([1.0, 2.0, 3.0, 1.1, 1.5, 1.01, 0.5, 0.9])
        m_mul = rng.choice([1.0, 0.9, 0.999])
        return {"first_decay_steps": length, "t_mul": t_mul, "m_mul": m_mul, "alpha": floor}
    waves = {"num_periods": rng.choice([0.5, 0.25, 1.0]), "alpha": floor, "beta": 0.001}
    others = {
        "exponential_decay": {"decay_rate": 1 - 10 ** rng.uniform(-7, -0.1), "staircase": flag},
        "natural_exp_decay": {"decay_rate": 10 ** rng.uniform(-8, 0), "staircase": flag},
        "inverse_time_decay": {"decay_rate": 10 ** rng.uniform(-4, 1), "staircase": flag},
        "polynomial_decay": {
            "end_learning_rate": floor * 1e-5,
            "power": rng.choice([0.5, 1.0, 2.0, 0.9]),
            "cycle": flag,
        },
        "cosine_decay": {"alpha": floor},
        "linear_cosine_decay": waves,
        "noisy_linear_cosine_decay": {"initial_variance": 0.0, **waves},
    }
    return {"decay_steps": length, **others.get(function, {})}


def peak(arguments):
    return arguments.get("learning_rate") or max(arguments["values"])


def builder(function, arguments, owner=lr_decay):
    """The function of the step that a mode takes."""
    return lambda step: oracle.call(owner, function, step, arguments)
