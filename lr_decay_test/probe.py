"""A Keras model whose one weight grows by exactly the rate that SGD applies. For any back end."""

import tempfile
from pathlib import Path

import keras
import numpy as np
from absl.testing import parameterized

KERAS_VERSION = tuple(map(int, keras.__version__.split(".")[:2]))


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
    probe = keras.Sequential([keras.Input([1]), Probe(dtype=dtype, name="probe")], name="model")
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


def at_epoch(epoch, action):
    return keras.callbacks.LambdaCallback(on_epoch_begin=lambda e, _: e == epoch and action())


class Interrupt(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 3:
            raise InterruptedError


class InFolder(parameterized.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))


def apply(probe, batches=1):
    """As `fit`, but eagerly and with no forward pass, which is far quicker."""
    values = [number(probe.weights[0])]
    for _ in range(batches):
        probe.optimizer.apply([-probe.optimizer.scale_loss(keras.ops.ones(()))], probe.weights)
        values.append(number(probe.weights[0]))
    return np.diff(values)


def compiled_update(optimizer, variables, traced=True):
    """A function that applies gradients, traced once on TensorFlow and JAX."""
    backend = keras.backend.backend()
    if backend == "jax" and traced:
        import jax

        step = jax.jit(optimizer.stateless_apply)

        def update(gradients):
            own = optimizer.variables
            values = step([v.value for v in own], gradients, [v.value for v in variables])
            for variable, value in zip([*variables, *own], [*values[0], *values[1]]):
                variable.assign(value)

        return update

    def apply_eagerly(gradients):
        optimizer.apply(gradients, variables)

    if backend == "torch":
        import torch

        return torch.no_grad()(apply_eagerly)
    if backend == "tensorflow" and traced:
        import tensorflow as tf

        return tf.function(apply_eagerly, autograph=False)
    return apply_eagerly


def batched(x, y, batch_size):
    """Arguments for a quiet `fit` on these rows, in their order."""
    options = {"verbose": 0, "shuffle": False}
    if keras.backend.backend() != "tensorflow":
        return {"x": x, "y": y, "batch_size": batch_size, **options}
    import tensorflow as tf

    # The pipeline that Keras builds from arrays takes longer than most of these runs.
    return {"x": tf.data.Dataset.from_tensor_slices((x, y)).batch(batch_size), **options}


def fit(probe, batches=1, epochs=1, callbacks=(), inputs=None, batch_size=1, **options):
    """Trains, and returns the move of the weight in each batch."""
    x = np.ones((batches * batch_size, 1)) if inputs is None else np.reshape(inputs, (-1, 1))
    x, recorder = x.astype("float32"), Moves()
    options = batched(x, x, batch_size) | options
    probe.fit(epochs=epochs, callbacks=[recorder, *callbacks], **options)
    return recorder.moves


def assert_rates(actual, expected):
    """A move is the difference of two float32 weights below 16."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)
