"""Files written by each released format go on to the weights that their writer reached."""

import json
import shutil
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

from lr_decay import config
from lr_decay.optimizers import build_optimizer
from lr_decay_test import probe, saved_runs
from lr_decay_test.saved_runs import EPOCHS, SAVED_AT

FOLDERS = sorted(folder.name for folder in Path(__file__).with_name("saved").iterdir())
ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
# Keras 3.16 wrote the files. 3.12 cannot read its layers, and names the optimizers otherwise.
IS_RECENT = probe.KERAS_VERSION >= (3, 16)


def saved(folder, name):
    return Path(__file__).with_name("saved") / folder / name


def reached(folder, name):
    return json.loads(saved(folder, "reached.json").read_text())[name]


def as_arrays(tree):
    return {k: as_arrays(v) if isinstance(v, dict) else np.array(v) for k, v in tree.items()}


class SavedFilesTest(parameterized.TestCase):
    def load(self, folder, name, route, scheduler):
        if route == "keras":
            return keras.saving.load_model(saved(folder, f"{name}.keras"))
        model = saved_runs.new_model(name, scheduler)
        if route == "tree" or name in ("keras_schedule", "mixed_float16"):
            model.optimizer.build(model.trainable_variables)
        if route == "weights":
            model.load_weights(saved(folder, f"{name}.weights.h5"))
        elif route == "tree":
            tree = json.loads(saved(folder, f"{name}.tree.json").read_text())
            model.set_state_tree(as_arrays(tree))
        else:
            checkpoint = tf.train.Checkpoint(model=model, optimizer=model.optimizer)
            checkpoint.read(str(saved(folder, name))).expect_partial()
        return model

    @parameterized.product(folder=FOLDERS, name=list(saved_runs.OPTIMIZERS))
    def test_a_run_goes_on(self, folder, name):
        self.addCleanup(keras.config.set_dtype_policy, "float32")
        # Back ends round float16 differently, and Keras's own paths vary under its loss scaling.
        in_float16 = name == "mixed_float16"
        routes = {"keras": IS_RECENT, "tree": IS_RECENT and not in_float16, "tf": ON_TENSORFLOW}
        for route in ["weights", *filter(routes.get, routes)]:
            with self.subTest(route):
                keras.backend.clear_session(free_memory=False)
                keras.config.set_dtype_policy(saved_runs.policy(name))
                scheduler = saved_runs.plateau_scheduler()
                model = self.load(folder, name, route, scheduler)
                np.testing.assert_allclose(
                    saved_runs.train(name, model, scheduler, SAVED_AT, EPOCHS),
                    reached(folder, name),
                    rtol=0,
                    atol=2e-4 if in_float16 and not ON_TENSORFLOW else 2e-6,
                )

    def test_a_backup_of_format_1_goes_on_under_an_explicit_offset_of_0(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(saved("format_1", "number.weights.h5"), folder / "latest.weights.h5")
        model = saved_runs.new_model("number", None)
        model.compile(build_optimizer("rmsprop", saved_runs.DECAY, offset=0), "mse")
        backup = keras.callbacks.BackupAndRestore(folder)
        model.fit(saved_runs.X, saved_runs.Y, 10, verbose=0, callbacks=[backup])
        np.testing.assert_allclose(
            model.optimizer.learning_rate.numpy(), saved_runs.DECAY(25) / 2, 1e-6
        )

    @parameterized.product(folder=FOLDERS, name=list(saved_runs.SCHEDULES))
    def test_a_schedule_file(self, folder, name):
        schedule = config.load(saved(folder, f"{name}.yaml"))
        np.testing.assert_allclose(schedule(np.arange(0, 110, 11)), reached(folder, name), 1e-14)

    @parameterized.product(folder=FOLDERS, name=list(saved_runs.SCHEDULERS))
    def test_a_scheduler(self, folder, name):
        by_dict, by_checkpoint = (saved_runs.SCHEDULERS[name]() for _ in range(2))
        by_dict.set_state_dict(json.loads(saved(folder, f"{name}.state.json").read_text()))
        checkpoint = tf.train.Checkpoint(scheduler=by_checkpoint.trackable())
        checkpoint.read(str(saved(folder, name))).assert_consumed()
        for scheduler in (by_dict, by_checkpoint):
            np.testing.assert_allclose(saved_runs.advance(scheduler, 5), reached(folder, name))


if __name__ == "__main__":
    absltest.main()
