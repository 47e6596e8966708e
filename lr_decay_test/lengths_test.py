"""Lengths with units, binding, and recipes."""

import copy
import dataclasses
import pickle
from collections.abc import Sequence
from fractions import Fraction

import hypothesis
import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized
from hypothesis import strategies as st

from lr_decay import config, schedules
from lr_decay.keras import KerasSchedule
from lr_decay.schedules import (
    Constant,
    Cosine,
    Linear,
    warmup_cosine,
    warmup_linear,
    warmup_stable_decay,
)

seeded = hypothesis.settings(derandomize=True, database=None, deadline=None, max_examples=80)
SIZES = {"total_steps": 1000, "steps_per_epoch": 50, "tokens_per_step": 4e6}


@dataclasses.dataclass(frozen=True)
class Thaw(schedules.Schedule):
    """A user's class, which knows nothing of units."""

    marks: Sequence[schedules.Steps]
    until: schedules.Length

    def __post_init__(self):
        super().__post_init__()
        if max(self.marks) > self.until:
            raise ValueError("a mark is too late")

    def formula(self, step, ops):
        return sum(ops.where(step >= mark, 1.0, 0.0) for mark in self.marks)


# Each in units, and as it would be written for SIZES.
PAIRS = [
    (Cosine(0.1, "18ep").warmup("0.4B tokens"), Cosine(0.1, 900).warmup(100)),
    (Cosine(0.1, "95%").warmup("5%") * 2, Cosine(0.1, 950).warmup(50) * 2),
    (Constant(1).cooldown("80%", "4ep").clip(0.1), Constant(1).cooldown(800, 200).clip(0.1)),
    (Constant(1) * Linear(0, 1, "1ep").shift("-1%"), Constant(1) * Linear(0, 1, 50).shift(-10)),
    (
        Constant(0).then(Constant(1), "2ep").then(Linear(1, 0, "50%"), "50%"),
        Constant(0).then(Constant(1), 100).then(Linear(1, 0, 500), 500),
    ),
    (
        schedules.PiecewiseConstant([10, "1ep", "50%"], [4, 3, 2, 1]),
        schedules.PiecewiseConstant([10, 50, 500], [4, 3, 2, 1]),
    ),
    (schedules.Cyclic(0, 1, "1ep", "2ep"), schedules.Cyclic(0, 1, 50, 100)),
    (schedules.OneCycle(1, warmup_steps="25%"), schedules.OneCycle(1, 1000, 250)),
    (schedules.Power(1, "40M tokens"), schedules.Power(1, 10)),
    (warmup_cosine(1, warmup_steps="5%"), warmup_cosine(1, 1000, 50)),
    (warmup_linear(1, "10ep", "10%"), warmup_linear(1, 500, 50)),
    (warmup_linear(1, "50%", "10%"), warmup_linear(1, 500, 50)),
    (warmup_stable_decay(1, 400, "1ep", "10%"), warmup_stable_decay(1, 400, 50, 40)),
    (Thaw(["9%", "10%"], "3ep"), Thaw([90, 100], 150)),
]


def from_code(schedule):
    return eval(repr(schedule), {**vars(schedules), "Thaw": Thaw})


class BindTest(parameterized.TestCase):
    @parameterized.parameters(PAIRS)
    def test_bound_is_the_schedule_written_in_steps(self, unbound, plain):
        bound = unbound.bind(**SIZES)
        self.assertEqual((bound, hash(bound), repr(bound)), (plain, hash(plain), repr(plain)))
        np.testing.assert_array_equal(bound(np.arange(1001)), plain(np.arange(1001)))
        self.assertIs(bound.bind(total_steps=7), bound)

    @parameterized.parameters(PAIRS)
    def test_missing_sizes_can_be_given_one_by_one(self, schedule, plain):
        self.assertNotEmpty(schedule.missing_sizes)
        for name in sorted(schedule.missing_sizes):
            with self.assertRaisesRegex(ValueError, f"needs the run's {name}.*FitToRun.*bind"):
                schedule(0)
            schedule = schedule.bind(**{name: SIZES[name]})
        self.assertEqual(schedule, plain)

    @parameterized.parameters(PAIRS)
    def test_unbound_is_a_value(self, unbound, plain):
        self.assertNotEqual(unbound, plain)
        for twin in (
            from_code(unbound),
            pickle.loads(pickle.dumps(unbound)),
            copy.deepcopy(unbound),
            config.from_dict(config.to_dict(unbound)),
        ):
            self.assertEqual((twin, hash(twin)), (unbound, hash(unbound)))
            self.assertEqual(twin.bind(**SIZES), plain)
        needed = {name: SIZES[name] for name in unbound.missing_sizes}
        self.assertEqual(config.from_dict(config.to_dict(unbound), **needed), plain)

    @parameterized.parameters(
        ("10k", 10_000),
        ("1.5M steps", 1_500_000),
        ("1_000 steps", 1000),
        (" 2.5 Epochs ", "2.5ep"),
        ("5.0 %", "5%"),
        ("2000M tok", "2B tokens"),
        ("1.1e12 Tokens", "1.1T tokens"),
        ("2b tokens", "2B tokens"),
    )
    def test_spellings(self, written, stored):
        self.assertEqual(Cosine(1, written).decay_steps, stored)

    def test_a_long_chain_in_units_stays_flat(self):
        chain = Constant(0)
        for epoch in range(1, 400):
            chain = chain.then(Constant(epoch), f"{epoch}ep")
        self.assertEqual(from_code(chain), chain)
        self.assertEqual(chain.bind(steps_per_epoch=10)(3905), 390)

    def test_sizes_may_have_units_fractions_or_come_from_a_dataset(self):
        half = Cosine(1, "50%")
        self.assertEqual(half.bind("8B tokens", tokens_per_step="4M tokens"), Cosine(1, 1000))
        self.assertEqual(half.bind("8ep"), Cosine(1, "4ep"))
        self.assertEqual(half.bind("8ep", steps_per_epoch=2.5), Cosine(1, 10))
        self.assertEqual(half.bind(tf.data.Dataset.range(8).cardinality()), Cosine(1, 4))

    @parameterized.parameters(
        (lambda: Cosine(1, "5 min"), "decay_steps must be a length such as .*'90ep'.*'5 min'"),
        (lambda: Cosine(1, "10,000"), "decay_steps must be a length"),
        (lambda: Cosine(1, "2000t"), "decay_steps must be a length"),
        (lambda: Cosine(1, "1.2.3%"), "decay_steps must be a length"),
        (lambda: Cosine(1, "1e999ep"), "decay_steps must be a number of steps"),
        (lambda: Cosine(1, "-5%"), "decay_steps must be a number of steps above 0"),
        (lambda: Cosine("5%", 10), "learning_rate must be"),
        (lambda: Cosine(1, "5%").bind(0), "total_steps must be"),
        (lambda: Cosine(1, "5%").bind(-2), "total_steps must be .* tf.data"),
        (lambda: Cosine(1, "1ep").bind(steps_per_epoch="5%"), "steps_per_epoch must be a plain"),
        (lambda: Cosine(1, "1ep").warmup(5).bind(100)(0), "decay_steps='1ep' needs .*per_epoch"),
        (lambda: Cosine(1, "1ep")(tf.constant([1])), "FitToRun"),
        (lambda: schedules.plot(Cosine(1, "1ep")), "FitToRun"),
        (lambda: Thaw(["2ep"], "5%").bind(**SIZES), "a mark is too late"),
        (lambda: warmup_cosine(1e-3, 1000, 0.1), 'warmup_steps=0.1 .* write "10%"'),
        (lambda: warmup_linear(1e-3, warmup_steps=0.03), 'write "3%"'),
        (lambda: warmup_stable_decay(1e-3, 1000, 50, 0.2), 'decay_steps=0.2 .* write "20%"'),
        (lambda: warmup_cosine(3e-4, 1000, 10, end=0.1), "end is a rate.*end=3e-05"),
        (lambda: warmup_stable_decay(3e-4, end=0.1), "end is a rate"),
        (lambda: warmup_stable_decay(1, "9ep", "50%", "51%"), "must fit in total_steps"),
        (lambda: warmup_cosine(1, warmup_steps=500).bind(100), "warmup_steps=500 must fit"),
    )
    def test_refusals(self, build, message):
        with self.assertRaisesRegex(ValueError, message):
            build()


def applied_rate(schedule, update):
    """From the change in a weight, under SGD with a gradient of -1."""
    weight, optimizer = keras.Variable(0.0), keras.optimizers.SGD(KerasSchedule(schedule))
    optimizer.iterations.assign(update)
    optimizer.apply([tf.constant(-1.0)], [weight])
    return float(weight)


class WholeRunTest(absltest.TestCase):
    @seeded
    @hypothesis.given(
        st.integers(1, 12),
        st.integers(3, 40).map(lambda halves: halves / 2),
        st.lists(st.integers(1, 199), min_size=2, max_size=2, unique=True).map(sorted),
        st.sampled_from(["%", "ep", " tokens"]),
    )
    def test_phases_add_up_and_the_last_update_ends_the_curve(self, epochs, per_epoch, cuts, unit):
        total = int(2 * epochs * per_epoch)
        whole = {"%": 100, "ep": 2 * epochs, " tokens": 1000 * total}[unit]

        def part(count):
            return f"{float(Fraction(count * whole, 200))}{unit}"

        a, b = cuts
        fall = Linear(1, 0, part(200 - b))
        for plan in (
            Linear(1, 0, part(200 - a)).warmup(part(a)),
            Constant(1).warmup(part(a)).cooldown(part(b), part(200 - b)),
            Constant(1).warmup(part(a)).then(fall, part(b)),
            warmup_linear(1, part(200), part(a // 2)),
            warmup_stable_decay(1, part(200), part(a // 2), part(200 - b)),
            warmup_stable_decay(1, part(200), part(a // 2), part(200 - a // 2)),
        ):
            schedule = plan.bind(total, per_epoch, 1000)
            self.assertEqual((schedule.span(), schedule(total)), (total, 0), plan)
            last_start = list(schedule.phases())[-1].start
            last_rate = schedule(last_start) / (total - last_start)
            self.assertGreater(last_rate, 0, plan)
            self.assertAlmostEqual(applied_rate(schedule, total - 1), last_rate, 6, plan)


class RecipeTest(parameterized.TestCase):
    def test_prints_under_its_own_name(self):
        self.assertEqual(
            repr(warmup_stable_decay(0.1, 1000, 10, 200)),
            "warmup_stable_decay(peak=0.1, total_steps=1000, warmup_steps=10, decay_steps=200)",
        )
        self.assertEqual(
            repr(warmup_cosine(0.1, warmup_steps="5%") * 2),
            "warmup_cosine(peak=0.1, warmup_steps='5%') * 2.0",
        )

    def test_formulas(self):
        t = np.arange(120)
        q = np.minimum(t / 100, 1)
        for schedule, wanted in (
            (warmup_linear(2, 100, 10, 0.5, 0.1), np.interp(t, [0, 10, 100], [0.5, 2, 0.1])),
            (schedules.Rex(2, 100), 2 * (1 - q) / (0.5 + 0.5 * (1 - q))),
            (schedules.Power(2, 16, 0.5), np.minimum(2, 8 * np.maximum(t, 1e-9) ** -0.5)),
        ):
            np.testing.assert_allclose(schedule(t), wanted, rtol=0, atol=1e-15)

    def test_a_peak_in_a_variable_stays_live(self):
        peak = tf.Variable(1.0)
        schedule = warmup_linear(peak, warmup_steps="50%").bind(8)
        peak.assign(2.0)
        self.assertEqual(schedule(np.arange(0, 8, 2)).numpy().tolist(), [0, 1, 2, 1])


class LengthsInGraphsTest(parameterized.TestCase):
    @parameterized.parameters(
        lambda n: Cosine(1, n),
        lambda n: Constant(1).warmup(n),
        lambda n: Constant(1).then(Constant(2), n),
    )
    def test_an_unknown_cardinality_is_an_error_or_under_xla_nan(self, build):
        def rate(length):
            return build(length)(tf.constant(2))

        unknown = tf.data.Dataset.range(4).filter(lambda x: x > 0)
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "must be .* tf.data reports"):
            tf.function(lambda data: rate(data.cardinality()))(unknown)
        compiled = tf.function(rate, jit_compile=True)
        self.assertTrue(np.isnan(compiled(tf.constant(-2))))
        self.assertAlmostEqual(float(compiled(tf.constant(4))), build(4)(2))

    def test_a_variable_that_has_become_invalid(self):
        length = tf.Variable(5)
        schedule = Cosine(1, length)
        length.assign(-2)
        self.assertRaisesRegex(ValueError, "decay_steps must be", schedule, 1)


if __name__ == "__main__":
    absltest.main()
