"""The nine functions give the right rate in every mode."""

import random

import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

import lr_decay
from lr_decay_test import cases, modes, oracle

v1 = tf.compat.v1
FUNCTIONS = list(cases.TYPICAL)


class ModesTest(parameterized.TestCase):
    @parameterized.product(function=FUNCTIONS, mode=modes.ALL)
    def test_matches_the_formula(self, function, mode):
        arguments, steps = cases.TYPICAL[function], cases.TYPICAL_STEPS
        rates = mode(cases.builder(function, arguments), steps)
        self.assertEqual(rates.dtype, np.float32)
        oracle.assert_float32_accurate(rates, oracle.rates(function, steps, arguments))

    @parameterized.product(function=FUNCTIONS, mode=[modes.eager, modes.function, modes.xla])
    def test_random_boundaries_up_to_2_to_the_53(self, function, mode):
        rng = random.Random(f"{function} {mode.__name__}")
        draws = [cases.draw(function, rng, 2**53) for _ in range(8)]
        builders = [cases.builder(function, arguments) for arguments, _ in draws]
        if mode is modes.eager:
            results = [mode(build, steps) for build, (_, steps) in zip(builders, draws)]
        else:
            # In one graph, since compiling takes longer than all the calls.
            every_step = sorted({step for _, steps in draws for step in steps})
            table = mode(lambda step: tf.stack([build(step) for build in builders]), every_step)
            results = [table[np.isin(every_step, draws[i][1]), i] for i in range(len(draws))]
        for rates, (arguments, steps) in zip(results, draws):
            with self.subTest(repr(arguments)):
                oracle.assert_float32_accurate(rates, oracle.rates(function, steps, arguments))

    @parameterized.parameters(modes.ALL)
    def test_noise_is_the_same_everywhere(self, mode):
        steps = list(range(0, 60, 3))
        schedule = lr_decay.schedules.NoisyLinearCosine(0.1, 50, seed=5)
        rates = mode(lambda step: lr_decay.noisy_linear_cosine_decay(0.1, step, 50, seed=5), steps)
        oracle.assert_float32_accurate(rates, np.array([schedule(step) for step in steps]))

    @parameterized.parameters(FUNCTIONS)
    def test_agrees_with_tensorflow_where_it_is_right(self, function):
        arguments, steps = cases.TYPICAL[function], [0, 1, 20, 48, 60, 120]
        theirs = modes.eager(cases.builder(function, arguments, v1.train), steps)
        np.testing.assert_allclose(
            modes.eager(cases.builder(function, arguments), steps), theirs, rtol=1e-5
        )

    @parameterized.parameters(FUNCTIONS)
    def test_graph_has_no_branches(self, function):
        traced = tf.function(cases.builder(function, cases.TYPICAL[function]))
        graph = traced.get_concrete_function(tf.TensorSpec([], tf.int64)).graph
        branches = {"If", "StatelessIf", "Case", "StatelessCase", "Switch"}
        self.assertEmpty(branches & {op.type for op in graph.get_operations()})


class KnownFaultsTest(parameterized.TestCase):
    """Calls that TensorFlow or Keras get wrong, with values from 50-digit arithmetic."""

    @parameterized.parameters(
        ("polynomial_decay", 0.1, 3000, (1000, 0.0001, 1.0, True), 0.0001),
        ("exponential_decay", 0.1, 41, (41, 0.1, True), 0.01),
        ("exponential_decay", 0.1, 19999999, (10**7, 0.1, True), 0.01),
        ("cosine_decay_restarts", 0.1, 41, (41, 1.0), 0.1),
        ("cosine_decay_restarts", 1.0, 81910, (10,), 1.0),
        ("cosine_decay_restarts", 0.1, 4094999, (1000,), 5.8827426440044783e-14),
        ("cosine_decay_restarts", 0.1, 2000, (1000, 0.5), 0.0),
        ("cosine_decay_restarts", 0.1, 2100, (1000, 1.1), 0.1),
        ("exponential_decay", 0.1, 10**6, (1, 0.999999), 0.036787925722106649),
        ("natural_exp_decay", 0.1, 10**8, (1, 1e-8), 0.036787944117144233),
        ("cosine_decay", 0.1, 99993, (100000,), 1.2090265342609626e-9),
        ("polynomial_decay", 0.1, 20505486, (5005, 0.0001, 0.5, True), 0.0016604006437017419),
        ("exponential_decay", 1, 300, (1000, 0.5), 0.81225239635623552),
    )
    def test_value(self, function, rate, step, others, expected):
        for mode in (modes.eager, modes.eager_float_step, modes.function, modes.xla):
            with self.subTest(mode.__name__):
                decay = getattr(lr_decay, function)
                single = mode(lambda s, decay=decay: decay(rate, s, *others), [step])
                oracle.assert_float32_accurate(single, np.array([expected]))
                double = mode(lambda s, decay=decay: decay(np.float64(rate), s, *others), [step])
                np.testing.assert_allclose(double, [expected], rtol=1e-12)

    def test_float16_rate_past_the_range_of_float16(self):
        rate = lr_decay.exponential_decay(tf.constant(0.1, tf.float16), 70000, 100000, 0.5)()
        self.assertEqual(rate.dtype, tf.float16)
        self.assertEqual(rate.numpy(), np.float16(float(np.float16(0.1)) * 0.5**0.7))

    def test_float64_cosine(self):
        rate = lr_decay.cosine_decay(tf.constant(0.001, tf.float64), 50, 100)()
        self.assertEqual(rate.dtype, tf.float64)
        self.assertAlmostEqual(rate.numpy(), 0.0005, delta=1e-18)

    def test_piecewise_boundary_beyond_int32(self):
        rate = lr_decay.piecewise_constant(tf.constant(5), [3 * 10**9], [0.1, 0.01])
        self.assertEqual(rate(), np.float32(0.1))

    def test_piecewise_with_numpy_boundaries(self):
        rate = lr_decay.piecewise_constant(tf.constant(11), np.array([10]), [1.0, 0.1])
        self.assertEqual(rate(), np.float32(0.1))

    def test_piecewise_graph_has_one_size(self):
        def traced(count):
            table = {"boundaries": range(count), "values": np.linspace(0, 1, count + 1)}
            function = tf.function(cases.builder("piecewise_constant", table))
            return function.get_concrete_function(tf.TensorSpec([], tf.int64))

        small, large = traced(3), traced(10_000)
        self.assertLen(large.graph.get_operations(), len(small.graph.get_operations()))
        self.assertAlmostEqual(float(large(tf.constant(2500, tf.int64))), 0.25)

    def test_noisy_mirrored_weights_stay_equal(self):
        strategy = modes.two_cpus()
        with strategy.scope():
            step, weight = tf.Variable(10, dtype=tf.int64), tf.Variable(1.0)
            rate = lr_decay.noisy_linear_cosine_decay(0.1, step, 1000)
            optimizer = v1.train.GradientDescentOptimizer(rate)

        @tf.function
        def update():
            strategy.run(lambda: optimizer.apply_gradients([(tf.constant(0.5), weight)]))

        update()
        copies = [float(copy) for copy in strategy.experimental_local_results(weight)]
        np.testing.assert_allclose(copies, 1 - rate.schedule(10), rtol=1e-6)
        self.assertEqual(copies[0], copies[1])


if __name__ == "__main__":
    absltest.main()
