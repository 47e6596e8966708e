"""The law on a few dozen stretches agrees with the law summed over every step."""

import numpy as np
from absl.testing import absltest, parameterized

from lr_decay import schedules
from lr_decay.analysis.forecasting import law
from lr_decay.analysis.forecasting.profiles import Profile
from lr_decay_test.loss_law import Law

LAWS = {
    "paper": Law(),
    "extended": Law(B=0.3, C=0.1, beta=0.4, gamma=-0.3, nu=0.7, rho=0.6, delta=0.06, S0=100),
    "beta_of_1": Law(beta=1.0, gamma=0.0),
}
SHAPES = {
    "cosine": schedules.warmup_cosine(1.0, warmup_steps="5%"),
    "cooldown": schedules.warmup_stable_decay(1.0, warmup_steps=100, decay_steps="20%"),
    "sqrt": schedules.warmup_stable_decay(1.0, decay_steps="10%", shape="1-sqrt"),
    "stairs": schedules.PiecewiseConstant(["50%", "75%"], [1.0, 0.3, 0.03]),
    "restarts": schedules.CosineRestarts(1.0, "14%").warmup(100),
    "ends_early": schedules.Linear(1.0, 0.0, "60%"),
}


def parameters_of(oracle, steps):
    remaining = oracle.A * steps**-oracle.alpha
    gain = oracle.B * steps**-oracle.delta * (1 - (1 + oracle.C * steps / 10) ** -oracle.beta)
    return law.Parameters(
        oracle.L0 + remaining,
        *np.log([remaining * oracle.alpha, gain]),
        oracle.S0 / steps,
        *np.log([oracle.C, oracle.alpha, oracle.beta]),
        oracle.gamma,
        oracle.delta,
        oracle.nu,
        oracle.rho,
    )


class LawTest(parameterized.TestCase):
    def assert_agrees(self, oracle, schedule, length):
        steps = np.linspace(length // 10, length - 1, 8).astype(int)
        profile = Profile.of_schedule(schedule, length - 1)
        ours = law.losses(parameters_of(oracle, length), law.Scale(1, length, 1), profile, steps)
        np.testing.assert_allclose(ours, oracle.losses(schedule, steps), atol=1e-3, rtol=0)

    @parameterized.product(name=list(LAWS), shape=list(SHAPES))
    def test_agrees_with_the_direct_sum(self, name, shape):
        self.assert_agrees(LAWS[name], SHAPES[shape].bind(20_000), 20_000)

    def test_a_million_steps_take_no_more_points(self):
        short, long = (SHAPES["cosine"].bind(length) for length in (20_000, 10**6))
        self.assert_agrees(LAWS["extended"], long, 10**6)
        points = len(Profile.of_schedule(short, 20_000).steps)
        self.assertLess(len(Profile.of_schedule(long, 10**6).steps), 1.2 * points)

    def test_finds_a_jump_that_no_phase_announces(self):
        schedule = schedules.Exponential(1.0, 123_457, 0.1, staircase=True)
        profile = Profile.of_schedule(schedule, 200_000)
        np.testing.assert_allclose(profile.rate_at([123_456, 123_457]), [1.0, 0.1])

    @parameterized.parameters((150, 10), (150, 40), (1000, 100), (1000, 300))
    def test_finds_the_end_of_a_warmup_between_rows(self, warmup, every):
        steps = np.arange(every, 5000, every)
        rates = schedules.Constant(1e-3).warmup(warmup)(steps)
        self.assertEqual(Profile.of_rows(steps, rates, steps[-1]).warmup_steps, warmup)

    @parameterized.product(peak=[5e-5, 3e-4], warmup=[0, 100, 500, 1100, 1400])
    def test_finds_a_peak_between_rows(self, peak, warmup):
        steps = np.arange(500, 5001, 500)
        rates = np.float32(schedules.warmup_linear(peak, 5000, warmup)(steps)).astype(float)
        profile = Profile.of_rows(steps, rates, 5000)
        self.assertAlmostEqual(profile.peak / peak, 1, places=6)
        self.assertEqual(profile.warmup_steps, warmup)


if __name__ == "__main__":
    absltest.main()
