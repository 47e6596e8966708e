"""The nine functions beside `tf.compat.v1.train`'s."""

import functools
import os

import numpy as np
import tensorflow as tf

import lr_decay
from benchmarks.timing import Row, compare

STEP = tf.TensorSpec([], tf.int64)


def nine(length):
    """Each function's arguments after the step."""
    return {
        "exponential_decay": (length, 0.96),
        "piecewise_constant": ([length, 2 * length, 3 * length], [0.1, 0.05, 0.01, 0.001]),
        "polynomial_decay": (length, 1e-4, 2.0),
        "natural_exp_decay": (length, 0.5),
        "inverse_time_decay": (length, 0.5, True),
        "cosine_decay": (length,),
        "cosine_decay_restarts": (length,),
        "linear_cosine_decay": (length,),
        "noisy_linear_cosine_decay": (length,),
    }


def _decay(owner, name, arguments, step, rate=0.1):
    rates = () if name == "piecewise_constant" else (rate,)
    return getattr(owner, name)(*rates, step, *arguments)


def _each(runner, lengths=(170, 3_100_000), skip=()):
    """`runner(decay, length)` prepares the call to time, from a function of the step."""
    for length in lengths:
        for name, arguments in nine(length).items():
            if name not in skip:
                ours, theirs = (
                    runner(functools.partial(_decay, owner, name, arguments), length)
                    for owner in (lr_decay, tf.compat.v1.train)
                )
                yield compare(f"{name}, {length:,} steps", ours, {"tf.train": theirs}, 31)


def _traced(function, **options):
    return tf.function(lambda *inputs: function(*inputs), autograph=False, **options)


def eager():
    """The eager callable over an int64 Variable"""
    return _each(lambda decay, length: decay(tf.Variable(length // 3, dtype=tf.int64)))


def eager_float_step():
    """The eager callable over a float32 Variable"""
    return _each(
        lambda decay, length: decay(tf.Variable(length / 3)), [9_700], ["piecewise_constant"]
    )


def eager_variable_rate():
    """The eager callable with a Variable as its learning_rate"""

    def runner(decay, length):
        return decay(tf.Variable(length // 3, dtype=tf.int64), rate=tf.Variable(0.1))

    return _each(runner, [9_700], skip=["piecewise_constant"])


def eager_under_a_tape():
    """The same while a GradientTape records, which takes TensorFlow's ops"""

    def runner(decay, length):
        rate = decay(tf.Variable(length // 3, dtype=tf.int64), rate=tf.Variable(0.1))

        def call():
            with tf.GradientTape():
                return rate()

        return call

    return _each(runner, [9_700], skip=["piecewise_constant"])


def _one_call(decay, length, **options):
    step = tf.Variable(length // 3, dtype=tf.int64)
    return _traced(lambda: decay(step), **options).get_concrete_function()


def graph():
    """One call of a tf.function"""
    return _each(_one_call, [9_700])


def xla():
    """One call of a tf.function with jit_compile"""
    return _each(functools.partial(_one_call, jit_compile=True), [9_700])


def while_loop():
    """2,000 steps in a plain tf.while_loop"""

    def runner(decay, length):
        def body(step, total):
            return step + 1, total + decay(step)

        start = tf.constant(0, tf.int64), 0.0
        return _traced(lambda: tf.while_loop(lambda step, _: step < 2000, body, start))

    return _each(runner)


def vector():
    """A tf.function over a vector of 100,000 steps, which TensorFlow's piecewise cannot take"""

    def runner(decay, length):
        return functools.partial(_traced(decay), tf.range(100_000, dtype=tf.int64))

    return _each(runner, [61_000], skip=["piecewise_constant"])


def _trace(decay):
    return tf.function(lambda step: decay(step), autograph=False).get_concrete_function(STEP)


def first_trace():
    """The first trace"""
    return _each(lambda decay, length: lambda: _trace(decay), [9_700])


def many_boundaries():
    """Tracing piecewise_constant, beside TensorFlow's with 30 boundaries"""

    def trace(owner, count):
        table = list(range(count)), np.linspace(0, 1, count + 1).tolist()
        return lambda: _trace(lambda step: owner.piecewise_constant(step, *table))

    for count in (30, 10_000):
        theirs = {"tf.train": trace(tf.compat.v1.train, 30)}
        yield compare(f"{count:,} boundaries", trace(lr_decay, count), theirs, rounds=3)


def _resident_megabytes():
    with open("/proc/self/statm") as status:
        return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def memory():
    """Resident memory after a million eager calls at a million steps, beside that before them"""
    step = tf.Variable(0, dtype=tf.int64)
    rate, one = lr_decay.cosine_decay(0.1, step, 2 * 10**6), tf.constant(1, tf.int64)

    def after(calls):
        for _ in range(calls):
            tf.raw_ops.AssignAddVariableOp(resource=step.handle, value=one)
            rate()
        return _resident_megabytes()

    before = after(1000)
    yield Row("cosine_decay", after(10**6), "before", before, "MB")


BENCHMARKS = [
    eager,
    eager_float_step,
    eager_variable_rate,
    eager_under_a_tape,
    graph,
    xla,
    while_loop,
    vector,
    first_trace,
    many_boundaries,
    memory,
]
