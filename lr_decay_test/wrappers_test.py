"""The outermost wrapper answers for the nest, and our callbacks leave the user's alone."""

import gc
import shutil
import weakref

import keras
import numpy as np
from absl.testing import absltest, parameterized
from keras.optimizers import SGD

from lr_decay import stateful
from lr_decay.keras import (
    FitToRun,
    LearningRateLogger,
    ReduceOnPlateau,
    StepScheduler,
    set_schedule,
)
from lr_decay.optimizers import LAMB, MetaOptimizer, ScheduledOptimizer, Strategy, build_optimizer
from lr_decay.schedules import Constant, Linear
from lr_decay_test import probe
from lr_decay_test.probe import InFolder, Interrupt, Scores, assert_rates

LINE = Linear(1.0, 0.0, 10)


def sgd(rate, dtype=None, **options):
    return probe.model(build_optimizer("sgd", rate, **options), dtype)


def plateau():
    return ReduceOnPlateau("score", 0.5, patience=1, mode="min")


class WritesTest(parameterized.TestCase):
    def test_a_setting_reaches_a_step_that_is_traced_already(self):
        model = sgd(1.0, momentum=0.25, max_grad_norm=4, strategy=Strategy(loss_scale=True))
        probe.fit(model)
        model.optimizer.momentum = 0.5
        assert_rates(probe.fit(model), [1.5])
        model.optimizer.max_grad_norm = 0.25
        assert_rates(probe.fit(model), [0.75 + 0.25])
        self.assertEqual((model.optimizer.momentum, model.optimizer.schedule), (0.5, Constant(1)))

    def test_a_write_that_cannot_take_effect_raises(self):
        optimizer = build_optimizer("sgd", LINE, 1.0, LINE)
        optimizer.build([keras.Variable(0.0)])
        for write, message in [
            (lambda: optimizer.learning_rate.assign(0.5), "set_schedule"),
            (lambda: optimizer.learning_rate.assign_add(0.5), "set_schedule"),
            (lambda: setattr(optimizer, "learning_rate", 0.5), "set_schedule"),
            (lambda: setattr(optimizer, "schedule", LINE), "set_schedule"),
            (lambda: setattr(optimizer, "weight_decay", 0.5), "is scheduled"),
            (lambda: setattr(optimizer, "l2", 2), "would be ignored.*max_norm"),
            (lambda: setattr(optimizer, "max_grad_norm", -1), "must be a finite number above 0"),
            (lambda: setattr(optimizer, "nesterov", LINE), "give the Schedule to build_optimizer"),
            (lambda: setattr(optimizer, "lr", 0.5), "would be ignored.*learning_rate"),
            (lambda: setattr(optimizer, "offset", 5), "fixed"),
            (lambda: setattr(optimizer, "momentum", 0.5), "once the optimizer is built"),
            (lambda: setattr(optimizer, "use_ema", True), "once the optimizer is built"),
        ]:
            self.assertRaisesRegex((TypeError, ValueError, AttributeError), message, write)
        self.assertEqual(optimizer.weight_decay, LINE)

    def test_a_plain_number_works_with_keras_own_callbacks(self):
        halve = keras.callbacks.LearningRateScheduler(lambda _, rate: rate / 2)
        assert_rates(probe.fit(sgd(1.0, max_grad_norm=2), 1, 3, [halve]), [0.5, 0.25, 0.125])
        model, stock = sgd(1.0), keras.callbacks.ReduceLROnPlateau("score", 0.5, 1, mode="min")
        assert_rates(probe.fit(model, 1, 4, [Scores([1.0]), stock]), [1, 1, 0.5, 0.25])
        model.optimizer.learning_rate.assign(0.75)
        assert_rates(probe.fit(model), [0.75])

    def test_keras_own_scheduler_sees_our_cuts(self):
        keep = keras.callbacks.LearningRateScheduler(lambda _, rate: rate)
        callbacks = [Scores([1.0]), keep, plateau(), LearningRateLogger()]
        assert_rates(probe.fit(model := sgd(1.0), 1, 4, callbacks), [1, 1, 0.5, 0.25])
        assert_rates(model.history.history["learning_rate"], [1, 1, 0.5, 0.25])

    def test_a_kind_keeps_an_attribute_that_is_named_like_a_setting(self):
        class Own(MetaOptimizer):
            def __init__(self, inner_optimizer):
                super().__init__(inner_optimizer)
                self.momentum = 0.25

        optimizer = Own(SGD(momentum=0.5))
        self.assertEqual((optimizer.momentum, optimizer.inner_optimizer.momentum), (0.25, 0.5))

    def test_the_largest_offset_does_not_wrap_around(self):
        model = sgd(Linear(1.0, 0.5, 10), offset=2**31 - 1)
        assert_rates(probe.fit(model, 3), [0.5] * 3)


class NestTest(parameterized.TestCase):
    @parameterized.parameters(False, True)
    def test_a_layer_frozen_inside_a_merge_window_stays(self, use_ema):
        layers = [keras.layers.Dense(2), keras.layers.Dense(1)]
        model, x = keras.Sequential([keras.Input([2]), *layers]), np.ones((3, 2))
        optimizer = build_optimizer("adamw", 0.1, strategy=Strategy(2), use_ema=use_ema)
        history = []
        for trainable in (True, False):
            layers[0].trainable = trainable
            model.compile(optimizer, "mse")
            model.fit(x, 9 * x[:, :1], 1, verbose=0)
            history.append([layer.get_weights()[0] for layer in layers])
        np.testing.assert_array_equal(history[0][0], history[1][0])
        self.assertTrue((history[0][1] != history[1][1]).all())

    def test_a_merge_updates_what_got_a_gradient_in_its_window(self):
        optimizer = build_optimizer(
            "sgd", 1.0, weight_decay=0.5, momentum=0.5, strategy=Strategy(2)
        )
        optimizer.build(variables := [keras.Variable(1.0) for _ in range(3)])
        for index in (0, 1, 1, 1):
            optimizer.apply([-keras.ops.ones(())], [variables[index]])
        assert_rates(list(map(probe.number, variables)), [1, 0.5 + 0.25 + 1, 1])

    @parameterized.parameters({}, {"max_grad_norm": 9})
    def test_the_moving_average_of_a_layer_that_is_frozen_and_then_thawed(self, **options):
        layers = [keras.layers.Dense(2), keras.layers.BatchNormalization(), keras.layers.Dense(1)]
        model, x = keras.Sequential([keras.Input([2]), *layers]), np.eye(2)
        optimizer, start = (
            build_optimizer("sgd", 1e-7, use_ema=True, **options),
            layers[0].get_weights(),
        )
        optimizer.build(model.weights)
        for trainable in (False, True):
            layers[0].trainable = trainable
            model.compile(optimizer, "mse")
            swap = keras.callbacks.SwapEMAWeights()
            history = model.fit(x, x, verbose=0, callbacks=[swap], validation_data=(x, x)).history
            np.testing.assert_allclose(history["val_loss"], model.evaluate(x, x, verbose=0), 1e-4)
            np.testing.assert_allclose(layers[0].get_weights()[0], start[0], atol=1e-4)

    def test_lamb_keeps_the_exclusions(self):
        adamw = keras.optimizers.AdamW(1.0, weight_decay=0.5)
        variables = [keras.Variable(1.0, name=name) for name in ("kernel", "bias", "given")]
        adamw.exclude_from_weight_decay(variables[2:], ["bias"])
        LAMB(adamw).apply([keras.ops.zeros(())] * 3, variables)
        assert_rates(list(map(probe.number, variables)), [0.5, 1, 1])

    def test_clipping_a_float16_gradient(self):
        weight = keras.Variable(0.0, dtype="float16")
        optimizer = build_optimizer("sgd", 0.5, max_grad_norm=1)
        optimizer.apply([keras.ops.array(-300.0, "float16")], [weight])
        self.assertEqual(probe.number(weight), 0.5)

    def test_ftrl_waits_out_a_rate_of_0(self):
        model = probe.model(build_optimizer("ftrl", Constant(0.5).warmup(1)))
        wanted = probe.fit(probe.model(keras.optimizers.Ftrl(0.5)), 2)
        assert_rates(probe.fit(model, 3), [0, *wanted])


class CallbacksTest(InFolder):
    def test_the_users_order_stays(self):
        def run(*more):
            model = probe.model(ScheduledOptimizer(SGD(use_ema=True, ema_momentum=0.5), LINE))
            backup = keras.callbacks.BackupAndRestore(self.folder)
            swap = keras.callbacks.SwapEMAWeights(swap_on_epoch=True)
            probe.fit(model, 1, 5, [Scores([1.0]), backup, swap, plateau(), *more])
            return model.get_weights()

        whole = run()
        self.assertRaises(InterruptedError, run, Interrupt())
        assert_rates(run(), whole)

    @parameterized.parameters(False, True)
    def test_a_copy_of_the_checkpoint_has_this_epoch_and_its_cut(self, nested):
        path, kept = self.folder / "m.weights.h5", self.folder / "kept.weights.h5"
        callbacks = [
            Scores([1.0]),
            keras.callbacks.ModelCheckpoint(path, save_weights_only=True),
            keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: shutil.copy(path, kept)),
            keras.callbacks.CallbackList([plateau()]) if nested else plateau(),
        ]
        probe.fit(sgd(LINE), 1, 2, callbacks)
        (model := sgd(LINE)).load_weights(kept)
        assert_rates(probe.apply(model), [0.4])

    def test_a_callback_that_is_not_in_a_list(self):
        x, scheduler = np.ones((9, 1)), stateful.Scheduler(LINE)
        (model := sgd(scheduler)).fit(
            x, x, 1, verbose=0, callbacks=StepScheduler(scheduler, "batch")
        )
        assert_rates(model.get_weights(), [5.4])
        history = sgd(LINE).fit(x, x, 1, verbose=1, callbacks=LearningRateLogger())
        assert_rates(history.history["learning_rate"], [0.2])

    @parameterized.parameters(
        ({"strategy": Strategy(2)}, [1] * 6, [0, 1, 0, 0.9, 0, 0.8]),
        ({"strategy": Strategy(loss_scale=True)}, [1, np.inf, 1, 1], [1, 0, 0.9, 0.8]),
        ({"dtype": "mixed_float16"}, [1, np.inf, 1, 1], [1, 0, 0.9, 0.8]),
    )
    def test_a_scheduler_stepped_by_the_batch_counts_updates(self, options, inputs, wanted):
        model = sgd(scheduler := stateful.Scheduler(LINE), **options)
        assert_rates(probe.fit(model, 1, 1, [StepScheduler(scheduler, "batch")], inputs), wanted)

    def test_a_backup_by_the_batch_has_the_schedulers_step(self):
        def run(*more):
            backup = keras.callbacks.BackupAndRestore(self.folder, save_freq=1)
            model = sgd(scheduler := stateful.Scheduler(LINE))
            return probe.fit(model, 1, 4, [backup, StepScheduler(scheduler, "batch"), *more])

        self.assertRaises(InterruptedError, run, Interrupt())
        assert_rates(run()[0], 0.7)

    @parameterized.parameters(({},), ({"loss_scale": True},))
    def test_each_batch_logs_its_rate_and_settings(self, switches):
        # Keras's own reader gets rates that are worked out, unless a step may be skipped.
        reader = keras.callbacks.TerminateOnNaN()
        reader.on_batch_end = lambda _, logs: rows.append([logs["learning_rate"], logs["momentum"]])
        model = sgd(LINE, momentum=LINE * 1e-9, strategy=Strategy(2, **switches))
        x, rows = np.ones((3, 1)), []
        callbacks = [Scores([1.0]), reader, plateau(), LearningRateLogger(settings=True)]
        model.fit(x, x, 1, 3, verbose=0, callbacks=callbacks)
        rates, momenta = np.transpose(rows)
        assert_rates(rates, [1, 1, 1, 0.9, 0.9, 0.8, 0.8, 0.35, 0.35])
        assert_rates(momenta * 1e9, [1, 1, 1, 0.9, 0.9, 0.8, 0.8, 0.7, 0.7])

    def test_each_batch_of_a_long_epoch_logs_its_rate(self):
        # More batches than the logger works out at once.
        reader, rates, line = keras.callbacks.TerminateOnNaN(), {}, Linear(1.0, 0.0, 2000)
        reader.on_batch_end = lambda batch, logs: rates.update({batch: logs["learning_rate"]})
        x = np.ones((1100, 1), "float32")
        sgd(line).fit(**probe.batched(x, x, 1), callbacks=[reader, LearningRateLogger()])
        assert_rates([rates[batch] for batch in range(1100)], 1 - np.arange(1100) / 2000)

    def test_the_logger_takes_epochs_of_unequal_length(self):
        x, model = np.ones((3, 1)), sgd(LINE)
        model.fit(x, x, 1, 2, steps_per_epoch=2, verbose=1, callbacks=[LearningRateLogger()])
        assert_rates(model.history.history["learning_rate"], [0.9, 0.8])

    def frees_its_data(self, model, callbacks):
        x = np.ones((10, 1), "float32")
        model.fit(x, x, 1, verbose=1, callbacks=callbacks)
        x = weakref.ref(x)
        return x() is None

    def test_a_fit_lets_go_of_its_data(self):
        # Freeing an iterator in a later collection can halt TensorFlow for a minute.
        self.addCleanup(gc.enable)
        gc.disable()
        if not self.frees_its_data(probe.model("sgd"), []):
            self.skipTest("this release of Keras keeps the data by itself")
        callbacks = [FitToRun(verbose=False), LearningRateLogger(), ReduceOnPlateau("loss")]
        self.assertTrue(self.frees_its_data(sgd(LINE), callbacks))

    def test_a_model_with_optimizers_of_its_own(self):
        model = probe.model("rmsprop")
        model.critic_optimizer = optimizer = build_optimizer("sgd", LINE)
        message = "optimizer=model.critic_optimizer"
        self.assertRaisesRegex(ValueError, message, set_schedule, model, LINE)
        self.assertRaisesRegex(ValueError, message, probe.fit, model, 1, 1, [LearningRateLogger()])
        set_schedule(model, LINE * 0.5, optimizer=optimizer)
        optimizer.apply([keras.ops.zeros(())], model.weights)
        probe.fit(model, 1, 1, [LearningRateLogger(optimizer=optimizer, prefix="critic_")])
        self.assertEqual(model.history.history["critic_learning_rate"], [0.5])


if __name__ == "__main__":
    absltest.main()
