"""Several devices and several workers give the weights of one."""

import socket
import tempfile

import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

from lr_decay import stateful
from lr_decay.keras import (
    FitToRun,
    KerasSchedule,
    LearningRateLogger,
    ReduceOnPlateau,
    StepScheduler,
    find_learning_rate,
)
from lr_decay.optimizers import ScheduledOptimizer, Strategy, build_optimizer
from lr_decay.schedules import Constant, Linear
from lr_decay_test import modes, probe, replicas
from lr_decay_test.probe import assert_rates
from lr_decay_test.processes import FORKS
from lr_decay_test.replicas import NOISY


def one_large_batch(**options):
    return replicas.train(tf.distribute.get_strategy(), merge=1, **options)[0]


def copies(strategy, variable):
    return [copy.numpy() for copy in strategy.experimental_local_results(variable.value)]


class MirroredTest(parameterized.TestCase):
    @parameterized.parameters(
        {"merge": 1},
        {"merge": 3},
        {"merge": 3, "traced": False},
        {"merge": 3, "overflow_at": 4},
        {"merge": 3, "lars": True},
        {"merge": 3, "name": "adam", "lamb": True},
    )
    def test_custom_loop_equals_one_large_batch(self, merge, overflow_at=None, **options):
        first, second = replicas.train(modes.two_cpus(), merge, overflow_at=overflow_at, **options)
        self.assertEqual(first, second)
        assert_rates(first, one_large_batch(**options))
        assert_rates(first[3:], [NOISY(3), 4])

    @parameterized.parameters(
        (lambda: keras.optimizers.SGD(KerasSchedule(NOISY)),),
        (lambda: ScheduledOptimizer(keras.optimizers.SGD(), NOISY),),
    )
    def test_fit_applies_a_noisy_rate_on_every_replica(self, optimizer):
        with (strategy := modes.two_cpus()).scope():
            model = probe.model(optimizer())
        moves = probe.fit(model, 1, 5, [LearningRateLogger()], batch_size=2)
        assert_rates(moves, NOISY(np.arange(5)))
        assert_rates(model.history.history["learning_rate"], moves)
        self.assertEqual(*copies(strategy, model.weights[0]))

    @parameterized.parameters(
        (
            lambda k: build_optimizer(
                "adam", NOISY, 0.5, 0.1, strategy=Strategy(k, True), lr_multipliers={"embed": 2}
            ),
            3,
        ),
        (
            lambda k: build_optimizer(
                "momentum", NOISY, weight_decay=NOISY, use_ema=True, strategy=Strategy(k)
            ),
            3,
        ),
        (
            lambda _: build_optimizer(
                "momentum",
                Linear(0.1, 0.0, "100%"),
                max_grad_norm=Linear(2.0, 0.5, 4),
                weight_decay=NOISY,
                momentum=Linear(0.9, 0.5, 4),
                lr_multipliers={"embed": Constant(0).then(Constant(2), "50%"), "bias": 0.5},
                use_ema=True,
                ema_momentum=Linear(0.9, 0.5, 4),
            ),
            1,
        ),
        (
            lambda k: build_optimizer(
                "nadam", NOISY, lr_multipliers={"bias": 2}, strategy=Strategy(k)
            ),
            3,
        ),
        (lambda _: ScheduledOptimizer(keras.optimizers.SGD(global_clipnorm=0.1), NOISY), 1),
    )
    def test_fit_with_sparse_gradients_equals_one_device(self, optimizer, merge):
        def fit(strategy, merge):
            with strategy.scope():
                table = keras.layers.Embedding(48, 1, embeddings_initializer="ones")
                head = keras.layers.Dense(1, kernel_initializer="ones")
                model = keras.Sequential([keras.Input([], dtype="int32"), table, head])
                model.compile(optimizer(merge), "mse")
            is_unbound = model.optimizer.plan.missing_sizes
            callbacks = [FitToRun(verbose=False)] if is_unbound else []
            model.fit(**probe.batched(np.arange(48), replicas.Y, 12 // merge), callbacks=callbacks)
            return np.concatenate([weight.ravel() for weight in model.get_weights()])

        assert_rates(fit(modes.two_cpus(), merge), fit(tf.distribute.get_strategy(), 1))

    @parameterized.parameters((True, None), (True, "mixed_float16"), (False, "mixed_float16"))
    def test_overflow_on_the_second_replica_skips_the_update_in_fit(self, ours, dtype):
        with (strategy := modes.two_cpus()).scope():
            model = probe.model(
                build_optimizer("sgd", NOISY, strategy=Strategy(loss_scale=ours)), dtype
            )
        moves = probe.fit(model, inputs=[0.5, 1.5, 1, np.inf, 2, 0], batch_size=2)
        assert_rates(moves, [NOISY(0), 0, NOISY(1)])
        self.assertEqual(*copies(strategy, model.weights[0]))
        self.assertEqual(copies(strategy, model.optimizer.dynamic_scale), [2**14] * 2)

    def test_gradients_are_summed_once(self):
        def sums(optimizer):
            with (strategy := modes.two_cpus()).scope():
                weight, optimizer = keras.Variable(0.0), optimizer()
                optimizer.build([weight])
            update = tf.function(lambda x: strategy.run(lambda: optimizer.apply([2 * x], [weight])))
            graph = update.get_concrete_function(tf.TensorSpec([])).graph
            return [
                op.type
                for op in graph.get_operations()
                if op.type in ("AddN", "CollectiveReduceV2")
            ]

        self.assertNotEmpty(plain := sums(keras.optimizers.SGD))
        self.assertEqual(sums(lambda: build_optimizer("sgd", max_grad_norm=1, l2=0.1)), plain)

    def test_keras_accumulation_gets_advice(self):
        with modes.two_cpus().scope():
            inner = keras.optimizers.SGD(gradient_accumulation_steps=2)
            model = probe.model(ScheduledOptimizer(inner, NOISY))
        with self.assertRaisesRegex(ValueError, "gradient_merge_steps"):
            probe.fit(model, 2, batch_size=2)

    def test_a_resume_reaches_every_replica(self):
        def build():
            with modes.two_cpus().scope():
                return probe.model(
                    build_optimizer("sgd", Linear(1, 0, "100%"), strategy=Strategy(2))
                )

        def fit(model, **options):
            return probe.fit(
                model, 3, callbacks=[FitToRun(2, verbose=False)], batch_size=2, **options
            )

        fit(saved := build())
        folder = self.enterContext(tempfile.TemporaryDirectory())
        saved.save_weights(f"{folder}/m.weights.h5")
        tf.train.Checkpoint(model=saved).write(f"{folder}/m")
        by_file, by_checkpoint = build(), build()
        by_file.load_weights(f"{folder}/m.weights.h5")
        tf.train.Checkpoint(model=by_checkpoint).read(f"{folder}/m").expect_partial()
        for model in (by_file, by_checkpoint):
            assert_rates(fit(model, epochs=2, initial_epoch=1), [2 / 3, 0, 1 / 3])
            self.assertEqual(*copies(modes.two_cpus(), model.weights[0]))

    def test_callbacks_reach_every_replica(self):
        scheduler = stateful.ExponentialDecay(1.0, 0.5)
        for rate, callback, wanted in [
            (Constant(1.0), ReduceOnPlateau("score", 0.5, 1, mode="min"), [1, 1, 0.5]),
            (scheduler, StepScheduler(scheduler), [1, 0.5, 0.25]),
        ]:
            with (strategy := modes.two_cpus()).scope():
                model = probe.model(build_optimizer("sgd", rate))
            find_learning_rate(model, np.ones((2, 1)), np.ones((2, 1)), steps=3, verbose=False)
            assert_rates(
                probe.fit(model, 1, 3, [probe.Scores([1.0]), callback], batch_size=2), wanted
            )
            self.assertEqual(*copies(strategy, model.weights[0]))


class TwoWorkersTest(absltest.TestCase):
    def test_two_processes_equal_one_large_batch(self):
        with socket.socket() as first, socket.socket() as second:
            for free in (first, second):
                free.bind(("127.0.0.1", 0))
            addresses = [f"127.0.0.1:{free.getsockname()[1]}" for free in (first, second)]
        results = FORKS.Queue()
        for index in range(2):
            worker = FORKS.Process(target=replicas.work, args=(addresses, index, results))
            worker.start()
            self.addCleanup(worker.kill)
        first, second = (results.get(timeout=300) for _ in range(2))
        self.assertEqual(first, second)
        assert_rates(first, [one_large_batch()] * 2)


if __name__ == "__main__":
    absltest.main()
