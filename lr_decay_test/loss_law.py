"""The loss law summed over every step, as the paper writes it: the oracle for forecasts."""

from typing import NamedTuple

import numpy as np

from lr_decay.analysis import Log


class Law(NamedTuple):
    """The defaults are in the paper's form, and near its fit of a model of 100M parameters."""

    L0: float = 2.65
    A: float = 24.0
    alpha: float = 0.45
    B: float = 0.14
    C: float = 0.04
    beta: float = 0.6
    gamma: float = 0.5
    nu: float = 1.0
    rho: float = 1.0
    delta: float = 0.0
    S0: float = 0.0

    def losses(self, schedule, steps):
        x = schedule(np.arange(max(steps) + 1))
        x = x / x.max()
        S = np.cumsum(x**self.nu)
        k = np.flatnonzero(np.diff(x)) + 1
        k = k[k > x.argmax()]
        drops = x[k - 1] ** self.rho - x[k] ** self.rho
        speeds = self.C * np.maximum(x[k], 1e-3) ** -self.gamma
        gains = []
        for t in steps:
            n = np.searchsorted(k, t, "right")
            gains.append(drops[:n] @ (1 - (1 + speeds[:n] * (S[t] - S[k[:n] - 1])) ** -self.beta))
        progress = S[steps] + self.S0
        return self.L0 + self.A * progress**-self.alpha - self.B * progress**-self.delta * gains

    def final(self, schedule, total_steps):
        return self.losses(schedule, [total_steps - 1])[0]

    def log(self, schedule, total_steps, rows=100, noise=0.0, seed=0):
        steps = np.arange(1, rows + 1) * total_steps // rows - 1
        errors = np.random.default_rng(seed).normal(0, noise, rows)
        return Log(steps, schedule(steps), self.losses(schedule, steps) + errors)
