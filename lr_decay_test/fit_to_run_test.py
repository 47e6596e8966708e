"""FitToRun and cool_down, on the Keras back end in use."""

import contextlib
import io
import warnings
from argparse import Namespace

import hypothesis
import keras
import numpy as np
from absl.testing import absltest, parameterized
from hypothesis import strategies as st
from keras.optimizers import SGD

from lr_decay import config, schedules, stateful
from lr_decay.keras import FitToRun, KerasSchedule, StepScheduler, cool_down
from lr_decay.optimizers import ScheduledOptimizer, Strategy, build_optimizer
from lr_decay.schedules import Constant, Cosine, Exponential, Linear
from lr_decay_test import probe, recipe_file
from lr_decay_test.probe import InFolder, Interrupt, assert_rates, at_epoch

WHOLE_RUN = Linear(1.0, 0.0, "100%")


def sgd(schedule=WHOLE_RUN, merge=1, **options):
    return probe.model(build_optimizer("sgd", schedule, strategy=Strategy(merge)), **options)


def fit(model, batches, epochs=1, more=(), run=None, **options):
    """The updates that moved the weight."""
    callbacks = [*more, FitToRun(verbose=False, **run or {})]
    return [move for move in probe.fit(model, batches, epochs, callbacks, **options) if move]


def line(total, start=0):
    return 1 - np.arange(start, total) / total


def endless():
    while True:
        yield np.ones((1, 1), "float32"), np.ones((1, 1), "float32")


class Killed(keras.callbacks.Callback):
    def __init__(self, batch):
        super().__init__()
        self.left = batch

    def on_train_batch_begin(self, batch, logs=None):
        self.left -= 1
        if not self.left:
            raise InterruptedError


class SizesTest(InFolder):
    @hypothesis.settings(max_examples=8, deadline=None, derandomize=True, database=None)
    @hypothesis.given(st.integers(3, 7), st.integers(2, 4), st.integers(1, 3), st.integers(0, 1))
    def test_the_last_update_gets_the_last_rate(self, batches, epochs, merge, initial_epoch):
        total = batches * epochs // merge
        model = sgd(Linear(0.5, 0.0, "60%").warmup("40%", start=0.25), merge, run_eagerly=True)
        moves = fit(model, batches, epochs, initial_epoch=initial_epoch)
        warmup = round(0.4 * total - 1e-9)
        plan = np.r_[np.linspace(0.25, 0.5, warmup + 1)[:-1], 0.5 * line(total - warmup)]
        self.assertLen(moves, batches * (epochs - initial_epoch) // merge)
        assert_rates(moves, plan[-len(moves) :])

    def test_epochs_and_tokens_count_updates(self):
        assert_rates(fit(sgd(Linear(1, 0, "2ep"), merge=4), 8, 2), line(4))
        model = probe.model(ScheduledOptimizer(SGD(gradient_accumulation_steps=4), WHOLE_RUN))
        assert_rates(fit(model, 8, 2), line(4))
        model = sgd(Linear(1, 0, "4k tokens"), merge=2)
        self.assertRaisesRegex(ValueError, "tokens_per_batch", fit, model, 8)
        assert_rates(fit(model, 8, run={"tokens_per_batch": 500}), line(4))

    def test_one_recipe_file_ends_its_curve_at_any_batch_size(self):
        recipe = config.load(recipe_file.PATH)
        for batch_size, merge in [(1, 1), (3, 1), (1, 2), (3, 2)]:
            moves = fit(sgd(recipe, merge), 60 // batch_size, 2, batch_size=batch_size)
            wanted = recipe_file.rates(120 // batch_size // merge)[1:]
            np.testing.assert_allclose(moves, wanted, rtol=0, atol=2e-9)

    def test_validation_split_and_steps_per_execution(self):
        model, x, moves = sgd(), np.ones((10, 1)), probe.Moves()
        model.fit(x, x, 1, verbose=0, callbacks=[moves, FitToRun()], validation_split=0.5)
        assert_rates(moves.moves, line(5))
        if keras.backend.backend() != "torch":
            assert_rates(sum(fit(sgd(steps_per_execution=4), 5, 2)), line(10).sum())
            model = sgd(steps_per_execution=2)
            model.fit(endless(), epochs=2, steps_per_epoch=3, verbose=0, callbacks=[FitToRun()])
            assert_rates(model.get_weights(), [line(8).sum()])

    def test_says_what_it_found(self):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            probe.fit(sgd(merge=2), 6, 3, [FitToRun()], initial_epoch=1)
        self.assertEqual(
            output.getvalue(),
            "FitToRun: 3 epochs of 6 batches, 2 to an update, make 9 updates. "
            "Starting at step 3 of Linear(start=1.0, end=0.0, steps=9).\n",
        )

    def test_refusals(self):
        for action, message in [
            (lambda: probe.fit(sgd()), "total_steps.*FitToRun"),
            (lambda: fit(sgd(merge=4), 3), "no update"),
            (lambda: sgd().fit(endless(), callbacks=[FitToRun()], verbose=0), "steps_per_epoch"),
            (lambda: fit(sgd(), 5, 3, steps_per_epoch=2), "cut some epochs short"),
            (lambda: fit(sgd(), 2, 3, run={"epochs": 2}), "past FitToRun"),
            (lambda: fit(probe.model(SGD()), 2), "build_optimizer"),
            (lambda: fit(sgd(stateful.StepDecay(0.1, 2)), 2), "stateful scheduler"),
            (lambda: fit(sgd(Linear(1, 0, 2)), 2, 3, initial_epoch=1), "move no weight"),
        ]:
            with self.subTest(message):
                self.assertRaisesRegex((ValueError, TypeError), message, action)

    @parameterized.parameters(
        (Cosine(0.1, 100), "100 steps, and the run has 12 updates: it ends before"),
        (schedules.warmup_stable_decay(0.1, 20, 2, 4), "20 steps, and the run has 12"),
        (Cosine(0.1, 4).warmup(2), "6 steps, and the run has 12 updates: the last 6"),
        (Cosine(0.1, 13), None),
        (Exponential(0.1, 1000, 0.5), None),
        (Constant(0.1).warmup(2), None),
        (schedules.PiecewiseConstant([4, 9], [0.1, 0.01, 0.001]), None),
    )
    def test_a_schedule_in_steps_is_compared_with_the_run(self, schedule, message):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit(sgd(schedule, run_eagerly=True), 4, 3)
        reports = [str(w.message) for w in caught if "The schedule lasts" in str(w.message)]
        self.assertLen(reports, bool(message))
        for report in reports:
            self.assertIn(message, report)

    def test_the_resnet_recipe_is_stepped_by_the_batch(self):
        scheduler = stateful.build_lr_scheduler(Namespace(lr=1.0, epochs=2, warmup_epochs=1), 2)
        moves = probe.fit(sgd(scheduler), 2, 2, [StepScheduler(scheduler)])
        assert_rates(moves, [0, 0.5, 1, 0.5])


class ResumeTest(InFolder):
    def test_initial_epoch_positions_a_new_optimizer(self):
        assert_rates(fit(sgd(Exponential(0.1, 4, 0.5)), 4, 3, initial_epoch=2)[0], 0.025)

    def test_one_fit_for_each_epoch_or_stage(self):
        by_index, by_stage, run = sgd(), sgd(), {"epochs": 3}
        moves = [fit(by_index, 2, e + 1, run=run, initial_epoch=e) for e in range(3)]
        assert_rates(np.ravel(moves), line(6))
        assert_rates(fit(by_stage, 2, 1, run=run) + fit(by_stage, 2, 2, run=run), line(6))
        self.assertRaisesRegex(ValueError, "step 6 to 8, and the run ends at 6", fit, by_stage, 2)
        assert_rates(fit(by_stage, 2, 4, initial_epoch=3), line(8, 6))

    def test_the_sizes_are_in_checkpoints_and_another_batch_size_keeps_the_place(self):
        saved = sgd()
        self.assertRaises(InterruptedError, fit, saved, 4, 6, [Interrupt()])
        saved.save(self.folder / "m.keras")
        assert_rates(probe.apply(keras.saving.load_model(self.folder / "m.keras")), [0.5])
        (model := sgd()).load_weights(self.folder / "m.keras")
        assert_rates(fit(model, 2, 6, initial_epoch=3, batch_size=2), line(12, 6))

    @parameterized.parameters((3, 0), (7, 4), (11, 8))
    def test_a_replayed_epoch_gets_its_own_rates_again(self, killed_in, first):
        def run(*more):
            return fit(sgd(), 4, 3, [keras.callbacks.BackupAndRestore(self.folder, 2), *more])

        self.assertRaises(InterruptedError, run, Killed(killed_in))
        assert_rates(run(), line(12, first))

    def test_an_unchanged_run_resumes_exactly_after_skipped_updates(self):
        def run(*more):
            model = probe.model(build_optimizer("sgd", WHOLE_RUN, strategy=Strategy(2, True)))
            backup = keras.callbacks.BackupAndRestore(self.folder)
            fit(model, 0, 5, [backup, *more], inputs=[1, np.inf, 1, 1])
            return model.get_weights()

        whole = run()
        self.assertRaises(InterruptedError, run, Interrupt())
        self.assertEqual(run(), whole)

    def test_a_backup_of_a_later_fit_goes_on_inside_the_run(self):
        fit(trunk := sgd(Constant(1.0).warmup("1ep")), 2, 5)
        trunk.save(self.folder / "trunk.keras")

        def branch(*more):
            cool_down(model := keras.saving.load_model(self.folder / "trunk.keras"), "4ep")
            return fit(model, 2, 4, [keras.callbacks.BackupAndRestore(self.folder / "b"), *more])

        self.assertRaises(InterruptedError, branch, Interrupt())
        assert_rates(branch(), line(8, 6))
        assert_rates(fit(trunk, 2), [1, 1])

    def test_a_fit_that_made_no_update_defines_nothing(self):
        self.assertRaises(InterruptedError, fit, model := sgd(), 2, 10, [Killed(1)])
        assert_rates(fit(model, 2, 2), line(4))

    def test_a_later_stage_with_another_batch_size(self):
        fit(model := sgd(), 4, 2, run={"epochs": 4})
        assert_rates(fit(model, 2, 2, run={"epochs": 4}, batch_size=2), line(8, 4))

    @parameterized.parameters(0, 6)
    def test_an_offset_holds_beside_initial_epoch(self, offset):
        model = probe.model(build_optimizer("sgd", WHOLE_RUN, offset=offset))
        assert_rates(fit(model, 2, 6, initial_epoch=4), line(offset + 4, offset))

    def test_a_run_made_longer_epoch_by_epoch_is_reported(self):
        fit(model := sgd(), 2)
        with self.assertWarnsRegex(UserWarning, r"FitToRun\(epochs"):
            fit(model, 2, 2, initial_epoch=1)

    def test_several_updates_in_a_batch(self):
        def thrice():
            # In a callback, as a GAN's train_step differs by back end.
            more = keras.callbacks.LambdaCallback(
                on_train_batch_end=lambda batch, logs: probe.apply(more.model, 2)
            )
            return [more]

        model = sgd()
        with self.assertRaisesRegex(ValueError, "made 6 updates and not 2.*updates_per_batch"):
            fit(model, 2, 2, thrice())
        fit(model := sgd(), 2, 2, thrice(), run={"updates_per_batch": 3})
        assert_rates(model.get_weights(), [line(12).sum()])

    def test_fine_tuning_starts_a_new_run_only_when_told(self):
        fit(saved := sgd(), 4)
        saved.save_weights(path := self.folder / "m.weights.h5")
        (model := sgd(WHOLE_RUN * 0.5)).load_weights(path)
        self.assertRaisesRegex(ValueError, "offset=0", fit, model, 2)
        (model := probe.model(build_optimizer("sgd", WHOLE_RUN, offset=0))).load_weights(path)
        assert_rates(fit(model, 2), line(2))


class CoolDownTest(InFolder):
    def test_in_mid_run_and_after_a_restart(self):
        def run(*more, batches=2):
            model = sgd(Constant(1.0).warmup("1ep"))
            start = at_epoch(2, lambda: cool_down(model, "2ep"))
            return fit(
                model, batches, 4, [keras.callbacks.BackupAndRestore(self.folder), start, *more]
            )

        assert_rates(run(), [0.5, 1, 1, *line(4)])
        self.assertRaises(InterruptedError, run, Interrupt())
        assert_rates(run(), line(4, 2))
        self.assertRaises(InterruptedError, run, Interrupt())
        assert_rates(run(batches=4), line(8, 4))

    @parameterized.parameters(
        (lambda: SGD(0.5),),
        (lambda: SGD(KerasSchedule(Constant(0.5))),),
        (lambda: build_optimizer("sgd", 0.5, offset=7),),
    )
    def test_any_optimizer(self, optimizer):
        probe.fit(model := probe.model(optimizer()), 2)
        self.assertRaisesRegex(ValueError, "steps_per_epoch", cool_down, model, "1ep")
        cool_down(model, 2, end=0.1)
        assert_rates(probe.fit(model, 4), [0.5, 0.3, 0.1, 0.1])

    def test_a_scheduler(self):
        model = sgd(scheduler := stateful.Scheduler(Constant(0.5)))
        cool_down(model, 2)
        assert_rates(probe.fit(model, 1, 3, [StepScheduler(scheduler)]), [0.5, 0.25, 0])


if __name__ == "__main__":
    absltest.main()
