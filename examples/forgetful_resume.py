"""Makes a common mistake in plain Keras, and leaves a log in which `lr-decay check` finds it.

The run is stopped after 8 of 20 epochs and resumed from its weights alone. The new optimizer
counts from 0 again, so the rate warms up a second time and never comes down.

    lr-decay check examples/recipe.yaml out/resumed_run.csv steps_per_epoch=44
"""

from pathlib import Path

import digits
import keras

from lr_decay.keras import LearningRateLogger

EPOCHS, STOPPED_AFTER = 20, 8
TOTAL_STEPS = EPOCHS * digits.STEPS_PER_EPOCH
WARMUP_STEPS = TOTAL_STEPS // 20
LOG = Path("out/resumed_run.csv")


def train(weights, first_epoch, last_epoch):
    model = digits.classifier()
    if weights:
        model.set_weights(weights)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, TOTAL_STEPS - WARMUP_STEPS, warmup_target=3e-4, warmup_steps=WARMUP_STEPS
    )
    model.compile(keras.optimizers.Adam(rate), digits.LOSS)
    model.fit(
        digits.X_TRAIN,
        digits.Y_TRAIN,
        digits.BATCH_SIZE,
        epochs=last_epoch,
        initial_epoch=first_epoch,
        callbacks=[LearningRateLogger(), keras.callbacks.CSVLogger(LOG, append=first_epoch > 0)],
        verbose=0,
    )
    return model.get_weights()


LOG.parent.mkdir(exist_ok=True)
train(train(None, 0, STOPPED_AFTER), STOPPED_AFTER, EPOCHS)
print(f"Wrote {LOG}")
