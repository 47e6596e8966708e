"""Trains one classifier twice with a cosine decay: with `fit`, and in a `tf.function` loop."""

import digits
import keras
import tensorflow as tf

import lr_decay
from lr_decay.keras import FitToRun, LearningRateLogger
from lr_decay.optimizers import build_optimizer
from lr_decay.schedules import Cosine

EPOCHS = 10


def with_fit():
    model = digits.classifier()
    optimizer = build_optimizer("momentum", Cosine(0.2, "100%"))
    model.compile(optimizer, digits.LOSS, metrics=["accuracy"])
    history = model.fit(
        digits.X_TRAIN,
        digits.Y_TRAIN,
        digits.BATCH_SIZE,
        EPOCHS,
        validation_data=(digits.X_TEST, digits.Y_TEST),
        callbacks=[FitToRun(), LearningRateLogger()],
        verbose=0,
    ).history
    return history["learning_rate"], history["val_accuracy"]


def with_loop():
    model, global_step = digits.classifier(), tf.Variable(0, dtype=tf.int64)
    learning_rate = lr_decay.cosine_decay(0.2, global_step, EPOCHS * digits.STEPS_PER_EPOCH)
    optimizer = keras.optimizers.SGD(learning_rate, momentum=0.9)

    @tf.function
    def train_step(images, labels):
        with tf.GradientTape() as tape:
            loss = digits.LOSS(labels, model(images))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        applied = learning_rate()
        global_step.assign_add(1)
        return applied

    data = tf.data.Dataset.from_tensor_slices((digits.X_TRAIN, digits.Y_TRAIN))
    rates, accuracies = [], []
    for _ in range(EPOCHS):
        for images, labels in data.shuffle(len(data)).batch(digits.BATCH_SIZE):
            rate = train_step(images, labels)
        rates.append(float(rate))
        accuracies.append(digits.accuracy(model))
    return rates, accuracies


runs, epochs = {"fit": with_fit(), "tf.function": with_loop()}, range(1, EPOCHS + 1)
for name, (rates, accuracies) in runs.items():
    print(f"\n{name}\nepoch  last rate  test accuracy")
    for epoch, rate, accuracy in zip(epochs, rates, accuracies):
        print(f"{epoch:5}  {rate:9.3g}  {accuracy:13.1%}")
digits.plot(
    "train_digits",
    {
        "learning rate": {name: (epochs, rates) for name, (rates, _) in runs.items()},
        "test accuracy": {name: (epochs, accuracies) for name, (_, accuracies) in runs.items()},
    },
)
