"""Hand-written TensorFlow loops: wrapper optimizers, stateful schedulers and tf_keras."""

import pickle
import tempfile

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from absl.testing import absltest, parameterized

from lr_decay import stateful
from lr_decay.adapters.tf_keras import KerasSchedule as TfKerasSchedule
from lr_decay.keras import KerasSchedule
from lr_decay.optimizers import Strategy, build_optimizer
from lr_decay.schedules import Cosine, Linear
from lr_decay_test import modes, probe
from lr_decay_test.probe import assert_rates

LINE = Linear(1.0, 0.0, 10)
COMPILERS = {
    "eager": lambda function: function,
    "function": tf.function,
    "xla": tf.function(jit_compile=True),
}


def moves(weight, update, count, between=lambda: None):
    values = [weight.numpy().item()]
    for _ in range(count):
        update()
        between()
        values.append(weight.numpy().item())
    return np.diff(values)


class MinimizeTest(parameterized.TestCase):
    @parameterized.product(compiler=list(COMPILERS), in_two_calls=[False, True])
    def test_loss_scaling_is_handled_inside(self, compiler, in_two_calls):
        strategy = Strategy(2, loss_scale={"dynamic_growth_steps": 2})
        optimizer, weight = (
            build_optimizer("momentum", LINE, momentum=0.0, strategy=strategy),
            tf.Variable(0.0),
        )

        def update():
            if in_two_calls:
                optimizer.apply_gradients(optimizer.backward(lambda: -weight, [weight]))
            else:
                optimizer.minimize(lambda: -weight, [weight])

        assert_rates(moves(weight, COMPILERS[compiler](update), 6), [0, 1, 0, 0.9, 0, 0.8])
        self.assertEqual(probe.number(optimizer.dynamic_scale), 2**18)
        assert_rates(float(optimizer.minimize(lambda: -weight, [weight])), -2.7)

    def test_constant_tensor_arguments_through_a_keras_file(self):
        schedule = Cosine(tf.constant(0.5), tf.constant(10)).warmup(tf.constant(2))
        model = probe.model(keras.optimizers.SGD(KerasSchedule(schedule)))
        first = probe.fit(model, 3)
        path = f"{self.enterContext(tempfile.TemporaryDirectory())}/m.keras"
        model.save(path)
        later = probe.fit(keras.saving.load_model(path), 3)
        assert_rates(first + later, Cosine(0.5, 10).warmup(2)(np.arange(6)))


class SchedulerTest(parameterized.TestCase):
    @parameterized.product(
        compiler=list(COMPILERS),
        make=[
            keras.optimizers.SGD,
            tf_keras.optimizers.SGD,
            tf_keras.optimizers.legacy.SGD,
            modes.v1.train.GradientDescentOptimizer,
            lambda scheduler: build_optimizer("sgd", scheduler),
        ],
    )
    def test_step_changes_the_applied_rate_without_retracing(self, compiler, make):
        scheduler, weight, traces = stateful.Scheduler(LINE), tf.Variable(0.0), []
        optimizer = make(scheduler)
        optimizer.apply_gradients([(tf.constant(0.0), weight)])

        def update():
            traces.append(None)
            optimizer.apply_gradients([(tf.constant(-1.0), weight)])

        update = COMPILERS[compiler](update)
        assert_rates(moves(weight, update, 3, scheduler.step), [1, 0.9, 0.8])
        scheduler.set_state_dict({"last_epoch": 7, "last_lr": 0.3})
        assert_rates(moves(weight, update, 1), [0.3])
        self.assertLen(traces, 4 if compiler == "eager" else 1)
        self.assertEqual(pickle.loads(pickle.dumps(scheduler))(), scheduler())

    def test_session(self):
        scheduler, values = stateful.Scheduler(LINE), [0.0]
        with tf.Graph().as_default(), modes.v1.Session() as session:
            weight = modes.v1.Variable(0.0)
            update = modes.v1.train.GradientDescentOptimizer(scheduler).minimize(-weight)
            session.run(weight.initializer)
            for _ in range(3):
                session.run(update)
                scheduler.step()
                values.append(session.run(weight))
        assert_rates(np.diff(values), [1, 0.9, 0.8])

    def test_mirrored_function(self):
        scheduler = stateful.Scheduler(LINE)
        with (strategy := modes.two_cpus()).scope():
            weight, optimizer = tf.Variable(0.0), keras.optimizers.SGD(scheduler)

        @tf.function
        def update():
            strategy.run(lambda: optimizer.apply([tf.constant(-0.5)], [weight]))

        assert_rates(moves(weight, update, 3, scheduler.step), [1, 0.9, 0.8])
        self.assertEqual(*map(float, strategy.experimental_local_results(weight)))

    def test_step_refuses_to_be_traced(self):
        scheduler = stateful.Scheduler(LINE)
        with self.assertRaisesRegex(RuntimeError, "being traced"):
            tf.function(lambda: scheduler.step())()
        self.assertEqual(scheduler.last_epoch, 0)

    @parameterized.parameters(
        (lambda scheduler: scheduler.trackable(),),
        (lambda scheduler: build_optimizer("sgd", scheduler),),
    )
    def test_checkpoint(self, holder):
        path = f"{self.enterContext(tempfile.TemporaryDirectory())}/checkpoint"
        saved, fresh = (stateful.ReduceOnPlateau(1.0, patience=1) for _ in range(2))
        checkpoint = tf.train.Checkpoint(state=holder(saved))
        for metric in tf.constant([0.5, 0.7, 0.7, 0.7]):
            saved.step(metric)
        checkpoint.write(path)
        tf.train.Checkpoint(state=holder(fresh)).read(path).assert_consumed()
        fresh.step(0.7)
        self.assertAlmostEqual(fresh(), 0.01)
        self.assertEqual((fresh.last_epoch, fresh.best), (5, 0.5))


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
