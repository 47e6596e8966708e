"""KerasSchedule, ScheduledOptimizer and set_schedule, on the Keras back end in use."""

import tempfile
import warnings
from pathlib import Path

import keras
import numpy as np
from absl.testing import absltest, parameterized
from keras.optimizers import SGD

from lr_decay.keras import KerasSchedule, set_schedule
from lr_decay.optimizers import GradientMerge, LossScale, ScheduledOptimizer
from lr_decay.schedules import Constant, Exponential, Linear
from lr_decay_test import gallery, probe
from lr_decay_test.probe import assert_rates

LINE = Linear(1.0, 0.0, 10)
NESTED = gallery.HalfLife(0.5, 4).warmup(3).then(Constant(0.2).warmup(2), at=5) * 0.5
WRAPPERS = [
    ("keras_schedule", lambda schedule, **options: SGD(KerasSchedule(schedule), **options)),
    ("scheduled", lambda schedule, **options: ScheduledOptimizer(SGD(**options), schedule)),
]


class AppliedRateTest(parameterized.TestCase):
    @parameterized.named_parameters(WRAPPERS)
    def test_every_way_of_running(self, wrap):
        compiled = [] if keras.backend.backend() == "torch" else [{"jit_compile": True}]
        for options in [{}, {"run_eagerly": True}, *compiled]:
            with self.subTest(repr(options)):
                assert_rates(
                    probe.fit(probe.model(wrap(NESTED), **options), 4, 2), NESTED(np.arange(8))
                )

    if keras.backend.backend() != "torch":  # Keras has no steps_per_execution there.

        @parameterized.named_parameters(WRAPPERS)
        def test_steps_per_execution(self, wrap):
            moves = probe.fit(probe.model(wrap(NESTED), steps_per_execution=4), 8)
            assert_rates(moves, NESTED(np.arange(8)).reshape(2, 4).sum(axis=1))

    def test_counts_updates_under_accumulation(self):
        optimizer = ScheduledOptimizer(SGD(gradient_accumulation_steps=4), LINE)
        assert_rates(
            probe.fit(probe.model(optimizer), 13), [0, 0, 0, 1, 0, 0, 0, 0.9, 0, 0, 0, 0.8, 0]
        )
        assert_rates(probe.number(optimizer.learning_rate), 0.8)
        assert_rates(probe.number(optimizer.next_learning_rate()), 0.7)

    @parameterized.parameters(keras.optimizers.LossScaleOptimizer, LossScale)
    def test_a_skipped_step_does_not_count(self, scaling):
        model = probe.model(scaling(ScheduledOptimizer(SGD(), LINE)))
        assert_rates(probe.fit(model, inputs=[1, np.inf, 1]), [1, 0, 0.9])

    def test_mixed_precision(self):
        model = probe.model(ScheduledOptimizer(SGD(), LINE), dtype="mixed_float16")
        self.assertIsInstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
        assert_rates(probe.fit(model, inputs=[1, np.inf, 1]), [1, 0, 0.9])

    def test_offset(self):
        optimizer = ScheduledOptimizer(SGD(), Exponential(0.1, 4, 0.5), offset=8)
        moves = probe.fit(probe.model(optimizer), 4, 3, initial_epoch=2)
        assert_rates(moves, 0.025 * 0.5 ** (np.arange(4) / 4))

    @parameterized.parameters(None, 2)
    def test_scheduled_weight_decay(self, accumulation):
        inner = keras.optimizers.AdamW(gradient_accumulation_steps=accumulation)
        optimizer = ScheduledOptimizer(inner, LINE, weight_decay=Linear(0.5, 0.0, 5))
        decayed, spared = keras.Variable(1.0, name="kernel"), keras.Variable(1.0, name="bias")
        optimizer.exclude_from_weight_decay(var_names=["bias"])
        for _ in range(3 * (accumulation or 1)):
            optimizer.apply([keras.ops.zeros(())] * 2, [decayed, spared])
        assert_rates(probe.number(decayed), (1 - 0.5) * (1 - 0.9 * 0.4) * (1 - 0.8 * 0.3))
        self.assertEqual((probe.number(spared), inner.weight_decay), (1.0, 0.004))

    def test_evaluates_the_schedule_once_per_update(self):
        calls = []

        class _Counted(Constant):
            def formula(self, step, ops):
                calls.append(step)
                return 0.1

        optimizer = ScheduledOptimizer(keras.optimizers.AdamW(), _Counted(0.1))
        calls.clear()
        optimizer.apply([keras.ops.ones(())] * 5, [keras.Variable(0.0) for _ in range(5)])
        self.assertLen(calls, 1)

    @parameterized.named_parameters(WRAPPERS)
    def test_set_schedule_keeps_the_step_and_the_moments(self, wrap):
        branch = LINE.cooldown(at=3, steps=2)
        changed, whole = (probe.model(wrap(s * 0.1, momentum=0.5)) for s in (LINE, branch))
        moves = probe.fit(changed, 3)
        # While the old step lives, JAX would reuse its trace for the new one.
        self.old_step = changed.train_function
        set_schedule(changed, branch * 0.1)
        assert_rates(moves + probe.fit(changed, 3), probe.fit(whole, 6))

    def test_set_schedule_on_a_constant_rate_and_in_mid_fit(self):
        model = probe.model(SGD(0.5))
        switch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: set_schedule(model, LINE))
        assert_rates(probe.fit(model, 2, 2, [switch]), [0.5, 0.5, 0.8, 0.7])


class SavingTest(parameterized.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(warnings.catch_warnings())
        warnings.filterwarnings("error", "Skipping variable loading")

    @parameterized.product(wrap=[wrap for _, wrap in WRAPPERS], trained=[0, 4])
    def test_keras_file(self, wrap, trained):
        model = probe.model(wrap(NESTED))
        if trained:
            probe.fit(model, trained)
        model.save(self.folder / "m.keras")
        loaded = keras.saving.load_model(self.folder / "m.keras", safe_mode=True)
        assert_rates(probe.fit(loaded, 4), NESTED(trained + np.arange(4)))

    @parameterized.parameters(None, "mixed_float16")
    def test_weights_file_into_an_optimizer_that_is_not_built(self, dtype):
        saved, fresh, again = (
            probe.model(ScheduledOptimizer(SGD(momentum=0.5), NESTED), dtype) for _ in range(3)
        )
        probe.fit(saved, 4)
        saved.save_weights(self.folder / "m.weights.h5")
        fresh.load_weights(self.folder / "m.weights.h5")
        fresh.save_weights(self.folder / "again.weights.h5")
        again.load_weights(self.folder / "again.weights.h5")
        wanted = probe.fit(saved, 4)
        self.assertEqual(probe.fit(fresh, 4), wanted)
        self.assertEqual(probe.fit(again, 4), wanted)

    @parameterized.parameters(
        (lambda: keras.optimizers.Adam(KerasSchedule(LINE)),),
        (lambda: ScheduledOptimizer(keras.optimizers.Adam(), LINE),),
        (lambda: ScheduledOptimizer(SGD(momentum=0.9), LINE),),
    )
    def test_another_optimizers_state_is_refused(self, other):
        saved, model = probe.model(other()), probe.model(ScheduledOptimizer(SGD(), LINE))
        probe.fit(saved, 2)
        saved.save_weights(self.folder / "m.weights.h5")
        with self.assertRaisesRegex(ValueError, "would start again"):
            model.load_weights(self.folder / "m.weights.h5")
            probe.fit(model)

    def test_moments_are_stored_once(self):
        sizes = []
        for wrap in (lambda inner: inner, lambda inner: LossScale(ScheduledOptimizer(inner, LINE))):
            model = keras.Sequential([keras.Input([500]), keras.layers.Dense(500)])
            model.compile(wrap(keras.optimizers.Adam()), "mse")
            model.optimizer.build(model.trainable_variables)
            model.save_weights(self.folder / "m.weights.h5")
            sizes.append((self.folder / "m.weights.h5").stat().st_size)
        self.assertLess(sizes[1], 1.05 * sizes[0])

    def test_exclusions_and_scheduled_decay_survive(self):
        model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1, bias_initializer="ones")])
        optimizer = ScheduledOptimizer(SGD(), Constant(1.0), weight_decay=Constant(0.5))
        optimizer.exclude_from_weight_decay(var_list=[model.weights[0]])
        model.compile(optimizer, "mse")
        optimizer.build(model.weights)
        model.save(self.folder / "m.keras")
        loaded = keras.saving.load_model(self.folder / "m.keras")
        loaded.optimizer.apply([keras.ops.zeros(weight.shape) for weight in loaded.weights])
        np.testing.assert_array_equal(loaded.get_weights()[0], model.get_weights()[0])
        np.testing.assert_array_equal(loaded.get_weights()[1], [0.5])


class ForwardingTest(absltest.TestCase):
    def test_shares_the_inner_optimizers_state_and_settings(self):
        inner, weight = SGD(momentum=0.5, weight_decay=0.1), keras.Variable(0.0)
        outer = GradientMerge(inner, steps=1)
        outer.learning_rate, outer.weight_decay = 0.25, None
        self.assertEqual(probe.number(outer.apply_gradients([(keras.ops.ones(()), weight)])), 1)
        self.assertEqual((probe.number(weight), inner.weight_decay), (-0.25, None))
        values = [keras.ops.convert_to_numpy(variable).copy() for variable in outer.variables]
        outer.apply([keras.ops.ones(())])
        outer.set_weights(values)
        self.assertEqual(probe.number(inner.iterations), 1)
        self.assertRaisesRegex(ValueError, "one weight", outer.set_weights, values[1:])

    def test_moving_averages_are_swapped_and_finalized(self):
        def run(wrap):
            model, x = probe.model(wrap(SGD(1.0, use_ema=True, ema_momentum=0.5))), np.ones((1, 1))
            probe.fit(model, 3, 2, [keras.callbacks.SwapEMAWeights()], validation_data=(x, x))
            return [*model.history.history["val_loss"], probe.number(model.weights[0])]

        plain = run(lambda inner: inner)
        self.assertLess(plain[-1], 6)
        assert_rates(run(lambda inner: LossScale(ScheduledOptimizer(inner, Constant(1.0)))), plain)

    def test_misuse_names_the_fix(self):
        optimizer = ScheduledOptimizer(SGD(), LINE)
        for misuse, message in [
            (lambda: probe.fit(probe.model(SGD(LINE))), "KerasSchedule"),
            (lambda: setattr(optimizer, "learning_rate", 0.1), "ReduceOnPlateau"),
            (lambda: setattr(optimizer, "schedule", NESTED), "set_schedule"),
            (lambda: ScheduledOptimizer(optimizer, LINE), "has a schedule already"),
            (lambda: ScheduledOptimizer(SGD(KerasSchedule(LINE)), LINE), "plain learning_rate"),
            (lambda: ScheduledOptimizer(LossScale(SGD()), LINE), "must be outermost"),
            (lambda: ScheduledOptimizer(SGD(), "0.1"), "or a Schedule"),
            (lambda: set_schedule(keras.Sequential(), LINE), "compile"),
        ]:
            with self.subTest(message):
                self.assertRaisesRegex((TypeError, ValueError, AttributeError), message, misuse)


if __name__ == "__main__":
    absltest.main()
