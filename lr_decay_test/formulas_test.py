"""The nine formulas on Python numbers and NumPy, against mpmath."""

import math
import random
import statistics

import hypothesis
import numpy as np
from absl.testing import absltest, parameterized
from hypothesis import strategies as st

from lr_decay import schedules
from lr_decay_test import cases, oracle

seeded = hypothesis.settings(derandomize=True, database=None, deadline=None, max_examples=100)
functions = st.sampled_from(list(cases.SCHEDULES))
lengths = st.integers(1, 2**40) | st.floats(1e-3, 1e12)
factors = st.floats(0, 1) | st.floats(0, 1e3) | st.sampled_from([0.0, 1.0, 1e-300])


class FormulasTest(parameterized.TestCase):
    @parameterized.parameters(list(cases.SCHEDULES))
    def test_matches_mpmath_around_every_boundary(self, function):
        rng = random.Random(function)
        for _ in range(60):
            arguments, steps = cases.draw(function, rng, 2**53)
            schedule = cases.SCHEDULES[function](**arguments)
            wanted = oracle.rates(function, steps, arguments)
            for rates in ([schedule(step) for step in steps], schedule(np.array(steps))):
                with self.subTest(repr(schedule)):
                    tolerance = 1e-12 * cases.peak(arguments)
                    np.testing.assert_allclose(rates, wanted, rtol=0, atol=tolerance)
                    oracle.assert_float32_accurate(np.float32(rates), wanted)

    @parameterized.parameters(
        (1.1, 11, 10), (0.1, 3, 30), (100 / 7, 100, 7), (1234.567, 1234567, 1000)
    )
    def test_fractional_length_is_read_as_typed(self, length, step, stairs):
        schedule = schedules.InverseTime(1.0, length, 1.0, staircase=True)
        self.assertEqual(schedule(step), 1 / (1 + stairs))
        self.assertGreater(schedule(step - 1), schedule(step))

    @parameterized.parameters(1.0001, 1.000001, 0.99999)
    def test_restarts_with_t_mul_near_1(self, t_mul):
        arguments = {
            "learning_rate": 1.0,
            "first_decay_steps": 10**6,
            "t_mul": t_mul,
            "m_mul": 0.99,
        }
        edges = [math.ceil(oracle.restart(index, 10**6, t_mul)) for index in (1, 2, 3, 50, 400)]
        steps = [edge + offset for edge in edges for offset in (-1, 0, 1, 400_000)]
        rates = schedules.CosineRestarts(**arguments)(np.array(steps))
        wanted = oracle.rates("cosine_decay_restarts", steps, arguments)
        np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-12)

    def test_t_mul_one_ulp_from_1_is_1(self):
        self.assertEqual(schedules.CosineRestarts(1.0, 10, math.nextafter(1, 2))(30), 1.0)

    def test_growth_overflows_to_infinity_but_not_from_zero(self):
        for step in (10**6, np.array([10**6])):
            self.assertEqual(schedules.Exponential(0.1, 1, 2.0)(step), math.inf)
            self.assertEqual(schedules.Exponential(0.0, 1, 2.0)(step), 0.0)


class PropertiesTest(absltest.TestCase):
    @seeded
    @hypothesis.given(functions, st.randoms(use_true_random=False), st.integers(0, 2**53))
    def test_matches_mpmath_at_any_step(self, function, rng, step):
        arguments, _ = cases.draw(function, rng, 2**53)
        rate = cases.SCHEDULES[function](**arguments)(step)
        wanted = oracle.rates(function, [step], arguments)[0]
        self.assertAlmostEqual(rate, wanted, delta=1e-12 * cases.peak(arguments))

    @seeded
    @hypothesis.given(
        factors, lengths, factors, factors, st.booleans(), st.integers(-(2**53), 2**53)
    )
    def test_valid_arguments_give_a_rate_at_any_step(self, rate, length, a, b, flag, step):
        for schedule in (
            schedules.Exponential(rate, length, a, flag),
            schedules.NaturalExp(rate, length, a, flag),
            schedules.InverseTime(rate, length, a, flag),
            schedules.Polynomial(rate, length, a, b, flag),
            schedules.Cosine(rate, length, a),
            schedules.CosineRestarts(rate, length, round(a, 1) or 1, b, flag / 2),
            schedules.LinearCosine(rate, length, a, b),
            schedules.NoisyLinearCosine(rate, length, a, b),
        ):
            self.assertGreaterEqual(schedule(step), 0, schedule)
            self.assertEqual(schedule(-abs(step)), schedule(0), schedule)

    @seeded
    @hypothesis.given(lengths, st.integers(0, 2**52))
    def test_holds_its_last_value(self, length, later):
        for kind in (schedules.Cosine, schedules.Polynomial, schedules.NoisyLinearCosine):
            schedule = kind(0.1, length)
            self.assertEqual(schedule(math.ceil(length) + later), schedule(math.ceil(length)))


class NoiseTest(absltest.TestCase):
    def standard_noise(self, seed, count=200_000):
        """Solves the published formula for the draws. A high alpha keeps them off the floor."""
        schedule = schedules.NoisyLinearCosine(1.0, count, 4.0, 0.3, 0.0, 50.0, 0.0, seed)
        steps = np.arange(count)
        return (schedule(steps) - 51 + steps / count) / np.sqrt(4.0 / (1 + steps) ** 0.3)

    def test_is_standard_normal(self):
        draws = np.sort(self.standard_noise(seed=0))
        below = np.vectorize(statistics.NormalDist().cdf)(draws)
        # Kolmogorov-Smirnov at the 0.1% level.
        distance = np.abs(below - np.arange(len(draws)) / len(draws)).max()
        self.assertLess(distance, 1.95 / math.sqrt(len(draws)))

    def test_steps_and_seeds_are_uncorrelated(self):
        draws = self.standard_noise(seed=0)
        others = [np.roll(draws, lag) for lag in (1, 2, 3, 256, 65536)]
        for other in [*others, self.standard_noise(seed=1), self.standard_noise(seed=-1)]:
            for power in (1, 2):
                correlation = np.corrcoef(draws**power, other**power)[0, 1]
                self.assertLess(abs(correlation), 4 / math.sqrt(len(draws)))

    def test_a_stored_seed_keeps_its_draws(self):
        """Saved models resume on this sequence, so it is part of the format."""
        np.testing.assert_allclose(
            self.standard_noise(seed=0)[:3],
            [-0.6422716528, 0.13843482909, 1.31587526121],
            rtol=1e-9,
        )

    def test_rate_is_floored_at_zero(self):
        rates = [schedules.NoisyLinearCosine(0.1, 1000, seed=seed)(0) for seed in range(100)]
        self.assertEqual(min(rates), 0.0)


if __name__ == "__main__":
    absltest.main()
