"""A run killed with SIGKILL goes on at the same rates, by every route."""

import os
import signal
import tempfile

import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

from lr_decay.keras import ReduceOnPlateau
from lr_decay.optimizers import Strategy, build_optimizer
from lr_decay.schedules import warmup_cosine
from lr_decay_test import probe
from lr_decay_test.processes import FORKS

SCHEDULE = warmup_cosine(0.1, 20, warmup_steps=8)
BATCHES, EPOCHS, KILLED_IN = 3, 9, 3


def new_model():
    return probe.model(build_optimizer("momentum", SCHEDULE, strategy=Strategy(2, loss_scale=True)))


def run(model, before=(), after=(), **options):
    # The first cut falls in the last epoch that is saved, and so does half a merge.
    plateau = [probe.Scores([1.0]), ReduceOnPlateau("score", 0.5, patience=2, mode="min")]
    return probe.fit(model, BATCHES, EPOCHS, [*before, *plateau, *after], **options)


def run_until_killed(folder, order):
    def die(batch, logs):
        if len(model.history.epoch) == KILLED_IN and batch == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    model = new_model()
    checkpoint = tf.train.Checkpoint(model=model, optimizer=model.optimizer)
    savers = [
        keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: checkpoint.write(f"{folder}/tf"), on_train_batch_end=die
        ),
        keras.callbacks.ModelCheckpoint(f"{folder}/m.keras"),
        keras.callbacks.ModelCheckpoint(f"{folder}/m.weights.h5", save_weights_only=True),
        keras.callbacks.BackupAndRestore(f"{folder}/backup"),
    ]
    if order == "before":
        run(model, before=[probe.Scores([1.0]), *savers])
    else:
        run(model, after=savers)


class ResumeTest(parameterized.TestCase):
    @parameterized.parameters("before", "after")
    def test_savers_listed(self, order):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        killed = FORKS.Process(target=run_until_killed, args=(folder, order))
        killed.start()
        killed.join()
        self.assertEqual(killed.exitcode, -signal.SIGKILL)
        wanted = run(new_model())[KILLED_IN * BATCHES :]

        models = {"keras": keras.saving.load_model(f"{folder}/m.keras")}
        models |= {"weights": new_model(), "tf": new_model()}
        models["weights"].load_weights(f"{folder}/m.weights.h5")
        tf.train.Checkpoint(model=models["tf"], optimizer=models["tf"].optimizer).read(
            f"{folder}/tf"
        )
        for route, model in models.items():
            with self.subTest(route):
                np.testing.assert_array_equal(run(model, initial_epoch=KILLED_IN), wanted)
        backup = [probe.Scores([1.0]), keras.callbacks.BackupAndRestore(f"{folder}/backup")]
        np.testing.assert_array_equal(run(new_model(), **{order: backup}), wanted)


if __name__ == "__main__":
    absltest.main()
