"""The ResNet-50 recipe's scheduler, stepped by one line of code eagerly and in a v1 Session."""

from argparse import Namespace

import digits
import numpy as np
import tensorflow as tf

from lr_decay.stateful import build_lr_scheduler

v1 = tf.compat.v1
ARGS = Namespace(lr=0.256, epochs=10, warmup_epochs=1.5, warmup_start_lr=0.0, start_epoch=0)


def loss_of(weights, images, labels):
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, images @ weights))


def train(scheduler, update):
    """`update(images, labels)` takes one step and returns the rate that it used."""
    rates = []
    for _ in range(ARGS.epochs):
        for rows in np.split(np.arange(len(digits.X_TRAIN)), digits.STEPS_PER_EPOCH):
            rates.append(update(digits.X_TRAIN[rows], digits.Y_TRAIN[rows]))
            scheduler.step()
    return np.float32(rates)


def eagerly():
    scheduler, weights = (
        build_lr_scheduler(ARGS, digits.STEPS_PER_EPOCH),
        tf.Variable(tf.zeros([64, 10])),
    )
    optimizer = v1.train.MomentumOptimizer(scheduler, 0.875)

    def update(images, labels):
        optimizer.minimize(lambda: loss_of(weights, images, labels), var_list=[weights])
        return scheduler()

    return train(scheduler, update), weights.numpy()


def in_a_session():
    scheduler = build_lr_scheduler(ARGS, digits.STEPS_PER_EPOCH)
    with tf.Graph().as_default(), v1.Session() as session:
        images, labels = v1.placeholder(tf.float32, [None, 64]), v1.placeholder(tf.int64, [None])
        weights, rate = tf.Variable(tf.zeros([64, 10])), scheduler()
        step = v1.train.MomentumOptimizer(rate, 0.875).minimize(loss_of(weights, images, labels))
        session.run(v1.global_variables_initializer())
        rates = train(scheduler, lambda x, y: session.run([rate, step], {images: x, labels: y})[0])
        return rates, session.run(weights)


runs = {"eager": eagerly(), "Session": in_a_session()}
for name, (rates, weights) in runs.items():
    accuracy = ((digits.X_TEST @ weights).argmax(axis=1) == digits.Y_TEST).mean()
    print(
        f"{name:8} peak rate {rates.max():.3f}, last rate {rates[-1]:.2g}, accuracy {accuracy:.1%}"
    )
print("Same rates:", np.array_equal(runs["eager"][0], runs["Session"][0]))
print("Same weights:", np.allclose(runs["eager"][1], runs["Session"][1], rtol=0, atol=1e-5))
