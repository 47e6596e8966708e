"""The eager callable decays under every kind of optimizer, judged by the change in a weight."""

import subprocess
import sys

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from absl.testing import absltest, parameterized

import lr_decay
from lr_decay_test import modes

OPTIMIZERS = {
    "keras": keras.optimizers.SGD,
    "tf_keras": tf_keras.optimizers.SGD,
    "legacy": tf_keras.optimizers.legacy.SGD,
    "v1": modes.v1.train.GradientDescentOptimizer,
}


class OptimizersTest(parameterized.TestCase):
    @parameterized.product(kind=list(OPTIMIZERS), traced=[False, True])
    def test_follows_its_own_step(self, kind, traced):
        epoch, weight = tf.Variable(0, dtype=tf.int64), tf.Variable(0.0)
        optimizer = OPTIMIZERS[kind](lr_decay.exponential_decay(1.0, epoch, 1, 0.5))

        def update():
            optimizer.apply_gradients([(tf.constant(-1.0), weight)])

        update, weights = tf.function(update) if traced else update, [0.0]
        for batch in range(6):
            epoch.assign(batch // 2)
            update()
            weights.append(float(weight))
        np.testing.assert_array_equal(np.diff(weights), [1, 1, 0.5, 0.5, 0.25, 0.25])

    def test_tf_keras_imported_after_the_callable_was_made(self):
        code = """
import tensorflow as tf, lr_decay
step, weight = tf.Variable(0), tf.Variable(0.0)
rate = lr_decay.exponential_decay(1.0, step, 1, 0.5)
import tf_keras
optimizer = tf_keras.optimizers.SGD(rate)
step.assign(2)
optimizer.apply_gradients([(tf.constant(-1.0), weight)])
print(float(weight))
"""
        self.assertEqual(float(subprocess.check_output([sys.executable, "-c", code])), 0.25)

    def test_saving_is_refused_and_names_the_wrapper(self):
        rate = lr_decay.cosine_decay(0.1, tf.Variable(0), 10)
        self.assertEqual(rate.schedule, lr_decay.schedules.Cosine(0.1, 10))
        for kind in ("keras", "tf_keras"):
            with self.assertRaisesRegex(TypeError, "KerasSchedule"):
                OPTIMIZERS[kind](rate).get_config()


if __name__ == "__main__":
    absltest.main()
