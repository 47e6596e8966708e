"""Calling a Schedule on Python numbers, NumPy, JAX and torch."""

import functools

import jax
import numpy as np
import torch

from benchmarks.shapes import shapes, torch_optimizer
from benchmarks.timing import compare
from lr_decay import schedules

RUN = 47_000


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


BENCHMARKS = [python_number, long_chain, numpy_curve, jax_step, jax_curve, torch_tensor]
