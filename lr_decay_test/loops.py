"""Hand-written TensorFlow loops around any optimizer, judged by the change in a weight."""

import pickle

import numpy as np
import tensorflow as tf

import lr_decay
from lr_decay import stateful
from lr_decay.schedules import Linear
from lr_decay_test.probe import assert_rates

COMPILERS = {
    "eager": lambda function: function,
    "function": tf.function,
    "xla": tf.function(jit_compile=True),
}


def moves(weight, update, count, between=lambda: None):
    values = [weight.numpy().item()]
    for _ in range(count):
        update()
        between()
        values.append(weight.numpy().item())
    return np.diff(values)


def check_scheduler(make, compiler):
    scheduler, weight, traces = stateful.Scheduler(Linear(1.0, 0.0, 10)), tf.Variable(0.0), []
    optimizer = make(scheduler)
    optimizer.apply_gradients([(tf.constant(0.0), weight)])

    def update():
        traces.append(None)
        optimizer.apply_gradients([(tf.constant(-1.0), weight)])

    update = COMPILERS[compiler](update)
    assert_rates(moves(weight, update, 3, scheduler.step), [1, 0.9, 0.8])
    scheduler.set_state_dict({"last_epoch": 7, "last_lr": 0.3})
    assert_rates(moves(weight, update, 1), [0.3])
    np.testing.assert_equal(len(traces), 4 if compiler == "eager" else 1)
    np.testing.assert_equal(pickle.loads(pickle.dumps(scheduler))(), scheduler())


def check_decay_function(make, compiler):
    epoch, weight, batches = tf.Variable(0, dtype=tf.int64), tf.Variable(0.0), iter(range(1, 7))
    optimizer = make(lr_decay.exponential_decay(1.0, epoch, 1, 0.5))
    optimizer.apply_gradients([(tf.constant(0.0), weight)])

    @COMPILERS[compiler]
    def update():
        optimizer.apply_gradients([(tf.constant(-1.0), weight)])

    applied = moves(weight, update, 6, lambda: epoch.assign(next(batches) // 2))
    np.testing.assert_array_equal(applied, [1, 1, 0.5, 0.5, 0.25, 0.25])
