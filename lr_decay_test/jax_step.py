"""What the JAX step is given, on two devices. `keras_on_jax_test` runs it in its own process."""

import jax
import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest

import lr_decay
from lr_decay.keras import FitToRun, ReduceOnPlateau
from lr_decay.optimizers import build_optimizer
from lr_decay.schedules import Linear
from lr_decay_test import gallery, probe
from lr_decay_test.probe import InFolder, Scores, assert_rates

LINE = Linear(1.0, 0.0, 10)


def arrays_in_each_step(model):
    """A list that grows as `model` trains. JAX compiles the step anew when the count changes."""
    model.make_train_function()
    step, counts = model.train_function, []

    def counted(state, batches):
        counts.append(len(jax.tree.leaves(state)))
        return step(state, batches)

    model.train_function = counted
    return counts


def plateau():
    return [Scores([1.0]), ReduceOnPlateau("score", 0.5, patience=1, mode="min")]


class StateTest(InFolder):
    def setUp(self):
        super().setUp()
        self.model = probe.model(build_optimizer("sgd", LINE))

    def test_a_schedule_adds_no_array_to_the_step(self):
        plain = probe.model(keras.optimizers.SGD(1.0))
        ours, theirs = arrays_in_each_step(self.model), arrays_in_each_step(plain)
        assert_rates(probe.fit(self.model, 10, callbacks=[FitToRun()]), LINE(np.arange(10)))
        probe.fit(plain, 10)
        self.assertLen(ours, 10)
        self.assertEqual(ours, theirs)

    def test_a_cut_brings_no_compilation(self):
        counts = arrays_in_each_step(self.model)
        assert_rates(probe.fit(self.model, 1, 3, plateau()), [1, 0.9, 0.4])
        self.assertEqual(counts, counts[:1] * 3)

    def test_a_loaded_cut_reaches_a_step_that_was_compiled_without_one(self):
        other, path = probe.model(build_optimizer("sgd", LINE)), self.folder / "a.weights.h5"
        probe.fit(other, 1, 2, plateau())
        other.save_weights(path)
        load = probe.at_epoch(1, lambda: self.model.load_weights(path))
        assert_rates(probe.fit(self.model, 1, 3, [load]), [1, 0.4, 0.35])

    def test_so_does_a_new_position(self):
        probe.fit(self.model, 2, 1)
        moves = probe.fit(self.model, 2, 5, [FitToRun()], initial_epoch=4)
        assert_rates(moves, [0.2, 0.1])

    def test_a_cut_under_a_distribution(self):
        with keras.distribution.DataParallel().scope():
            model = probe.model(build_optimizer("sgd", LINE))
            assert_rates(probe.fit(model, batch_size=2), [1])
            assert_rates(probe.fit(model, 1, 3, plateau(), batch_size=2), [0.9, 0.8, 0.35])
        self.assertLen(model.weights[0].value.devices(), 2)


class StepTest(absltest.TestCase):
    def test_a_step_that_jax_would_freeze_is_refused(self):
        for step in (0, tf.Variable(0)):
            with self.assertRaisesRegex(TypeError, "global_step"):
                probe.fit(probe.model(keras.optimizers.SGD(lr_decay.cosine_decay(1.0, step, 10))))

    def test_sharded_steps_give_sharded_rates(self):
        # Older releases have no explicit sharding.
        kind = {"axis_types": (jax.sharding.AxisType.Explicit,)} if hasattr(jax, "typeof") else {}
        mesh = jax.make_mesh((2,), ("x",), **kind)
        split = jax.NamedSharding(mesh, jax.sharding.PartitionSpec("x"))
        steps = jax.device_put(np.arange(100), split)
        for name in ("piecewise_constant", "cooldown", "chain", "noise"):
            schedule = gallery.SCHEDULES[name]
            for rates in (schedule(steps), jax.jit(schedule)(steps)):
                np.testing.assert_allclose(rates, schedule(np.arange(100)), atol=1e-7)
                self.assertTrue(rates.sharding.is_equivalent_to(split, 1), name)


if __name__ == "__main__":
    absltest.main()
