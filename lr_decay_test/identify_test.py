"""`identify` finds a schedule again from its log."""

import numpy as np
from absl.testing import absltest, parameterized
from hypothesis import given, settings
from hypothesis import strategies as st

from lr_decay import schedules as s
from lr_decay.analysis import Log, check, identify


@st.composite
def recipes(draw):
    """With at least two of 30 rows in each phase that slopes, so that the rows settle it."""
    peak = float(f"{draw(st.integers(1, 99))}e-{draw(st.integers(2, 6))}")
    total = draw(st.integers(120, 300_000))
    warmup = round(total * draw(st.floats(0.08, 0.3)))
    end = draw(st.sampled_from([0, 0.1 * peak]))
    kind = draw(st.sampled_from(["warmup_cosine", "warmup_linear", "linear", "cosine", "1-sqrt"]))
    if kind.startswith("warmup"):
        return getattr(s, kind)(peak, total, warmup, end=end)
    decay = round(total * draw(st.floats(0.15, 0.6)))
    return s.warmup_stable_decay(peak, total, warmup, decay, kind, end)


def thinned(total, rows=30):
    return np.linspace(0, total, rows + 1)[1:].round().astype(int)


class IdentifyTest(parameterized.TestCase):
    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(recipes(), st.sampled_from([0, 1]))
    def test_any_recipe_from_30_lagged_rows(self, recipe, lag):
        steps = thinned(recipe.total_steps)
        found = identify(Log(steps, recipe(steps - lag)))
        self.assertIs(type(found), type(recipe))
        every = np.arange(recipe.total_steps)
        np.testing.assert_allclose(found(every), recipe(every), 0, 1e-9 * recipe.peak)

    @parameterized.parameters(
        s.Constant(0.1),
        s.Constant(0.1).warmup(300),
        s.Cyclic(0.01, 0.1, 400, mode="halving"),
        s.CosineRestarts(0.1, 400, m_mul=0.8),
        s.Exponential(0.1, 1000, 0.96),
        s.Exponential(0.1, 700, 0.5, staircase=True).warmup(200),
        s.InverseSqrt(1e-3, 400).warmup(400),
        s.OneCycle(0.1, 3000),
        s.PiecewiseConstant([1000, 2000], [0.1, 0.03, 0.001]),
        s.Polynomial(0.1, 2700, 1e-3, power=0.9).warmup(300),
        s.Power(0.02, 500).warmup(100),
        s.Rex(0.1, 2800).warmup(200),
        s.warmup_cosine(3e-4, 3000, 200, start=1e-5, end=3e-5),
    )
    def test_each_family_in_float32(self, schedule):
        steps = np.arange(3000)
        self.assertEqual(identify(Log(steps, schedule(steps, "float32"))), schedule)

    def test_an_unfinished_run_with_rounded_digits(self):
        recipe, steps = s.warmup_cosine(3e-4, 10_000, 500), np.arange(50, 4000, 50)
        rates = [float(f"{rate:.3e}") for rate in recipe(steps - 1)]
        self.assertEqual(identify(Log(steps, rates)), recipe)

    def test_numbers_that_are_not_round_are_kept(self):
        recipe, steps = s.warmup_cosine(0.1 / 7, 35_030, 3503, end=0.01 / 3), thinned(12_000)
        found = identify(Log(steps, recipe(steps)))
        self.assertEqual((found.total_steps, found.warmup_steps), (35_030, 3503))

    @parameterized.product(
        kind=[s.warmup_linear, s.warmup_cosine], peak=[5e-5, 3e-4], warmup=[0, 100, 200, 300]
    )
    def test_a_warmup_that_ends_before_the_first_row(self, kind, peak, warmup):
        recipe, steps = kind(peak, 15_000, warmup), thinned(15_000)
        self.assertEqual(identify(Log(steps, recipe(steps - 1))), recipe)

    @parameterized.parameters(s.warmup_cosine, s.warmup_linear)
    def test_skipped_updates(self, kind):
        recipe, steps = kind(2e-5, 4690, 469), np.arange(10, 4690, 10)
        lags = 4 + (steps > 1500) + (steps > 2900) + (steps > 4000)
        self.assertEqual(identify(Log(steps, recipe(steps - lags), total_steps=4690)), recipe)

    def test_rows_by_epoch(self):
        recipe, epochs = s.warmup_cosine(0.1, 900, 135), np.arange(20)
        rates = recipe(45 * (epochs + 1) - 1)
        self.assertEqual(identify(Log(epochs, rates, unit="epoch", steps_per_epoch=45)), recipe)
        self.assertEqual(identify(Log(epochs, rates, unit="epoch")), s.warmup_cosine(0.1, 20, 3))

    @parameterized.parameters(1, 2, 3, 5, 200)
    def test_noise_is_still_reproduced(self, count):
        log = Log(10 * np.arange(count), np.random.default_rng(count).random(count))
        self.assertLess(check(identify(log), log).error, 1e-6)


if __name__ == "__main__":
    absltest.main()
