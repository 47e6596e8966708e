"""`check` on the event files of real Keras runs."""

import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorboard  # noqa: F401  Keras's callback needs it. Reading the files does not.
from absl.testing import absltest, parameterized

from lr_decay.analysis import check, read_log
from lr_decay.optimizers import ScheduledOptimizer
from lr_decay_test.broken_runs import PLAN, assert_verdict
from lr_decay_test.check_keras_test import fit, run


class TensorBoardTest(parameterized.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def board(self, update_freq):
        return keras.callbacks.TensorBoard(self.folder, write_graph=False, update_freq=update_freq)

    @parameterized.parameters("sound", "scaled", "cut", "still")
    def test_by_batch(self, fault):
        run(fault, [self.board(1)])
        assert_verdict(self, check(PLAN, self.folder), fault)

    @parameterized.parameters({"per_execution": 3}, {"batches": 12, "merged": 2})
    def test_batches_that_are_not_updates(self, merged=None, **more):
        inner = keras.optimizers.SGD(gradient_accumulation_steps=merged)
        fit(ScheduledOptimizer(inner, PLAN), [self.board(1)], **more)
        assert_verdict(self, check(PLAN, self.folder), "sound")

    def test_by_epoch_with_a_resume_and_a_file_cut_off(self):
        data = {"validation_data": (np.ones((1, 1)),) * 2}
        fit(ScheduledOptimizer(keras.optimizers.SGD(), PLAN * 2), [self.board("epoch")], 3, **data)
        history = fit(
            ScheduledOptimizer(keras.optimizers.SGD(), PLAN), [self.board("epoch")], **data
        )
        log = read_log(self.folder)
        np.testing.assert_allclose(log.losses, history.history["val_loss"], rtol=1e-6)
        assert_verdict(self, check(PLAN, log), "sound")
        file = max((self.folder / "train").iterdir(), key=lambda path: path.stat().st_size)
        file.write_bytes(file.read_bytes()[:-500])
        self.assertBetween(len(read_log(file)), 1, 9)


if __name__ == "__main__":
    absltest.main()
