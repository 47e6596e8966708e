"""Calling a Schedule on Python numbers, NumPy, TensorFlow, JAX and torch."""

import functools

import jax
import numpy as np
import tensorflow as tf
import torch
from keras.optimizers.schedules import CosineDecay

from benchmarks.shapes import shapes, torch_optimizer
from benchmarks.timing import compare
from lr_decay import schedules

RUN = 47_000
STEP = tf.Variable(RUN // 3, dtype=tf.int64)


def python_number():
    """A call on a Python int, beside a step of the stateful peers"""
    for name, shape in shapes(RUN).items():
        peers = {"torch": shape.torch(torch_optimizer()).step, "Paddle": shape.paddle().step}
        yield compare(name, functools.partial(shape.ours, RUN // 3), peers)


def long_chain():
    """A call on a Python int in a long chain, beside the same call in a chain of 2"""

    def call(phases):
        parts = [schedules.Cosine(0.1, 100)] * phases
        return functools.partial(schedules.Chain(parts, range(100, 100 * phases, 100)), 70 * phases)

    for phases in (100, 10_000):
        yield compare(f"{phases:,} phases", call(phases), {"2 phases": call(2)})


def numpy_curve():
    """A whole curve from NumPy, beside stepping torch's scheduler as many times"""
    for length in (1_300, 410_000):
        steps = np.arange(length)
        for name, shape in shapes(length).items():
            peer = {"torch": shape.torch(torch_optimizer()).step}
            row = compare(
                f"{name}, {length:,} steps", functools.partial(shape.ours, steps), peer, 7
            )
            yield row._replace(theirs=row.theirs * length)


def _beside_keras(prepare):
    plain, warm = CosineDecay(0.1, RUN), CosineDecay(0.0, RUN, warmup_target=0.1, warmup_steps=4700)
    for name, shape in shapes(RUN).items():
        peer = warm if name.startswith("warmup") or "Cycl" in name else plain
        yield compare(name, prepare(shape.ours), {"Keras": prepare(peer)})


def _trace(schedule, **options):
    return tf.function(lambda: schedule(STEP), autograph=False, **options).get_concrete_function()


def graph():
    """One call of a tf.function, beside Keras's CosineDecay, with a warmup for shapes that rise"""
    return _beside_keras(_trace)


def xla():
    """The same with jit_compile"""
    return _beside_keras(functools.partial(_trace, jit_compile=True))


def first_trace():
    """The first trace of the same"""
    return _beside_keras(lambda schedule: functools.partial(_trace, schedule))


def _jitted(steps):
    def call(schedule):
        compiled = jax.jit(jax.vmap(schedule) if steps.ndim else schedule)
        return lambda: compiled(steps).block_until_ready()

    for name, shape in shapes(RUN).items():
        yield compare(name, call(shape.ours), {"optax": call(shape.optax)})


def jax_step():
    """jax.jit on one step"""
    return _jitted(jax.numpy.int32(RUN // 3))


def jax_curve():
    """jax.jit on a vector of all 47,000 steps"""
    return _jitted(jax.numpy.arange(RUN))


def torch_tensor():
    """A call on a torch scalar, beside a step of torch's scheduler, which uses no tensor"""
    step = torch.tensor(RUN // 3)
    for name, shape in shapes(RUN).items():
        peer = {"torch": shape.torch(torch_optimizer()).step}
        yield compare(name, functools.partial(shape.ours, step), peer)


BENCHMARKS = [
    python_number,
    long_chain,
    numpy_curve,
    graph,
    xla,
    first_trace,
    jax_step,
    jax_curve,
    torch_tensor,
]
