"""A training loop for any tf.distribute strategy."""

import json
import os

import keras
import numpy as np
import tensorflow as tf

from lr_decay.optimizers import Strategy, build_optimizer
from lr_decay.schedules import NoisyLinearCosine

NOISY = NoisyLinearCosine(0.1, 20, initial_variance=0.1, seed=1)
X = np.random.default_rng(0).normal(size=(48, 3)).astype("float32")
Y = X @ np.float32([1, -2, 3])


def train(strategy, merge, name="momentum", overflow_at=None, traced=True, **switches):
    """Four updates of 12 rows. Returns each local replica's weights, rate and update count.

    Before micro-batch `overflow_at` comes an extra one, in which only the last replica overflows.
    """
    replicas = strategy.num_replicas_in_sync
    with strategy.scope():
        weights = keras.Variable(np.ones(3, "float32"), name="kernel")
        plan = Strategy(merge, loss_scale=True, **switches)
        optimizer = build_optimizer(name, NOISY, max_grad_norm=2.0, l2=0.01, strategy=plan)
        optimizer.build([weights])

    def on_replica(x, y):
        share = tf.distribute.get_replica_context().replica_id_in_sync_group
        x, y = tf.reshape(x, [replicas, -1, 3])[share], tf.reshape(y, [replicas, -1])[share]
        errors = lambda: tf.linalg.matvec(x, weights) - y  # noqa: E731
        optimizer.minimize(lambda: tf.reduce_mean(errors() ** 2) / replicas, [weights])

    def step(x, y):
        strategy.run(on_replica, (x, y))

    step = tf.function(step) if traced else step
    for index, (x, y) in enumerate(zip(np.split(X, 4 * merge), np.split(Y, 4 * merge))):
        if index == overflow_at:
            step(tf.constant(x), tf.constant(np.float32([*y[:-1], np.inf])))
        step(tf.constant(x), tf.constant(y))
    state = (weights, optimizer.learning_rate, optimizer.iterations)
    copies = zip(*(strategy.experimental_local_results(variable.value) for variable in state))
    return [np.hstack([part.numpy() for part in copy]).tolist() for copy in copies]


def work(addresses, index, results):
    """The program of one of several workers."""
    task = {"type": "worker", "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": addresses}, "task": task})
    workers = tf.distribute.MultiWorkerMirroredStrategy()
    results.put([train(workers, 1)[0], train(workers, 3, overflow_at=4)[0]])
