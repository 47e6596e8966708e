"""A run starts a cooldown, is killed, and on a second start ends as if nothing had happened.

With a folder as its argument, this file is the training program. With none, it compares an
uninterrupted run of that program with one that is killed and started again.
"""

import os
import signal
import subprocess
import sys
import tempfile

import digits
import keras
import numpy as np

from lr_decay.keras import FitToRun, LearningRateLogger, ReduceOnPlateau, cool_down
from lr_decay.optimizers import build_optimizer
from lr_decay.schedules import Constant

EPOCHS, COOLDOWN_AT, KILLED_AT = 16, 10, 13


def train(folder, killed_at=None):
    model = digits.classifier()
    model.compile(build_optimizer("adamw", Constant(0.02).warmup("2ep")), digits.LOSS)

    def before_epoch(epoch, logs):
        if epoch == COOLDOWN_AT:
            print(f"Cooling down from epoch {epoch}.", flush=True)
            cool_down(model, f"{EPOCHS - epoch}ep")
        if epoch == killed_at:
            os.kill(os.getpid(), signal.SIGKILL)

    callbacks = [
        FitToRun(),
        keras.callbacks.BackupAndRestore(f"{folder}/backup"),
        keras.callbacks.CSVLogger(f"{folder}/log.csv", append=True),
        keras.callbacks.LambdaCallback(on_epoch_begin=before_epoch),
        ReduceOnPlateau(factor=0.5, patience=2, min_delta=0.02, verbose=1),
        LearningRateLogger(),
    ]
    options = {"validation_data": (digits.X_TEST, digits.Y_TEST), "shuffle": False, "verbose": 0}
    model.fit(
        digits.X_TRAIN, digits.Y_TRAIN, digits.BATCH_SIZE, EPOCHS, callbacks=callbacks, **options
    )
    print(f"Test accuracy: {digits.accuracy(model):.1%}\n", flush=True)
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


def compare():
    with tempfile.TemporaryDirectory() as whole, tempfile.TemporaryDirectory() as parts:
        uninterrupted = train(whole)
        killed = subprocess.run([sys.executable, __file__, parts])
        print(f"Killed by signal {-killed.returncode} before epoch {KILLED_AT}.")
        resumed = train(parts)
        logs = [np.genfromtxt(f"{f}/log.csv", delimiter=",", names=True) for f in (whole, parts)]
    print("Same weights as the uninterrupted run:", np.array_equal(resumed, uninterrupted))
    curves = [(log["epoch"] + 1, log["learning_rate"]) for log in logs]
    digits.plot("resume_digits", {"last rate": dict(zip(["uninterrupted", "resumed"], curves))})


if __name__ == "__main__":
    if sys.argv[1:]:
        train(sys.argv[1], KILLED_AT)
    else:
        compare()
