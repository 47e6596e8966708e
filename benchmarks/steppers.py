"""The stateful schedulers and the adapters, beside torch's and Paddle's."""

import functools

import paddle
import tensorflow  # noqa: F401  With it and JAX loaded, each step() asks both whether they trace.
import torch

from benchmarks.shapes import shapes, torch_optimizer
from benchmarks.timing import compare
from lr_decay import stateful
from lr_decay.adapters.paddle import PaddleScheduler
from lr_decay.adapters.torch import TorchScheduler

N, NEAR_1 = 8_300_000, 1 - 1e-7
lr = torch.optim.lr_scheduler

# Our and Paddle's arguments, and the shape whose torch scheduler is nearest, or that scheduler.
SCHEDULERS = {
    "NoamDecay": ((512, 4000), "InverseSqrt"),
    "PiecewiseDecay": (([N // 4, N // 2], [0.1, 0.01, 0.001]), "PiecewiseConstant"),
    "NaturalExpDecay": ((0.1, 1e-7), "NaturalExp"),
    "InverseTimeDecay": ((0.1, 1e-7), "InverseTime"),
    "PolynomialDecay": ((0.1, N), "Polynomial"),
    "LinearWarmup": ((0.1, N, 0.0, 0.1), "Linear"),
    "ExponentialDecay": ((0.1, NEAR_1), "Exponential"),
    "MultiStepDecay": ((0.1, [N // 4, N // 2]), "PiecewiseConstant"),
    "StepDecay": ((0.1, N // 4), lambda o: lr.StepLR(o, N // 4)),
    "LambdaDecay": ((0.1, lambda e: NEAR_1**e), lambda o: lr.LambdaLR(o, lambda e: NEAR_1**e)),
    "CosineAnnealingDecay": ((0.1, N), "Cosine"),
    "ReduceOnPlateau": ((0.1,), lr.ReduceLROnPlateau),
    "MultiplicativeDecay": (
        (0.1, lambda _: NEAR_1),
        lambda o: lr.MultiplicativeLR(o, lambda _: NEAR_1),
    ),
    "LinearLR": ((0.1, N), "Linear"),
    "OneCycleLR": ((0.1, 10**9), "OneCycle"),
    "CyclicLR": ((0.01, 0.1, 2000), "Cyclic"),
    "CosineAnnealingWarmRestarts": ((0.1, 1000, 2), "CosineRestarts"),
}


def _step(name, scheduler):
    return functools.partial(scheduler.step, 0.5) if name == "ReduceOnPlateau" else scheduler.step


def beside_torch():
    """step(), beside torch's"""
    for name, (arguments, peer) in SCHEDULERS.items():
        theirs = (shapes(N)[peer].torch if isinstance(peer, str) else peer)(torch_optimizer())
        ours = getattr(stateful, name)(*arguments)
        yield compare(name, _step(name, ours), {"torch": _step(name, theirs)})


def beside_paddle():
    """step(), beside Paddle's. Its MultiplicativeDecay replays the run at each step: left out"""
    for name, (arguments, _) in SCHEDULERS.items():
        if name != "MultiplicativeDecay":
            ours, theirs = (getattr(o, name)(*arguments) for o in (stateful, paddle.optimizer.lr))
            yield compare(name, _step(name, ours), {"Paddle": _step(name, theirs)})


def far_jump():
    """A jump to step 10**9, beside one to step 10"""
    for name, (arguments, _) in SCHEDULERS.items():
        if name != "MultiplicativeDecay":
            step = _step(name, getattr(stateful, name)(*arguments))
            yield compare(
                name, functools.partial(step, 10**9), {"step 10": functools.partial(step, 10)}
            )


def adapters():
    """step() of the adapters, beside the framework's own scheduler"""
    for name in ("Exponential", "Cosine", "warmup_cosine"):
        shape = shapes(N)[name]
        peer = {"torch": shape.torch(torch_optimizer()).step}
        yield compare(
            f"TorchScheduler, {name}", TorchScheduler(torch_optimizer(), shape.ours).step, peer
        )
        peer = {"Paddle": shape.paddle().step}
        yield compare(f"PaddleScheduler, {name}", PaddleScheduler(shape.ours).step, peer)


BENCHMARKS = [beside_torch, beside_paddle, far_jump, adapters]
