"""Keras's OrbaxCheckpoint, which finds variables by their paths."""

import keras
import orbax.checkpoint  # noqa: F401  Keras would import it only when it saves.
from absl.testing import absltest

from lr_decay.keras import ReduceOnPlateau, cool_down
from lr_decay.optimizers import ScheduledOptimizer, Strategy, build_optimizer
from lr_decay.schedules import Constant
from lr_decay_test import probe
from lr_decay_test.probe import InFolder, Scores, assert_rates, at_epoch


class OrbaxTest(InFolder):
    def train(self, model):
        saver = keras.callbacks.OrbaxCheckpoint(
            str(self.folder / "saved"), save_on_background=False
        )
        cut = ReduceOnPlateau("score", 0.1, patience=1, mode="min")
        probe.fit(model, 2, 3, [at_epoch(2, lambda: cool_down(model, 4)), Scores([1]), saver, cut])
        return str(self.folder / "saved")

    def test_load_model(self):
        optimizer = ScheduledOptimizer(keras.optimizers.SGD(), Constant(1.0), name="mine")
        loaded = keras.saving.load_model(self.train(probe.model(optimizer)))
        assert_rates(probe.fit(loaded, 2), [0.01 * 0.5, 0.01 * 0.25])

    def test_load_weights(self):
        def build():
            optimizer = build_optimizer("sgd", Constant(1.0), strategy=Strategy(2, loss_scale=True))
            model = probe.model(optimizer)
            optimizer.build(model.trainable_variables)
            return model

        (model := build()).load_weights(self.train(build()))
        assert_rates(probe.fit(model, 2), [0, 0.01 * 0.75])


if __name__ == "__main__":
    absltest.main()
