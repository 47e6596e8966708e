"""Composition, recipes, and schedules as values."""

import copy
import dataclasses
import math
import pickle

import numpy as np
from absl.testing import absltest, parameterized

from lr_decay import schedules
from lr_decay.schedules import Constant, Cosine, Linear
from lr_decay_test import gallery

EVERY_SCHEDULE = list(gallery.SCHEDULES.items())
STEPS = np.arange(200)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-15)


class CompositionTest(parameterized.TestCase):
    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_each_piece_means_what_it_says(self, s):
        warm = s.warmup(20, start=0.003)
        assert_close(warm(STEPS[:20]), np.linspace(0.003, s(0), 21)[:20])
        assert_close(warm(STEPS + 20), s(STEPS))
        other = Linear(0.3, 0.2, 10)
        assert_close(s.then(other, at=60)(STEPS), np.r_[s(STEPS[:60]), other(STEPS[:140])])
        assert_close(s.shift(7)(STEPS), s(STEPS + 7))
        assert_close(s.shift(-7)(STEPS), s(STEPS - 7))
        assert_close(s.clip(0.02, 0.05)(STEPS), s(STEPS).clip(0.02, 0.05))
        assert_close((0.5 * s * other)(STEPS), 0.5 * s(STEPS) * other(STEPS))

    @parameterized.parameters(
        ("linear", lambda x: 1 - x),
        ("cosine", lambda x: (1 + np.cos(np.pi * x)) / 2),
        ("1-sqrt", lambda x: 1 - np.sqrt(x)),
    )
    def test_cooldown_leaves_earlier_rates_unchanged(self, shape, weight):
        for s in gallery.SCHEDULES.values():
            cooled = s.cooldown(at=33, steps=40, shape=shape, end=0.001)
            self.assertEqual([cooled(t) for t in range(33)], [s(t) for t in range(33)])
            assert_close(
                cooled(STEPS + 33), 0.001 + (s(33) - 0.001) * weight((STEPS / 40).clip(0, 1))
            )

    def test_a_longer_run_leaves_earlier_rates_unchanged(self):
        short, long = (schedules.warmup_stable_decay(0.1, total, 10, 30) for total in (130, 900))
        np.testing.assert_array_equal(short(STEPS[:101]), long(STEPS[:101]))
        self.assertEqual((short(115), long(115), long(885)), (0.05, 0.1, 0.05))

    def test_early_warmup_keeps_its_digits(self):
        self.assertAlmostEqual(Constant(1.0).warmup(10**12)(1) / 1e-12, 1.0, places=15)

    def test_inverse_sqrt_after_warmup_is_the_transformers(self):
        steps, schedule = STEPS + 1, schedules.InverseSqrt(40**-0.5, 40).warmup(40)
        assert_close(schedule(steps), np.minimum(steps**-0.5, steps * 40**-1.5))

    def test_empty_phases_are_left_out(self):
        s, other = Cosine(0.1, 10), Constant(0.2)
        self.assertIs(s.warmup(0), s)
        self.assertIs(s.then(other, at=0), other)
        self.assertEqual(s.then(other, at=5).then(s, at=5), s.then(s, at=5))
        self.assertEqual(
            s.cooldown(at=3, steps=0, end=0.5)(np.arange(2, 5)).tolist()[1:], [0.5, 0.5]
        )
        self.assertEqual(schedules.warmup_cosine(0.1, 10, 10), Linear(0, 0.1, 10))
        self.assertEqual(schedules.warmup_stable_decay(0.1, 10, 0, 0), Constant(0.1))
        self.assertEqual(schedules.OneCycle(0.1, 10, warmup_steps=0)(0), 0.1)
        self.assertEqual(schedules.OneCycle(0.1, 10, warmup_steps=10)(11), 0.1)

    def test_chains_are_flat(self):
        a, b, c = map(Constant, (0.3, 0.2, 0.1))
        self.assertEqual(a.then(b.then(c, at=5), at=10), a.then(b, at=10).then(c, at=15))
        self.assertEqual(a.then(b, at=10).then(c, at=4), a.then(c, at=4))
        chain = a
        for index in range(1, 1200):
            chain = chain.then(Constant(index), at=10 * index)
        self.assertEqual((chain(5999), chain(6000)), (599, 600))

    @parameterized.parameters(
        (lambda: schedules.warmup_cosine(0.1, 10, 11), "warmup_steps=11 must fit"),
        (lambda: schedules.warmup_cosine(-1, 10), "peak must be"),
        (lambda: schedules.warmup_stable_decay(0.1, 10, 5, 6), "decay_steps=6 must fit"),
        (lambda: schedules.OneCycle(0.1, 10, 6, three_phase=True), "twice warmup_steps=6"),
        (lambda: schedules.Cyclic(0, 1, 5, gamma=0.5), "needs mode='exponential'"),
        (lambda: Cosine(0.1, 10, warmup_steps=2), "Use the recipe warmup_cosine"),
        (lambda: Constant(1).warmup(-1), "steps must be"),
        (lambda: Constant(1).then(Constant(2), at=math.nan), "at must be"),
        (lambda: Constant(1).then(0.1, at=5), "other must be a Schedule"),
        (lambda: Constant(1).cooldown(1, 1, "cos"), "one of linear, cosine, 1-sqrt"),
        (lambda: Constant(1).clip(2, 1), "min must not be above max"),
        (lambda: Constant(1) * -1, "factor must be"),
        (lambda: Constant(10**400), "learning_rate must be a finite"),
        (lambda: Constant(1)(math.nan), "step must be finite"),
        (lambda: schedules.Exponential(1, 1, 1, staircase="no"), "staircase must be true or false"),
    )
    def test_refusals(self, build, message):
        with self.assertRaisesRegex((ValueError, TypeError), message):
            build()


class ValueTest(parameterized.TestCase):
    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_repr_pickle_and_copy_give_an_equal_schedule(self, schedule):
        schedule(STEPS)
        from_code = eval(repr(schedule), {**vars(schedules), **vars(gallery)})
        for twin in (from_code, pickle.loads(pickle.dumps(schedule)), copy.deepcopy(schedule)):
            self.assertEqual(twin, schedule)
            self.assertEqual(hash(twin), hash(schedule))
            np.testing.assert_array_equal(twin(STEPS), schedule(STEPS))

    def test_different_schedules_differ(self):
        self.assertLen(set(gallery.SCHEDULES.values()), len(gallery.SCHEDULES))
        self.assertNotEqual(schedules.Exponential(1, 2, 3), schedules.NaturalExp(1, 2, 3))

    def test_is_immutable(self):
        values = [0.1, 0.01]
        schedule = schedules.PiecewiseConstant([5], values)
        values[0] = 7
        self.assertEqual(schedule(0), 0.1)
        with self.assertRaises(dataclasses.FrozenInstanceError):
            schedule.values = values

    def test_a_subclass_has_its_arguments_checked(self):
        with self.assertRaisesRegex(ValueError, "steps must be"):
            gallery.HalfLife(0.1, 0)

    def test_a_subclass_must_be_a_dataclass(self):
        class _Plain(schedules.Schedule):
            def formula(self, step, ops):
                return 1.0

        with self.assertRaisesRegex(TypeError, "dataclass"):
            _Plain()


if __name__ == "__main__":
    absltest.main()
