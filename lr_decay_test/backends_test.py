"""Every schedule gives the same rates on Python numbers, NumPy and TensorFlow."""

import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

from lr_decay import schedules
from lr_decay_test import gallery, modes, oracle

EVERY_SCHEDULE = list(gallery.SCHEDULES.items())
STEPS = gallery.STEPS


def on_python(schedule, steps=STEPS):
    return np.array([schedule(step) for step in steps])


class AgreementTest(parameterized.TestCase):
    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_numbers_and_numpy(self, schedule):
        wanted = on_python(schedule)
        self.assertEqual({type(schedule(step)) for step in (-1, 0, 60, 60.5)}, {float})
        self.assertIsInstance(schedule(np.int32(60)), np.float64)
        np.testing.assert_array_equal(on_python(schedule, map(float, STEPS)), wanted)
        for dtype in (np.int32, np.int64, np.float64):
            rates = schedule(np.array(STEPS, dtype))
            self.assertEqual((rates.dtype, rates.shape), (np.float64, wanted.shape))
            np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-13)
        self.assertEqual(schedule(np.zeros((2, 0, 3)), np.float32).shape, (2, 0, 3))

    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_tensorflow(self, schedule):
        wanted = on_python(schedule)
        self.assertEqual(schedule(tf.constant(STEPS)).dtype, tf.float32)
        oracle.assert_float32_accurate(schedule(tf.constant(STEPS)), wanted)
        for mode in (modes.function, modes.xla):
            rates = mode(lambda step: schedule(step, tf.float64), STEPS)
            self.assertEqual((rates.dtype, rates.shape), (np.float64, wanted.shape))
            np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-13)


class TensorParametersTest(absltest.TestCase):
    def test_variables_stay_live_inside_compositions(self):
        def build(rate, warmup, at):
            decay = schedules.CosineRestarts(rate, 7).warmup(warmup).cooldown(at, 20)
            return (
                (decay * rate)
                .then(schedules.OneCycle(rate, at), at=at)
                .clip(max=rate)
                .shift(warmup)
            )

        variables = tf.Variable(0.5), tf.Variable(3), tf.Variable(50)
        live = build(*variables)
        traced, steps = tf.function(live, jit_compile=True), tf.range(100)
        traced(steps)
        for variable, value in zip(variables, (0.25, 10, 30)):
            variable.assign(value)
        wanted = build(0.25, 10, 30)(np.arange(100))
        np.testing.assert_allclose(traced(steps), wanted, rtol=0, atol=1e-7)
        self.assertAlmostEqual(float(live(7)), wanted[7])
        np.testing.assert_allclose([live(step) for step in steps], wanted, rtol=0, atol=1e-7)

    def test_compares_by_identity(self):
        rate = tf.Variable(0.1)
        live = schedules.Cosine(rate, 10)
        self.assertEqual({live: 1}[live], 1)
        self.assertNotEqual(live, schedules.Cosine(rate, 10))

    def test_steps_that_are_no_numbers(self):
        for step in (
            "5",
            [1, 2],
            None,
            True,
            np.array([True]),
            tf.constant("a"),
        ):
            with self.assertRaisesRegex(TypeError, "step must"):
                schedules.Constant(0.1)(step)


if __name__ == "__main__":
    absltest.main()
