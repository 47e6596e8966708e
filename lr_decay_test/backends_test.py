"""Every schedule gives the same rates on Python numbers, NumPy, TensorFlow, JAX and torch."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tensorflow as tf
import torch
from absl.testing import absltest, parameterized

from lr_decay import schedules
from lr_decay_test import cases, gallery, modes, oracle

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
            np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-13, strict=True)
        self.assertEqual(schedule(np.zeros((2, 0, 3)), np.float32).shape, (2, 0, 3))

    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_tensorflow(self, schedule):
        wanted = on_python(schedule)
        self.assertEqual(schedule(tf.constant(STEPS)).dtype, tf.float32)
        oracle.assert_float32_accurate(schedule(tf.constant(STEPS)), wanted)
        for mode in (modes.function, modes.xla):
            rates = mode(lambda step: schedule(step, tf.float64), STEPS)
            np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-13, strict=True)

    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_torch(self, schedule):
        steps, wanted = torch.tensor(STEPS), on_python(schedule)
        self.assertEqual(schedule(steps[3]).dtype, torch.float32)
        oracle.assert_float32_accurate(schedule(steps).numpy(), wanted)
        oracle.assert_float32_accurate([schedule(step).item() for step in steps], wanted)
        np.testing.assert_allclose(schedule(steps, torch.float64), wanted, rtol=0, atol=1e-13)

    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_jax(self, schedule):
        wanted = on_python(schedule)
        rates = jax.jit(schedule)(jnp.array(STEPS))
        self.assertEqual(rates.dtype, jnp.float32)
        np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-6 * wanted.max())
        with jax.enable_x64(True):
            oracle.assert_float32_accurate(jax.jit(schedule)(jnp.array(STEPS)), wanted)

    @parameterized.parameters(list(cases.SCHEDULES))
    def test_jax_without_x64_is_exact_at_boundaries_up_to_2_to_the_31(self, function):
        rng = random.Random(function)
        for _ in range(10):
            arguments, steps = cases.draw(function, rng, 2**31 - 1)
            rates = jax.jit(cases.SCHEDULES[function](**arguments))(jnp.array(steps))
            wanted, tolerance = (
                oracle.rates(function, steps, arguments),
                1e-6 * cases.peak(arguments),
            )
            np.testing.assert_allclose(rates, wanted, rtol=0, atol=tolerance, err_msg=arguments)

    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_optax_applies_it(self, schedule):
        optimizer = optax.sgd(schedule)

        def update(state, _):
            change, state = optimizer.update(jnp.float32(-1), state)
            return state, change

        applied = jax.lax.scan(update, optimizer.init(jnp.float32(0)), length=150)[1]
        wanted = on_python(schedule, range(150))
        np.testing.assert_allclose(applied, wanted, rtol=0, atol=1e-6 * wanted.max())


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

    def test_compares_by_identity_and_is_for_tensorflow_only(self):
        rate = tf.Variable(0.1)
        live = schedules.Cosine(rate, 10)
        self.assertEqual({live: 1}[live], 1)
        self.assertNotEqual(live, schedules.Cosine(rate, 10))
        with self.assertRaisesRegex(TypeError, "plain numbers"):
            live(jnp.array(1))

    def test_steps_that_are_no_numbers(self):
        for step in (
            "5",
            [1, 2],
            None,
            True,
            np.array([True]),
            torch.tensor(True),
            tf.constant("a"),
        ):
            with self.assertRaisesRegex(TypeError, "step must"):
                schedules.Constant(0.1)(step)


class PeersTest(parameterized.TestCase):
    @parameterized.parameters(
        (schedules.Linear(0.1, 0.01, 70), optax.linear_schedule(0.1, 0.01, 70)),
        (
            schedules.warmup_cosine(0.1, 90, 10, 0.001, 0.01),
            optax.warmup_cosine_decay_schedule(0.001, 0.1, 10, 90, 0.01),
        ),
        (schedules.OneCycle(0.1, 90), optax.cosine_onecycle_schedule(90, 0.1)),
        (
            schedules.Cosine(0.1, 50).then(schedules.Linear(0.05, 0.0, 20), at=40),
            optax.join_schedules(
                [optax.cosine_decay_schedule(0.1, 50), optax.linear_schedule(0.05, 0.0, 20)], [40]
            ),
        ),
    )
    def test_optax_has_the_same_shape(self, ours, theirs):
        np.testing.assert_allclose(
            ours(np.arange(100)), jax.vmap(theirs)(jnp.arange(100)), rtol=0, atol=1e-7
        )

    @parameterized.parameters(
        (schedules.Cyclic(0.01, 0.1, 7, 12), "CyclicLR", (0.01, 0.1, 7, 12)),
        (
            schedules.Cyclic(0.01, 0.1, 7, mode="halving"),
            "CyclicLR",
            (0.01, 0.1, 7, 7, "triangular2"),
        ),
        (
            schedules.Cyclic(0.01, 0.1, 7, mode="exponential", gamma=0.9),
            "CyclicLR",
            (0.01, 0.1, 7, 7, "exp_range", 0.9),
        ),
        # torch's phases each end a step before their nominal length.
        (schedules.OneCycle(0.1, 99, 29), "OneCycleLR", (0.1, 100)),
        (schedules.CosineRestarts(0.1, 7), "CosineAnnealingWarmRestarts", (7, 2)),
    )
    def test_torch_has_the_same_shape(self, ours, name, arguments):
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.1, momentum=0.9)
        scheduler, theirs = getattr(torch.optim.lr_scheduler, name)(optimizer, *arguments), []
        for _ in range(100):
            theirs.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            scheduler.step()
        np.testing.assert_allclose(ours(np.arange(100)), theirs, rtol=0, atol=1e-13)


if __name__ == "__main__":
    absltest.main()
