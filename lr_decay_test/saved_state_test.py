"""Every resume is exact or refused, on the Keras back end in use."""

import copy
import dataclasses
import pickle
import warnings

import keras
import numpy as np
from absl.testing import absltest, parameterized
from keras.optimizers import SGD

from lr_decay import schedules, stateful
from lr_decay.keras import KerasSchedule, ReduceOnPlateau, StepScheduler, cool_down, set_schedule
from lr_decay.optimizers import ScheduledOptimizer, Strategy, build_optimizer
from lr_decay.schedules import Constant, Cosine, Linear
from lr_decay_test import probe
from lr_decay_test.probe import InFolder, Interrupt, assert_rates, at_epoch

LINE = Linear(1.0, 0.0, 10)
BOTH_OFFSETS = 'offset=0 .* offset="saved"'
ROUTES = ["weights", "tree", *["tf"] * (keras.backend.backend() == "tensorflow")]


def sgd(schedule, **options):
    return probe.model(build_optimizer("sgd", schedule, **options))


def trained(model, updates):
    probe.apply(model, updates)
    return model


class Growing(stateful.Scheduler):
    """A user's scheduler that remembers every rate."""

    history = ()

    def state_dict(self):
        return {**super().state_dict(), "history": list(self.history)}

    def set_state_dict(self, state_dict):
        super().set_state_dict(state_dict)
        self.history = state_dict["history"]


class Routes(InFolder):
    def load(self, route, saved, model):
        if route == "weights":
            saved.save_weights(self.folder / "m.weights.h5")
            model.load_weights(self.folder / "m.weights.h5")
        elif route == "tree":
            model.optimizer.build(model.trainable_variables)
            model.set_state_tree(saved.get_state_tree("numpy_array"))
        else:
            import tensorflow as tf

            path = tf.train.Checkpoint(model=saved).write(str(self.folder / "m"))
            tf.train.Checkpoint(model=model).read(path).expect_partial()
        return model

    def reloaded(self, model):
        model.save(self.folder / "m.keras")
        return keras.saving.load_model(self.folder / "m.keras")


class TableTest(Routes):
    @parameterized.parameters(ROUTES)
    def test_each_row(self, route):
        saved = trained(sgd(LINE), 4)
        for schedule, offset, wanted in [
            (LINE, None, [0.6, 0.5]),
            (Linear(1, 0, 100), 50, [0.5, 0.49]),
            (LINE, 0, [1, 0.9]),
            (Linear(1, 0, 20), "saved", [0.8, 0.75]),
            (LINE.cooldown(at=4, steps=2), None, [0.6, 0.3]),
            (0.25, None, [0.25, 0.25]),
        ]:
            with self.subTest(f"{schedule}, {offset}"):
                model = self.load(route, saved, sgd(schedule, offset=offset))
                assert_rates(probe.apply(model, 2), wanted)

    @parameterized.parameters(ROUTES)
    def test_a_refusal_waits_for_the_first_update_and_loses_nothing(self, route):
        saved = trained(sgd(Cosine(0.1, 6)), 6)
        for schedule, message in [(Cosine(0.01, 4), BOTH_OFFSETS), (Cosine(0.1, 6), "is over")]:
            model = sgd(schedule)
            probe.fit(model)  # The step is traced before the load.
            self.load(route, saved, model).evaluate(np.ones((1, 1)), np.ones((1, 1)), verbose=0)
            self.assertRaisesRegex(ValueError, message, probe.fit, model)
            self.assertEqual(model.get_weights(), saved.get_weights())
            self.assertRaisesRegex(ValueError, message, probe.apply, self.reloaded(model))
            set_schedule(model, LINE)
            assert_rates(probe.fit(model), [0.4])

    @parameterized.parameters(ROUTES)
    def test_a_traced_step_gets_the_loaded_schedule(self, route):
        saved, model = trained(sgd(LINE), 2), sgd(LINE)
        cool_down(saved, 4)
        probe.fit(model)
        assert_rates(probe.fit(self.load(route, saved, model), 2), [0.8, 0.6])

    def test_a_backup_keeps_a_schedule_that_a_callback_has_set(self):
        def run(wrap, *more):
            model = probe.model(wrap(Constant(0.1)))
            change = at_epoch(1, lambda: set_schedule(model, Constant(0.001)))
            backup = keras.callbacks.BackupAndRestore(self.folder)
            return probe.fit(model, 1, 5, [backup, change, *more])

        def scheduled(schedule):
            return ScheduledOptimizer(SGD(), schedule)

        self.assertRaises(InterruptedError, run, scheduled, Interrupt())
        assert_rates(run(scheduled), [0.001, 0.001])
        with self.assertRaisesRegex(TypeError, "build_optimizer"):
            run(lambda schedule: SGD(KerasSchedule(schedule)))

    @parameterized.parameters(ROUTES)
    def test_a_schedule_too_long_for_a_variable(self, route):
        table = schedules.PiecewiseConstant(range(2000), np.linspace(1, 0.5, 2001))
        assert_rates(probe.apply(self.load(route, trained(sgd(table), 2), sgd(table))), [table(2)])
        set_schedule(saved := trained(sgd(LINE), 2), table)
        model = self.load(route, saved, sgd(LINE))
        if route == "weights":
            assert_rates(probe.apply(model), [table(2)])
        else:
            self.assertRaisesRegex(ValueError, "cannot be restored", probe.apply, model)

    def test_a_plain_optimizers_file_has_a_step_and_moments_but_no_schedule(self):
        saved = trained(probe.model(SGD(1.0, momentum=0.5)), 2)
        model = self.load("weights", saved, sgd(LINE, momentum=0.5))
        self.assertRaisesRegex(ValueError, BOTH_OFFSETS, probe.apply, model)
        model = self.load("weights", saved, sgd(LINE, momentum=0.5, offset="saved"))
        assert_rates(probe.apply(model), [0.75 + 0.8])
        if "tf" in ROUTES:
            model = self.load("tf", saved, sgd(LINE, momentum=0.5))
            self.assertRaisesRegex(ValueError, "no wrapper", probe.apply, model)

    def test_a_tree_that_would_skip_the_step_is_refused(self):
        saved, model = (probe.model(ScheduledOptimizer(SGD(name=name), LINE)) for name in "ab")
        self.load("tree", trained(saved, 2), model)
        self.assertRaisesRegex(ValueError, "give both the same name", probe.apply, model)

    def test_a_tree_that_would_skip_the_moments_is_refused(self):
        saved, model = trained(sgd(LINE, momentum=0.5), 2), sgd(LINE, momentum=0.5)
        model.set_state_tree(saved.get_state_tree("numpy_array"))
        self.assertRaisesRegex(ValueError, "before the optimizer was built", probe.apply, model)


class WrappersTest(Routes):
    @parameterized.parameters(ROUTES)
    def test_wrappers_come_and_go(self, route):
        saved = trained(sgd(LINE, momentum=0.5, strategy=Strategy(2)), 4)
        for options in [{}, {"max_grad_norm": 5, "l2": 1e-12, "strategy": Strategy(1, True)}]:
            model = self.load(route, saved, sgd(LINE, momentum=0.5, **options))
            assert_rates(probe.apply(model), [1.4 / 2 + 0.8])

    @parameterized.parameters(ROUTES)
    def test_a_window_ends_with_the_mean_of_what_it_holds(self, route):
        saved = trained(sgd(LINE, strategy=Strategy(4)), 11)
        model = self.load(route, saved, sgd(LINE, strategy=Strategy(2)))
        assert_rates(probe.apply(model, 3), [0.8, 0, 0.7])

    def test_other_accumulation_would_count_other_steps(self):
        saved, model = (
            probe.model(ScheduledOptimizer(SGD(gradient_accumulation_steps=n), LINE))
            for n in (2, 4)
        )
        self.load("weights", trained(saved, 4), model)
        self.assertRaisesRegex(ValueError, "gradient_accumulation_steps was 2", probe.apply, model)

    def test_a_named_optimizer_keeps_its_cuts_in_a_state_tree(self):
        model = probe.model(ScheduledOptimizer(SGD(), Constant(1.0), name="mine"))
        probe.fit(model, 1, 3, [probe.Scores([1]), ReduceOnPlateau("score", 0.1, 1, mode="min")])
        twin = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(model))
        twin.set_state_tree(model.get_state_tree("numpy_array"))
        assert_rates(probe.apply(twin), [0.01])

    @parameterized.parameters("keras", "deepcopy", "weights")
    def test_mixed_precision_keeps_its_loss_scale(self, route):
        def build():
            return probe.model(build_optimizer("momentum", LINE, momentum=0.5), "mixed_float16")

        probe.fit(saved := build(), inputs=[1, np.inf, 1])
        self.assertEqual(saved.optimizer.schedule, LINE)
        if route == "weights":
            model = self.load(route, saved, build())
        else:
            model = self.reloaded(saved) if route == "keras" else copy.deepcopy(saved)
        self.assertEqual(probe.number(model.optimizer.dynamic_scale), 2**14)
        assert_rates(probe.fit(model, inputs=[np.inf, 1]), [0, 0.7 + 0.8])

    def test_saved_after_a_layer_was_frozen(self):
        def fit(model):
            model.fit(np.ones((2, 2)), np.zeros((2, 2)), 1, verbose=0)
            return np.concatenate([weight.ravel() for weight in model.get_weights()])

        layers = [keras.layers.Dense(2) for _ in range(3)]
        model = keras.Sequential([keras.Input([2]), *layers])
        options = {"weight_decay": 0.5, "exclude_from_weight_decay": [layers[2].name]}
        multipliers = {f"{layers[0].name}/": 2, f"{layers[1].name}/": 0.5}
        optimizer = build_optimizer("adam", LINE * 0.1, lr_multipliers=multipliers, **options)
        model.compile(optimizer, "mse")
        fit(model)
        layers[0].trainable = False
        model.compile(optimizer, "mse")
        assert_rates(fit(self.reloaded(model)), fit(model))

    @parameterized.parameters(
        lambda s: SGD(KerasSchedule(s)), lambda s: ScheduledOptimizer(SGD(), s)
    )
    def test_a_deep_schedule_that_saves_loads(self, wrap):
        deep = LINE
        for _ in range(101):
            deep = deep.clip(max=2)
        assert_rates(probe.apply(self.reloaded(trained(probe.model(wrap(deep)), 1))), [0.9])

    def test_saved_and_loaded_with_different_layers_frozen(self):
        def build(frozen):
            layers = [probe.Probe(name=name, trainable=name != frozen) for name in "abc"]
            x = keras.Input([1])
            model = keras.Model(
                x, keras.layers.Add()([(i + 1) * f(x) for i, f in enumerate(layers)])
            )
            model.compile(build_optimizer("sgd", 1.0, momentum=0.5), probe.negated)
            return model

        probe.fit(saved := build("a"))
        probe.fit(model := self.load("weights", saved, build("b")))
        assert_rates(model.get_weights(), [1, 2, 3 + 1.5 + 3])

    def test_weights_saved_before_training_bring_back_fresh_moments(self):
        model = probe.model(build_optimizer("adagrad", LINE, strategy=Strategy(2)))
        model.save_weights(self.folder / "initial.weights.h5")
        first = probe.apply(model, 5)
        model.load_weights(self.folder / "initial.weights.h5")
        assert_rates(probe.apply(model, 5), first)

    def test_a_new_run_needs_no_moments_that_fit(self):
        def adam():
            return probe.model(build_optimizer("adam", LINE * 0.5, offset=2))

        model = self.load("weights", trained(sgd(LINE, momentum=0.5), 4), adam())
        assert_rates(probe.apply(model, 2), probe.apply(adam(), 2))

    def test_a_later_format_is_named(self):
        store = {"lr_decay": np.frombuffer(b'{"format_version": 3}', np.uint8)}
        self.assertRaisesRegex(
            ValueError, "format 3", sgd(LINE).optimizer.load_own_variables, store
        )


class SchedulerTest(Routes):
    def stepped(self, scheduler, updates):
        model = sgd(scheduler)
        for _ in range(updates):
            probe.apply(model)
            scheduler.step()
        return model

    @parameterized.parameters(ROUTES)
    def test_the_scheduler_gets_its_position_back(self, route):
        saved, scheduler = self.stepped(stateful.Scheduler(LINE), 3), stateful.Scheduler(LINE)
        model = self.load(route, saved, sgd(scheduler))
        self.assertEqual((scheduler.last_epoch, scheduler()), (3, 0.7))
        assert_rates(probe.apply(model), [0.7])
        model = self.load(route, saved, sgd(stateful.Scheduler(Cosine(1, 5))))
        self.assertRaisesRegex(ValueError, BOTH_OFFSETS, probe.apply, model)

    @parameterized.parameters(ROUTES)
    def test_a_schedule_that_took_over_from_a_scheduler_stays(self, route):
        set_schedule(saved := self.stepped(stateful.Scheduler(LINE), 3), Constant(1e-4))
        model = self.load(route, saved, sgd(scheduler := stateful.Scheduler(LINE)))
        assert_rates(probe.fit(model, 1, 2, [StepScheduler(scheduler)]), [1e-4, 1e-4])

    def test_a_plateau_scheduler_with_another_rate_is_another_run(self):
        saved, model = (sgd(stateful.ReduceOnPlateau(rate)) for rate in (1.0, 0.01))
        saved.optimizer.scheduler.step(1.0)
        self.load("weights", trained(saved, 1), model)
        self.assertRaisesRegex(ValueError, BOTH_OFFSETS, probe.apply, model)

    @parameterized.parameters(copy.deepcopy, lambda pair: pickle.loads(pickle.dumps(pair)))
    def test_a_copied_pair_is_linked_and_independent(self, clone):
        optimizer = self.stepped(scheduler := stateful.Scheduler(LINE), 2).optimizer
        optimizer_copy, scheduler_copy = clone((optimizer, scheduler))
        scheduler_copy.step()
        rates = [probe.number(o.next_learning_rate()) for o in (optimizer, optimizer_copy)]
        assert_rates(rates, [0.8, 0.7])

    @parameterized.product(route=ROUTES, size=[300, 30_000])
    def test_a_state_that_grows(self, route, size):
        saved = self.stepped(scheduler := Growing(LINE), 2)
        scheduler.history = [0.5] * size
        scheduler.step()
        assert_rates(probe.apply(saved), [0.7])
        model = self.load(route, saved, sgd(fresh := Growing(LINE)))
        if route == "weights" or size < 1000:
            assert_rates(probe.apply(model), [0.7])
            self.assertLen(fresh.history, size)
        else:
            self.assertRaisesRegex(ValueError, "only .keras and .weights.h5", probe.apply, model)


class StandingStillTest(parameterized.TestCase):
    def reports(self, action, *arguments):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            action(*arguments)
        return [str(w.message) for w in caught if "lr_decay" in str(w.message)]

    @parameterized.parameters((1, 3), (3, 1))
    def test_a_scheduler_that_nothing_steps_is_reported_once(self, batches, epochs):
        model = sgd(stateful.Scheduler(LINE))
        (report,) = self.reports(lambda: [probe.fit(model, batches, epochs) for _ in range(2)])
        self.assertIn("StepScheduler", report)
        model = sgd(scheduler := stateful.Scheduler(LINE))
        self.assertEmpty(
            self.reports(probe.fit, model, batches, epochs, [StepScheduler(scheduler)])
        )

    def test_a_fit_after_the_schedule_has_reached_0_is_reported(self):
        model = sgd(dataclasses.replace(LINE, steps=4))
        self.assertEmpty(self.reports(lambda: [probe.fit(model, 2) for _ in range(2)]))
        (report,) = self.reports(probe.fit, model, 2)
        self.assertRegex(report, "moves no weight. From step 4 on")


if __name__ == "__main__":
    absltest.main()
