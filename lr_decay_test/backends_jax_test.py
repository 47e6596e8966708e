"""Schedules on JAX and beside optax, and the rates that JAX would freeze."""

import json
import random

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
import optax
import tensorflow as tf
from absl.testing import absltest, parameterized

import lr_decay
from lr_decay import schedules, stateful
from lr_decay_test import cases, gallery, oracle

EVERY_SCHEDULE, STEPS = list(gallery.SCHEDULES.items()), gallery.STEPS
enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64


class AgreementTest(parameterized.TestCase):
    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_jax(self, schedule):
        wanted = schedule(np.array(STEPS))
        rates = jax.jit(schedule)(jnp.array(STEPS))
        self.assertEqual(rates.dtype, jnp.float32)
        np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-6 * wanted.max())
        with enable_x64(True):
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
        wanted = schedule(np.arange(150))
        np.testing.assert_allclose(applied, wanted, rtol=0, atol=1e-6 * wanted.max())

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

    def test_tensorflow_parameters_are_refused(self):
        with self.assertRaisesRegex(TypeError, "plain numbers"):
            schedules.Cosine(tf.Variable(0.1), 10)(jnp.array(1))


class OwnStepTest(absltest.TestCase):
    def test_a_scheduler_refuses_to_be_traced_and_works_outside(self):
        scheduler, plateau = stateful.StepDecay(1.0, 1), stateful.ReduceOnPlateau(1.0)
        self.assertRaisesRegex(RuntimeError, "JAX", jax.jit(lambda: scheduler()))
        for change in (scheduler.step, lambda: scheduler.cool_down(5), lambda: plateau.step(1.0)):
            self.assertRaisesRegex(RuntimeError, "being traced", jax.jit(change))
        scheduler.step()
        plateau.step(jnp.array([0.5]))
        self.assertEqual(scheduler(), 0.1)
        self.assertIn('"best": 0.5', json.dumps(plateau.state_dict()))
        self.assertRaisesRegex(TypeError, "one number", plateau.step, jnp.ones(2))

    def test_so_does_a_decay_function(self):
        rate = lr_decay.cosine_decay(1.0, tf.Variable(5), 10)
        optimizer = optax.sgd(rate)
        with self.assertRaisesRegex(TypeError, "global_step.*learning_rate.schedule"):
            jax.jit(optimizer.update)(1.0, optimizer.init(0.0))
        self.assertRaisesRegex(TypeError, "global_step", jax.jit(lambda: float(rate())))
        self.assertEqual(rate(), 0.5)


if __name__ == "__main__":
    absltest.main()
