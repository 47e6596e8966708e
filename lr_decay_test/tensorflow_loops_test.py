"""Hand-written TensorFlow loops: wrapper optimizers and stateful schedulers."""

import json
import tempfile

import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

import lr_decay
from lr_decay import stateful
from lr_decay.keras import KerasSchedule
from lr_decay.optimizers import Strategy, build_optimizer
from lr_decay.schedules import Cosine, Linear
from lr_decay_test import loops, modes, probe
from lr_decay_test.loops import COMPILERS, moves
from lr_decay_test.probe import assert_rates

LINE = Linear(1.0, 0.0, 10)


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
            modes.v1.train.GradientDescentOptimizer,
            lambda scheduler: build_optimizer("sgd", scheduler),
        ],
    )
    def test_step_changes_the_applied_rate_without_retracing(self, compiler, make):
        loops.check_scheduler(make, compiler)

    @parameterized.product(
        compiler=list(COMPILERS),
        make=[keras.optimizers.SGD, modes.v1.train.GradientDescentOptimizer],
    )
    def test_a_decay_function_follows_its_own_step(self, compiler, make):
        loops.check_decay_function(make, compiler)
        optimizer, weight = make(lr_decay.cosine_decay(1.0, 0, 10)), tf.Variable(0.0)
        with self.assertRaisesRegex(TypeError, "global_step is the constant"):
            COMPILERS[compiler](lambda: optimizer.apply_gradients([(tf.ones(()), weight)]))()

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


class SavedSchedulerTest(parameterized.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.scheduler = stateful.Scheduler(LINE)
        self.checkpoint = tf.train.Checkpoint(lr=self.scheduler.trackable())

    def position_in(self, name):
        fresh = stateful.Scheduler(LINE)
        tf.train.Checkpoint(lr=fresh.trackable()).read(f"{self.folder}/{name}").assert_consumed()
        return fresh.last_epoch

    def test_an_asynchronous_write_holds_the_state_when_it_was_asked_for(self):
        self.checkpoint.ballast = tf.Variable(tf.zeros(10**6))
        for position in (3, 5, 7):
            self.scheduler.step(position)
            options = tf.train.CheckpointOptions(enable_async=True)
            self.checkpoint.write(f"{self.folder}/{position}", options)
            self.scheduler.step(9)
        self.checkpoint.sync()
        for position in (3, 5, 7):
            text = tf.train.load_variable(f"{self.folder}/{position}", "lr/.ATTRIBUTES/py_state")
            self.assertEqual(json.loads(text)["last_epoch"], position)
        self.checkpoint.read(f"{self.folder}/5")
        self.assertEqual(self.scheduler.last_epoch, 5)

    def test_writing_inside_a_function(self):
        write = tf.function(lambda: self.checkpoint.write(f"{self.folder}/a"))
        for position in (0, 7):
            self.scheduler.step(position)
            write()
            self.assertEqual(self.position_in("a"), position)

    def test_session(self):
        with tf.Graph().as_default(), modes.v1.Session() as session:
            checkpoint = tf.train.Checkpoint(lr=self.scheduler.trackable())
            for position in (3, 7):
                self.scheduler.step(position)
                checkpoint.write(f"{self.folder}/{position}")
            checkpoint.read(f"{self.folder}/3").run_restore_ops(session)
        self.assertEqual((self.scheduler.last_epoch, self.position_in("7")), (3, 7))

    def test_a_checkpoint_that_was_read_before_the_scheduler_was_added(self):
        self.scheduler.step(4)
        path, late = self.checkpoint.write(f"{self.folder}/a"), tf.train.Checkpoint()
        status, fresh = late.read(path), stateful.Scheduler(LINE)
        late.lr = fresh.trackable()
        status.assert_consumed()
        self.assertEqual(fresh.last_epoch, 4)

    @parameterized.parameters("untracked", "tracked", "signature")
    def test_a_saved_model_holds_the_rate_at_each_export(self, kind):
        module = tf.Module()
        module.rate = tf.function(lambda: self.scheduler(), input_signature=[])
        signature = module.rate.get_concrete_function() if kind == "signature" else None
        if kind != "untracked":
            module.lr = self.scheduler.trackable()
        for position in (2, 6):
            self.scheduler.step(position)
            assert_rates(module.rate(), LINE(position))
            tf.saved_model.save(module, self.folder, signature)
            self.scheduler.step()
            loaded = tf.saved_model.load(self.folder)
            assert_rates(loaded.rate(), LINE(position))
            assert_rates(*loaded.signatures["serving_default"]().values(), LINE(position))
            self.assertEqual(self.scheduler.last_epoch, position + 1)
            with open(f"{self.folder}/saved_model.pb", "rb") as graph:
                self.assertNotIn(b"PyFunc", graph.read())
        tf.saved_model.save(loaded, f"{self.folder}/again")
        assert_rates(tf.saved_model.load(f"{self.folder}/again").rate(), LINE(6))


if __name__ == "__main__":
    absltest.main()
