"""Warmup, cosine and plateau cuts. The run is interrupted, and resumes at the same rates."""

import tempfile

import digits
import keras
import numpy as np

from lr_decay.keras import LearningRateLogger, ReduceOnPlateau
from lr_decay.optimizers import ScheduledOptimizer
from lr_decay.schedules import warmup_cosine

EPOCHS, INTERRUPTED_AT = 24, 12
SCHEDULE = warmup_cosine(0.02, EPOCHS * digits.STEPS_PER_EPOCH, 2 * digits.STEPS_PER_EPOCH)


def train(backup_folder, interrupt=False):
    """Starts from a new model, as a restarted program does. Returns each batch's rate."""
    model, rates = digits.classifier(), []
    model.compile(ScheduledOptimizer(keras.optimizers.AdamW(), SCHEDULE), digits.LOSS)

    def record(batch, logs):
        rates.append(logs["learning_rate"])

    def pull_the_plug(epoch, logs):
        if interrupt and epoch == INTERRUPTED_AT:
            raise InterruptedError

    callbacks = [
        keras.callbacks.BackupAndRestore(backup_folder),
        keras.callbacks.LambdaCallback(on_train_batch_end=record, on_epoch_begin=pull_the_plug),
        ReduceOnPlateau(factor=0.5, patience=3, min_delta=0.01, verbose=1),
        LearningRateLogger(),
    ]
    data = {"validation_data": (digits.X_TEST, digits.Y_TEST), "shuffle": False, "verbose": 0}
    try:
        model.fit(
            digits.X_TRAIN, digits.Y_TRAIN, digits.BATCH_SIZE, EPOCHS, callbacks=callbacks, **data
        )
        print(f"Test accuracy: {digits.accuracy(model):.1%}\n")
    except InterruptedError:
        print(f"Interrupted after epoch {INTERRUPTED_AT}.")
    return rates


with tempfile.TemporaryDirectory() as folder:
    uninterrupted = train(f"{folder}/whole")
    before, after = train(f"{folder}/parts", interrupt=True), train(f"{folder}/parts")
print("Same rates as the uninterrupted run:", before + after == uninterrupted)

steps = np.arange(len(uninterrupted))
epochs = steps / digits.STEPS_PER_EPOCH
curves = {
    "before the interruption": (epochs[: len(before)], before),
    "resumed": (epochs[len(before) :], after),
    "schedule without cuts": (epochs, SCHEDULE(steps)),
}
digits.plot("resume_digits", {"applied learning rate": curves})
