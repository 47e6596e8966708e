"""A rate that cannot move is refused in `fit`, and one that stands still is reported.

The back end is TensorFlow, or torch if `KERAS_BACKEND` says so.
"""

import contextlib
import warnings

import keras
import tensorflow as tf
from absl.testing import absltest, parameterized

import lr_decay
from lr_decay import stateful
from lr_decay.keras import StepScheduler
from lr_decay.optimizers import build_optimizer
from lr_decay_test import modes, probe
from lr_decay_test.probe import assert_rates

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
COMPILED = [{}, {"jit_compile": True}, {"run_eagerly": True}] if ON_TENSORFLOW else [{}]


def halving(step):
    return lr_decay.exponential_decay(1.0, step, 1, 0.5)


def a_variable():
    step = tf.Variable(0, dtype=tf.int64)
    return halving(step), lambda *_, **__: step.assign_add(1)


def a_scheduler():
    scheduler = stateful.ExponentialDecay(1.0, 0.5)
    return scheduler, lambda *_, **__: scheduler.step()


FIXES = {a_variable: "global_step .*learning_rate.schedule", a_scheduler: "StepScheduler"}


class StandstillTest(parameterized.TestCase):
    def setUp(self):
        self.caught = self.enterContext(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")

    def reports(self):
        return [str(w.message) for w in self.caught if "stands still" in str(w.message)]

    def counting_reports(self, counts):
        note = lambda *_, **__: counts.append(len(self.reports()))  # noqa: E731
        return keras.callbacks.LambdaCallback(on_train_batch_end=note)

    @parameterized.parameters(
        lambda: 0, lambda: tf.constant(0), lambda: tf.Variable(0) + 1, lambda: tf.constant(0.0)
    )
    def test_a_step_that_cannot_move_is_refused(self, step):
        rate = halving(step())
        self.assertGreater(float(rate()), 0)
        with self.assertRaisesRegex(TypeError, "global_step is the constant"):
            probe.fit(probe.model(keras.optimizers.SGD(rate)))

    @parameterized.product(source=list(FIXES), options=COMPILED)
    def test_reported_once_as_the_second_epoch_begins(self, source, options):
        model, counts = probe.model(keras.optimizers.SGD(source()[0]), **options), []
        assert_rates(probe.fit(model, 2, 3, [self.counting_reports(counts)]), [1] * 6)
        probe.fit(model, 2, 2)
        self.assertEqual(counts, [0, 0, 1, 1, 1, 1])
        self.assertLen(self.reports(), 1)
        self.assertRegex(self.reports()[0], FIXES[source])

    @parameterized.parameters(list(FIXES))
    def test_a_single_long_epoch_is_reported_early(self, source):
        model, counts = probe.model(keras.optimizers.AdamW(source()[0])), []
        probe.fit(model, 110, callbacks=[self.counting_reports(counts)])
        self.assertEqual(counts, [0] * 100 + [1] * 10)

    @parameterized.product(
        source=list(FIXES), hook=["on_train_batch_end", "on_epoch_end", "on_epoch_begin"]
    )
    def test_a_step_that_counts_batches_or_long_epochs_is_not(self, source, hook):
        rate, advance = source()
        advancing = keras.callbacks.LambdaCallback(**{hook: advance})
        moves = probe.fit(probe.model(keras.optimizers.SGD(rate)), 102, 2, [advancing])
        first = {"on_train_batch_end": [1, 0.5, 0], "on_epoch_end": [1, 1, 0.5]}
        assert_rates([moves[i] for i in (0, 1, 102)], first.get(hook, [0.5, 0.5, 0.25]))
        self.assertEmpty(self.reports())

    def test_only_once_when_a_callback_reads_a_scheduler_that_the_optimizer_follows(self):
        scheduler = stateful.ExponentialDecay(1.0, 0.5)
        reading = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: scheduler())
        probe.fit(probe.model(build_optimizer("sgd", scheduler)), 2, 3, [reading])
        self.assertLen([w for w in self.caught if "StepScheduler" in str(w.message)], 1)

    def test_one_long_epoch_with_a_step_scheduler_is_not_reported(self):
        scheduler = stateful.ExponentialDecay(1.0, 0.5)
        probe.fit(probe.model(keras.optimizers.SGD(scheduler)), 110, 1, [StepScheduler(scheduler)])
        self.assertEqual((scheduler(), self.reports()), (0.5, []))

    @parameterized.parameters(list(FIXES))
    def test_reported_on_two_devices(self, source):
        with modes.two_cpus().scope() if ON_TENSORFLOW else contextlib.nullcontext():
            model = probe.model(keras.optimizers.SGD(source()[0]))
        probe.fit(model, 2, 2, batch_size=2)
        self.assertLen(self.reports(), 1)

    @parameterized.parameters(list(FIXES))
    def test_reported_with_several_steps_per_execution(self, source):
        steps = 2 if ON_TENSORFLOW else 1  # The oldest Keras allows no more on torch.
        probe.fit(probe.model(keras.optimizers.SGD(source()[0]), steps_per_execution=steps), 4, 2)
        self.assertLen(self.reports(), 1)


if __name__ == "__main__":
    absltest.main()
