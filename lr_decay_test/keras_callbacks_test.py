"""The callbacks and the range test, on the Keras back end in use."""

import contextlib
import csv
import gc
import io
import itertools
import random
import weakref

import keras
import numpy as np
from absl.testing import absltest, parameterized
from keras.optimizers import SGD

from lr_decay import stateful
from lr_decay.keras import (
    KerasSchedule,
    LearningRateLogger,
    ReduceOnPlateau,
    StepScheduler,
    find_learning_rate,
)
from lr_decay.optimizers import ScheduledOptimizer, Strategy, build_optimizer
from lr_decay.schedules import Constant, Exponential, Linear
from lr_decay_test import probe
from lr_decay_test.probe import InFolder, Interrupt, Scores, assert_rates

LINE = Linear(1.0, 0.0, 10)


def scheduled(schedule):
    return probe.model(ScheduledOptimizer(SGD(), schedule))


def plateau(**options):
    return ReduceOnPlateau("score", **{"factor": 0.5, "patience": 1, "mode": "min", **options})


class LoggerTest(InFolder):
    @parameterized.parameters(
        (lambda: SGD(KerasSchedule(LINE)), 2),
        (lambda: SGD(KerasSchedule(LINE), gradient_accumulation_steps=2), 3),
        (lambda: ScheduledOptimizer(SGD(gradient_accumulation_steps=2), LINE), 3),
        (lambda: build_optimizer("sgd", LINE, strategy=Strategy(2, loss_scale=True)), 3),
    )
    def test_logs_what_was_applied_everywhere_though_listed_last(self, optimizer, batches):
        from tensorboard.backend.event_processing import event_file_loader
        from tensorboard.util import tensor_util

        model, bar = probe.model(optimizer()), io.StringIO()
        readers = [
            keras.callbacks.CSVLogger(self.folder / "log.csv"),
            keras.callbacks.TensorBoard(self.folder, write_graph=False),
        ]
        with contextlib.redirect_stdout(bar):
            moves = probe.fit(model, batches, 3, [*readers, LearningRateLogger()], verbose=1)
        applied = [[move for move in epoch if move][-1] for epoch in np.reshape(moves, (3, -1))]

        assert_rates(model.history.history["learning_rate"], applied)
        rows = csv.DictReader((self.folder / "log.csv").read_text().splitlines())
        assert_rates([float(row["learning_rate"]) for row in rows], applied)
        self.assertIn(f"learning_rate: {applied[-1]:.4f}", bar.getvalue())
        events = event_file_loader.EventFileLoader(str(next(self.folder.glob("train/events*"))))
        values = [value for event in events.Load() for value in event.summary.value]
        board = [
            tensor_util.make_ndarray(v.tensor) for v in values if v.tag == "epoch_learning_rate"
        ]
        assert_rates(board, applied)

    def test_with_keras_own_scheduler(self):
        model, halve = (
            probe.model(SGD(1.0)),
            keras.callbacks.LearningRateScheduler(lambda _, r: r / 2),
        )
        moves = probe.fit(model, 1, 3, [halve, LearningRateLogger()])
        assert_rates(model.history.history["learning_rate"], moves)


class PlateauTest(InFolder):
    def test_multiplies_a_schedule(self):
        moves = probe.fit(scheduled(Exponential(0.1, 4, 0.5)), 1, 3, [Scores([1.0]), plateau()])
        assert_rates(moves, [0.1, 0.1 * 0.5**0.25, 0.05 * 0.5**0.5])

    @parameterized.parameters(range(6))
    def test_has_keras_timing(self, seed):
        rng = random.Random(seed)
        scores = Scores([rng.choice([0.25, 0.5, 0.5, 0.75]) - epoch / 64 for epoch in range(25)])
        options = {
            "factor": 0.75,
            "patience": seed % 4,
            "cooldown": rng.randint(0, 4),
            "min_delta": rng.choice([0.0, 0.07]),
            "min_lr": rng.choice([0.0, 0.2]),
            "mode": rng.choice(["min", "max"]),
        }
        stock = keras.callbacks.ReduceLROnPlateau("score", **options)
        wanted = probe.fit(probe.model(SGD(0.5)), 1, 25, [scores, stock])
        self.assertLess(wanted[-1], 0.4)
        assert_rates(
            probe.fit(scheduled(Constant(0.5)), 1, 25, [scores, plateau(**options)]), wanted
        )

    def test_min_lr_stops_cuts_but_does_not_lift_the_schedule(self):
        callbacks = [Scores([1.0]), plateau(factor=0.5, min_lr=0.35)]
        moves = probe.fit(scheduled(LINE), 1, 10, callbacks)
        assert_rates(moves, [1, 0.9, 0.4, 0.35, 0.35, 0.35, 0.35, 0.3, 0.2, 0.1])

    def test_takes_the_metric_as_a_later_callback_leaves_it(self):
        # The probe's own loss falls in every epoch.
        callbacks = [ReduceOnPlateau("loss", 0.5, 1), Scores([1.0], "loss")]
        assert_rates(probe.fit(scheduled(Constant(1.0)), 1, 4, callbacks), [1, 1, 0.5, 0.25])

    def test_auto_mode_knows_that_accuracy_should_rise(self):
        model = probe.model(ScheduledOptimizer(SGD(), Constant(1.0)), metrics=["binary_accuracy"])
        callbacks = [
            Scores([1, 2, 3, 3], "binary_accuracy"),
            ReduceOnPlateau("binary_accuracy", 0.5, 1),
        ]
        assert_rates(probe.fit(model, 1, 5, callbacks), [1, 1, 1, 1, 0.5])

    @parameterized.parameters(itertools.permutations(range(3)))
    def test_backup_and_restore_in_any_order(self, *order):
        def run(*more):
            parts = [
                keras.callbacks.BackupAndRestore(self.folder),
                Scores([1.0]),
                plateau(patience=3),
            ]
            return probe.fit(scheduled(Constant(0.1)), 1, 8, [*(parts[i] for i in order), *more])

        if order.index(0) < order.index(1):
            self.assertRaisesRegex(ValueError, "only made after a checkpoint", run)
            return
        self.assertRaises(InterruptedError, run, Interrupt())
        assert_rates(run(), [0.1, 0.05, 0.05, 0.05, 0.025])

    def test_fails_before_the_first_step_if_cuts_cannot_be_taken(self):
        for optimizer in (SGD(0.1), SGD(KerasSchedule(LINE))):
            model = probe.model(optimizer)
            with self.assertRaisesRegex(TypeError, "ScheduledOptimizer"):
                probe.fit(model, callbacks=[plateau()])
            self.assertEqual(probe.number(optimizer.iterations), 0)

    def test_a_missing_metric_is_a_warning(self):
        with self.assertWarnsRegex(UserWarning, "monitors 'score'.* loss"):
            probe.fit(scheduled(LINE), callbacks=[plateau()])


class StepSchedulerTest(InFolder):
    @parameterized.product(every=["batch", "epoch"], wrapped=[False, True])
    def test_steps_the_scheduler(self, every, wrapped):
        scheduler = stateful.Scheduler(LINE)
        model = scheduled(scheduler) if wrapped else probe.model(SGD())
        moves = probe.fit(model, 2, 3, [StepScheduler(scheduler, every), LearningRateLogger()])
        assert_rates(moves, LINE(np.arange(6) // (1 if every == "batch" else 2)))
        assert_rates(model.history.history["learning_rate"], moves[1::2])

    @parameterized.parameters("backup", "keras", "weights")
    def test_a_plateau_scheduler_resumes_with_the_model(self, route):
        def run(model, scheduler, *more, **options):
            callbacks = [Scores([1.0]), saver, StepScheduler(scheduler, monitor="score"), *more]
            return probe.fit(model, 1, 7, callbacks, **options)

        path = self.folder / ("m.keras" if route == "keras" else "m.weights.h5")
        saver = keras.callbacks.ModelCheckpoint(path, save_weights_only=route != "keras")
        if route == "backup":
            saver = keras.callbacks.BackupAndRestore(self.folder)
        first, second = (stateful.ReduceOnPlateau(1.0, factor=0.5, patience=1) for _ in range(2))
        self.assertRaises(InterruptedError, run, scheduled(first), first, Interrupt())
        model = keras.saving.load_model(path) if route == "keras" else scheduled(second)
        if route == "weights":
            model.load_weights(path)
            self.assertEqual(second.state_dict(), first.state_dict())
        assert_rates(run(model, second, initial_epoch=3), [0.5, 0.5, 0.25, 0.25])

    def test_state_saved_under_a_schedule_does_not_pass_for_a_schedulers(self):
        models = scheduled(LINE), scheduled(stateful.StepDecay(0.1, 5))
        paths = self.folder / "a.weights.h5", self.folder / "b.weights.h5"
        for model, path in zip(models, paths):
            scheduler = model.optimizer.scheduler
            probe.fit(model, callbacks=[StepScheduler(scheduler)] if scheduler else [])
            model.save_weights(path)
        for model, path in zip(models, reversed(paths)):
            model.load_weights(path)
            self.assertRaisesRegex(ValueError, 'offset=0 .* offset="saved"', probe.fit, model)

    def test_a_new_scheduler_on_a_trained_plain_optimizer_is_not_silent(self):
        model = probe.model(SGD())
        probe.fit(model)
        with self.assertWarnsRegex(UserWarning, "scheduler is at its start"):
            probe.fit(model, callbacks=[StepScheduler(stateful.Scheduler(LINE))])

    def test_refuses_what_would_apply_a_wrong_rate(self):
        stepper = StepScheduler(stateful.Scheduler(LINE), "batch")
        backup = keras.callbacks.BackupAndRestore(self.folder)
        for model, callbacks, message in [
            (probe.model(SGD()), [backup, stepper], "would start again"),
            (probe.model(SGD(KerasSchedule(LINE))), [stepper], "schedule of its own"),
            (scheduled(LINE), [stepper], "cannot follow a scheduler"),
            (probe.model(SGD(), steps_per_execution=2), [stepper], "steps_per_execution"),
        ]:
            self.assertRaisesRegex(ValueError, message, probe.fit, model, callbacks=callbacks)

    def test_stepping_by_hand_works_or_says_why_not(self):
        for build in (scheduled, lambda scheduler: probe.model(SGD(scheduler))):
            scheduler = stateful.Scheduler(LINE)
            step = keras.callbacks.LambdaCallback(
                on_train_batch_end=lambda _, logs, s=scheduler: s.step()
            )
            model, x = build(scheduler), np.ones((3, 1))
            if keras.backend.backend() == "jax" and build is not scheduled:
                self.assertRaisesRegex(RuntimeError, "JAX", model.fit, x, x, verbose=0)
            else:
                model.fit(x, x, batch_size=1, callbacks=[step], verbose=0)
                assert_rates(probe.number(model.weights[0]), 1 + 0.9 + 0.8)


class RangeTestTest(InFolder):
    def test_lets_go_of_its_data(self):
        self.addCleanup(gc.enable)
        gc.disable()
        model, x = probe.model(SGD()), np.ones((8, 1), "float32")
        find_learning_rate(model, x, x, steps=3, verbose=False, batch_size=1)
        x = weakref.ref(x)
        self.assertIsNone(x())

    def test_reports_each_batchs_own_loss_at_rising_rates(self):
        # The probe's loss is minus the sum of the rates so far.
        test = find_learning_rate(
            probe.model(SGD()), np.ones((3, 1)), np.ones((3, 1)), 1e-3, 1, 4, False, batch_size=1
        )
        np.testing.assert_allclose(test.rates, [1e-3, 1e-2, 1e-1, 1])
        assert_rates(test.losses, [0, -0.001, -0.011, -0.111])

    @parameterized.parameters(
        (lambda: SGD(KerasSchedule(LINE * 0.01), momentum=0.5),),
        (lambda: build_optimizer("momentum", LINE * 0.01, max_grad_norm=100.0, momentum=0.5),),
    )
    def test_suggests_a_stable_rate_and_changes_nothing(self, optimizer):
        x = np.random.default_rng(0).normal(size=(64, 4)).astype("float32")
        y, models = x.sum(axis=1), []
        for _ in range(2):
            keras.utils.set_random_seed(0)
            layers = [
                keras.layers.BatchNormalization(),
                keras.layers.Dropout(0.1, seed=1),
                keras.layers.Dense(1),
            ]
            models.append(keras.Sequential([keras.Input([4]), *layers]))
            models[-1].compile(optimizer(), "mse")
            models[-1].fit(x, y, shuffle=False, verbose=0)
        history, bar = models[0].history, io.StringIO()
        with contextlib.redirect_stdout(bar):
            test = find_learning_rate(models[0], x, y, start=1e-4, end=100, steps=60, shuffle=False)

        self.assertBetween(test.suggestion, 1e-3, 0.1)
        self.assertLess(len(test.rates), 60)
        self.assertIn("learning_rate", bar.getvalue())
        self.assertIs(models[0].history, history)
        test.plot(self.folder / "range.png")
        self.assertStartsWith((self.folder / "range.png").read_bytes(), b"\x89PNG")
        for model in models:
            model.fit(x, y, shuffle=False, verbose=0)
        for tested, untouched in zip(*(model.get_weights() for model in models), strict=True):
            np.testing.assert_array_equal(tested, untouched)


if __name__ == "__main__":
    absltest.main()
