"""tf_keras's own settings decide the rate's type."""

import tensorflow as tf
import tf_keras
from absl.testing import absltest, parameterized

from lr_decay.adapters.tf_keras import KerasSchedule
from lr_decay.schedules import Linear


class TfKerasTest(parameterized.TestCase):
    @parameterized.parameters(tf_keras.optimizers.SGD, tf_keras.optimizers.legacy.SGD)
    def test_floatx_float64_keeps_every_digit(self, kind):
        self.addCleanup(tf_keras.backend.set_floatx, tf_keras.backend.floatx())
        tf_keras.backend.set_floatx("float64")
        weight, optimizer = tf.Variable(0, dtype=tf.float64), kind(KerasSchedule(Linear(0.1, 0, 3)))
        optimizer.apply_gradients([(tf.constant(-1, tf.float64), weight)])
        self.assertEqual(float(weight), 0.1)


if __name__ == "__main__":
    absltest.main()
