"""Pretrains on the digits 0 to 4, and fine-tunes on 5 to 9 with the optimizer of one YAML file."""

from pathlib import Path

import digits
import keras
import numpy as np

from lr_decay.keras import FitToRun, LearningRateLogger
from lr_decay.optimizers import build_optimizer, load_optimizer
from lr_decay.schedules import warmup_cosine

EPOCHS = 12


def half(images, labels, first):
    """Five of the digits, numbered from 0."""
    chosen = (first <= labels) & (labels < first + 5)
    return images[chosen], labels[chosen] - first


def train(optimizer, first, callbacks=()):
    model = keras.Sequential([keras.Input([64]), *blocks, keras.layers.Dense(5, name="head")])
    model.compile(optimizer, digits.LOSS, metrics=["accuracy"])
    if first:
        optimizer.summary(model)
    history = model.fit(
        *half(digits.X_TRAIN, digits.Y_TRAIN, first),
        epochs=EPOCHS,
        validation_data=half(digits.X_TEST, digits.Y_TEST, first),
        callbacks=[FitToRun(), *callbacks],
        verbose=0,
    ).history
    print(f"Test accuracy on {first} to {first + 4}: {history['val_accuracy'][-1]:.1%}\n")
    return history


keras.utils.set_random_seed(0)
blocks = [keras.layers.Dense(64, activation="relu", name=f"block_{i}") for i in range(3)]
train(build_optimizer("adamw", warmup_cosine(1e-2, warmup_steps="5%")), first=0)

pretrained, moved = [block.get_weights()[0] for block in blocks], []


def measure(epoch, logs):
    moved.append([np.linalg.norm(b.get_weights()[0] - w) for b, w in zip(blocks, pretrained)])


optimizer = load_optimizer(Path(__file__).with_name("fine_tune.yaml"), layers=blocks)
watchers = [LearningRateLogger(settings=True), keras.callbacks.LambdaCallback(on_epoch_end=measure)]
history = train(optimizer, first=5, callbacks=watchers)

print("epoch  last rate  momentum  distance of each block from its pretrained weights")
for epoch, (rate, momentum, distances) in enumerate(
    zip(history["learning_rate"], history["momentum"], moved), 1
):
    print(f"{epoch:5}  {rate:9.2g}  {momentum:8.3f}", *(f"{d:7.3f}" for d in distances))

epochs = range(1, EPOCHS + 1)
digits.plot(
    "fine_tune_digits",
    {
        "schedules": {name: (epochs, history[name]) for name in ("learning_rate", "momentum")},
        "distance moved": {b.name: (epochs, d) for b, d in zip(blocks, np.transpose(moved))},
    },
)
