"""A Keras model whose one weight grows by exactly the rate that SGD applies. For any back end."""

import keras
import numpy as np


@keras.saving.register_keras_serializable("lr_decay_test")
class Probe(keras.layers.Layer):
    def build(self, input_shape):
        self.weight = self.add_weight((), "zeros", name="weight", autocast=False)

    def call(self, x):
        return keras.ops.cast(x, "float32") * self.weight


@keras.saving.register_keras_serializable("lr_decay_test")
def negated(y_true, y_pred):
    return -y_pred


def model(optimizer, dtype=None, **options):
    """The gradient is minus the mean input."""
    probe = keras.Sequential([keras.Input([1]), Probe(dtype=dtype)])
    if dtype:
        probe.dtype_policy = dtype
    probe.compile(optimizer, negated, **options)
    return probe


def number(value):
    return float(keras.ops.convert_to_numpy(value))


class Moves(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.moves = []

    def on_train_batch_begin(self, batch, logs=None):
        self.before = number(self.model.weights[0])

    def on_train_batch_end(self, batch, logs=None):
        self.moves.append(number(self.model.weights[0]) - self.before)


class Scores(keras.callbacks.Callback):
    """Adds a scripted metric to each epoch's logs."""

    def __init__(self, values, key="score"):
        super().__init__()
        self.values, self.key = values, key

    def on_epoch_end(self, epoch, logs=None):
        logs[self.key] = self.values[min(epoch, len(self.values) - 1)]


def fit(probe, batches=1, epochs=1, callbacks=(), inputs=None, batch_size=1, **options):
    """Trains, and returns the move of the weight in each batch."""
    x = np.ones((batches * batch_size, 1)) if inputs is None else np.reshape(inputs, (-1, 1))
    recorder, options = Moves(), {"verbose": 0, "shuffle": False, **options}
    x = x.astype("float32")
    probe.fit(x, x, batch_size, epochs, callbacks=[recorder, *callbacks], **options)
    return recorder.moves


def assert_rates(actual, expected):
    """A move is the difference of two float32 weights below 16."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)
