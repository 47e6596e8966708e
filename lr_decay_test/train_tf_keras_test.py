"""The decay functions, the stateful schedulers and Schedules under tf_keras's optimizers."""

import abc
import pickle
import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf
import tf_keras
from absl.testing import absltest, parameterized

import lr_decay
from lr_decay import stateful
from lr_decay.adapters.tf_keras import KerasSchedule as TfKerasSchedule
from lr_decay.schedules import Cosine
from lr_decay_test import loops
from lr_decay_test.loops import moves
from lr_decay_test.probe import assert_rates

OPTIMIZERS = [tf_keras.optimizers.SGD, tf_keras.optimizers.legacy.SGD]


class Abstract(stateful.StepDecay, abc.ABC):
    pass


class OwnStepTest(parameterized.TestCase):
    @parameterized.product(make=OPTIMIZERS, compiler=list(loops.COMPILERS))
    def test_the_rate_stays_live(self, make, compiler):
        loops.check_decay_function(make, compiler)
        loops.check_scheduler(make, compiler)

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
        optimizer = tf_keras.optimizers.SGD(lr_decay.cosine_decay(0.1, tf.Variable(0), 10))
        self.assertRaisesRegex(TypeError, "KerasSchedule", optimizer.get_config)

    @parameterized.parameters(stateful.StepDecay, Abstract)
    def test_a_scheduler_built_from_anothers_class_pickles(self, kind):
        twin = kind(1.0, 1).__class__(1.0, 1, gamma=0.5, last_epoch=1)
        self.assertIs(type(twin), kind)
        self.assertEqual(pickle.loads(pickle.dumps(twin))(), 0.25)

    @parameterized.product(make=OPTIMIZERS, epochs_and_batches=[(3, 1), (1, 120)])
    def test_a_step_that_stands_still_is_reported(self, make, epochs_and_batches):
        epochs, batches = epochs_and_batches
        x = np.ones((batches, 1))
        for rate in (lr_decay.cosine_decay(0.1, tf.Variable(0), 10), stateful.StepDecay(0.1, 1)):
            model = tf_keras.Sequential([tf_keras.Input([1]), tf_keras.layers.Dense(1)])
            model.compile(make(rate), "mae")
            with self.assertWarnsRegex(UserWarning, "stands still"):
                model.fit(x, x, 1, epochs, verbose=0)

    @parameterized.parameters(OPTIMIZERS)
    def test_a_constant_step_is_refused(self, make):
        with self.assertRaisesRegex(TypeError, "global_step is the constant 0"):
            make(lr_decay.cosine_decay(0.1, 0, 10)).apply_gradients(
                [(tf.ones(()), tf.Variable(0.0))]
            )


class TfKerasTest(parameterized.TestCase):
    @parameterized.parameters(
        (tf_keras.optimizers.SGD, "m.keras"), (tf_keras.optimizers.legacy.SGD, "m.h5")
    )
    def test_fit_save_and_go_on(self, optimizer, name):
        def fit(model):
            # The target is out of reach, so the gradient of the absolute error is -1.
            return moves(model.weights[0], lambda: model.fit([[1.0]], [[99.0]], verbose=0), 3)

        schedule = Cosine(0.5, 10).warmup(2)
        layer = tf_keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
        model = tf_keras.Sequential([tf_keras.Input([1]), layer])
        model.compile(optimizer(TfKerasSchedule(schedule)), "mae")
        first = fit(model)
        path = f"{self.enterContext(tempfile.TemporaryDirectory())}/{name}"
        model.save(path)
        assert_rates([*first, *fit(tf_keras.models.load_model(path))], schedule(np.arange(6)))


if __name__ == "__main__":
    absltest.main()
