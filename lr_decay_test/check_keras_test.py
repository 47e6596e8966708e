"""`check` on the logs of real Keras runs, sound and broken."""

import tempfile
from pathlib import Path

import keras
import numpy as np
from absl.testing import absltest, parameterized

from lr_decay.analysis import check, identify, read_log
from lr_decay.keras import KerasSchedule, LearningRateLogger
from lr_decay.optimizers import ScheduledOptimizer
from lr_decay_test import probe
from lr_decay_test.broken_runs import DIAGNOSES, PLAN, assert_verdict

STEPS_PER_EPOCH = 6


def fit(optimizer, callbacks, epochs=10, batches=STEPS_PER_EPOCH, per_execution=1, **more):
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    model.compile(optimizer, "mse", steps_per_execution=per_execution)
    x = np.ones((batches, 1))
    callbacks = [LearningRateLogger(), *callbacks]
    return model.fit(**probe.batched(x, x, 1), epochs=epochs, callbacks=callbacks, **more)


def run(fault, callbacks):
    sgd, planned = keras.optimizers.SGD, KerasSchedule(PLAN)
    if fault == "fast":  # Under accumulation, Keras gives a schedule the count of batches.
        return fit(sgd(planned, gradient_accumulation_steps=2), callbacks, batches=12)
    if fault == "slow":
        return fit(sgd(), [keras.callbacks.LearningRateScheduler(lambda e: PLAN(e)), *callbacks])
    if fault == "restarted":
        fit(sgd(planned), callbacks, epochs=5)
        return fit(sgd(planned), callbacks, initial_epoch=5)
    rate = {
        "still": 0.1,
        "scaled": KerasSchedule(PLAN * 1.02),
        "cut": KerasSchedule(PLAN.then(PLAN.shift(30) * 0.5, at=30)),
    }.get(fault, planned)
    return fit(sgd(rate), callbacks, epochs={"short": 6, "long": 15}.get(fault, 10))


class KerasTest(parameterized.TestCase):
    def setUp(self):
        self.csv = Path(self.enterContext(tempfile.TemporaryDirectory()), "log.csv")
        self.logger = keras.callbacks.CSVLogger(self.csv, append=True)

    @parameterized.parameters("sound", *DIAGNOSES)
    def test_history_and_csv(self, fault):
        history = run(fault, [self.logger])
        assert_verdict(self, check(PLAN, history), fault)
        sizes = {"steps_per_epoch": STEPS_PER_EPOCH, "total_steps": read_log(history).total_steps}
        assert_verdict(self, check(PLAN, self.csv, **sizes), fault)

    def test_a_resume_that_repeats_epochs_and_a_csv_with_no_sizes(self):
        fit(ScheduledOptimizer(keras.optimizers.SGD(), PLAN), [self.logger], epochs=6)
        resumed = ScheduledOptimizer(keras.optimizers.SGD(), PLAN, offset=24)
        history = fit(resumed, [self.logger], initial_epoch=4)
        self.assertEqual(read_log(self.csv).steps.tolist(), list(range(10)))
        self.assertRegex(str(check(PLAN, self.csv)), "OK.*\n.*6 steps an epoch")
        self.assertEqual(identify(read_log(self.csv, steps_per_epoch=6)), PLAN)
        assert_verdict(self, check(PLAN, history), "sound")


if __name__ == "__main__":
    absltest.main()
