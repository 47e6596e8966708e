"""The stateful schedulers against real Paddle, and every way of resuming them."""

import argparse
import contextlib
import copy
import inspect
import io
import json
import math
import pickle
import random

import jax
import numpy as np
import paddle
import torch
from absl.testing import absltest, parameterized

from lr_decay import schedules, stateful

STEPS = 60


def _arguments(name, rng, owner):
    rate, gamma, count = rng.uniform(0.01, 1), rng.uniform(0.1, 0.99), rng.randint(1, 25)
    low, flag, edges = rate * rng.random() / 2, rng.random() < 0.5, sorted(rng.sample(range(50), 3))
    inner = rng.choice([rate, owner.CosineAnnealingDecay(rate, 7), owner.StepDecay(rate, 3)])
    return {
        "NoamDecay": (rng.randint(1, 512), count, rate),
        "PiecewiseDecay": (edges, [rng.random() for _ in range(rng.randint(4, 5))]),
        "NaturalExpDecay": (rate, gamma),
        "InverseTimeDecay": (rate, gamma),
        "PolynomialDecay": (rate, count, low, rng.uniform(0.5, 3), flag),
        "LinearWarmup": (inner, count, low, rate * rng.uniform(0.6, 2)),
        "ExponentialDecay": (rate, gamma),
        "MultiStepDecay": (rate, edges, gamma),
        "StepDecay": (rate, count, gamma),
        "LambdaDecay": (rate, lambda epoch: gamma**epoch),
        "CosineAnnealingDecay": (rate, count, low),
        "MultiplicativeDecay": (rate, lambda epoch: gamma + 0.1 / epoch),
        "LinearLR": (rate, count, gamma, rng.random()),
        "OneCycleLR": (
            *(rate, STEPS + 1, rng.uniform(2, 30), low / 100),
            *(
                rng.choice([0.01, 0.3, rng.uniform(0.02, 0.49)]),
                rng.choice(["cos", "linear"]),
                flag,
            ),
        ),
        "CyclicLR": (
            *(low, rate, count, rng.choice([None, 4])),
            *(rng.choice(["triangular", "triangular2", "exp_range"]), gamma),
            *(rng.choice([None, None, lambda x: 1 / (1 + x)]), rng.choice(["cycle", "iterations"])),
        ),
        "CosineAnnealingWarmRestarts": (rate, count, rng.randint(1, 3), low),
        "ReduceOnPlateau": (
            *(rate, rng.choice(["min", "MAX"]), gamma, rng.randint(0, 3), rng.choice([1e-4, 0.1])),
            *(rng.choice(["rel", "abs"]), rng.randint(0, 3), low / 9, rng.choice([1e-8, 0.01])),
        ),
    }[name]


NAMES = [name for name in stateful.__all__ if hasattr(paddle.optimizer.lr, name)]


def build(name, seed, owner=stateful, **options):
    return getattr(owner, name)(*_arguments(name, random.Random(seed), owner), **options)


def rates(scheduler, count):
    """The current rate and the next ones. A plateau scheduler's metric depends on its epoch."""
    seen = [scheduler()]
    for _ in range(count):
        plateau = type(scheduler).__name__ == "ReduceOnPlateau"
        scheduler.step(*[random.Random(scheduler.last_epoch).random()] * plateau)
        seen.append(scheduler())
    return seen


class PaddleParityTest(parameterized.TestCase):
    def test_has_all_seventeen(self):
        self.assertLen(NAMES, 17)

    @parameterized.parameters(NAMES)
    def test_signature(self, name):
        def listed(owner):
            parameters = inspect.signature(getattr(owner, name)).parameters.values()
            return [(parameter.name, parameter.default) for parameter in parameters]

        self.assertEqual(listed(stateful), listed(paddle.optimizer.lr))

    @parameterized.parameters(NAMES)
    def test_step_for_step(self, name):
        for seed in range(40):
            ours, theirs = build(name, seed), build(name, seed, paddle.optimizer.lr)
            wanted = rates(theirs, STEPS)
            np.testing.assert_allclose(rates(ours, STEPS), wanted, 0, 1e-12, err_msg=f"seed {seed}")
            self.assertIs(type(ours()), float)

    @parameterized.parameters(NAMES)
    def test_every_way_of_resuming(self, name):
        for seed in range(8):
            at = random.Random(seed).randint(1, 40)
            running, paddles = build(name, seed), build(name, seed, paddle.optimizer.lr)
            rates(running, at)
            rates(paddles, at)
            saved = io.BytesIO()
            torch.save(running.state_dict(), saved)
            saved.seek(0)
            states = [json.loads(json.dumps(running.state_dict())), paddles.state_dict()]
            resumed = [copy.deepcopy(running)]
            for state in [*states, torch.load(saved, weights_only=True)]:
                resumed.append(build(name, seed))
                resumed[-1].set_dict(state)
            if name != "ReduceOnPlateau":
                resumed += [build(name, seed, last_epoch=at - 1), build(name, seed)]
                resumed[-1].step(at + 9)
                resumed[-1].step(at)
            wanted = rates(running, 20)
            for scheduler in resumed:
                self.assertEqual(rates(scheduler, 20), wanted)

    @parameterized.parameters(NAMES)
    def test_a_missing_key_raises_and_changes_nothing(self, name):
        scheduler, later = build(name, 0), build(name, 0)
        rates(later, 40)
        before = scheduler.state_dict()
        for key in before:
            state = {other: value for other, value in later.state_dict().items() if other != key}
            self.assertRaisesRegex(stateful.StateError, key, scheduler.set_state_dict, state)
            self.assertEqual(scheduler.state_dict(), before)


class KnownFaultsTest(absltest.TestCase):
    def test_construction_at_last_epoch(self):
        self.assertAlmostEqual(stateful.CosineAnnealingDecay(1, 10, last_epoch=4)(), 0.5, 15)
        self.assertAlmostEqual(stateful.LinearLR(0.1, 100, last_epoch=49)(), 0.2 / 3, 15)

    def test_restarts(self):
        scheduler = stateful.CosineAnnealingWarmRestarts(0.1, 10, 2)
        scheduler.set_state_dict({"last_epoch": 50, "last_lr": 0.05})
        scheduler.step()
        self.assertAlmostEqual(scheduler(), 0.046077045213607755, 15)
        scheduler = stateful.CosineAnnealingWarmRestarts(0.1, 10, 3)
        scheduler.step(1210)
        self.assertEqual(scheduler(), 0.1)

    def test_reading_changes_nothing(self):
        scheduler = stateful.CosineAnnealingDecay(1, 10)
        rates(scheduler, 5)
        self.assertEqual({round(scheduler.get_lr(), 15) for _ in range(3)}, {0.5})

    def test_warmup_around_a_plateau_passes_the_metric_and_resumes(self):
        def warm():
            plateau = stateful.ReduceOnPlateau(1.0, factor=0.5, patience=0)
            return stateful.LinearWarmup(plateau, 2, 0.0, 1.0)

        scheduler, seen = warm(), []
        for metric in (9, 8, 7, 6, 6, 5, 5):
            resumed = warm()
            resumed.set_state_dict(scheduler.state_dict())
            scheduler = resumed
            scheduler.step(metrics=metric)
            seen.append(scheduler())
        self.assertEqual(seen, [0.5, 1, 1, 1, 0.5, 0.5, 0.25])

    def test_no_warmup(self):
        self.assertEqual(rates(stateful.LinearWarmup(0.1, 0, 0.0, 0.1), 1), [0.1, 0.1])

    def test_plateau_never_takes_nan_or_an_unchanged_negative_for_progress(self):
        for metrics, best in [
            ((math.nan, 2.0, 1.0), 1.0),
            ((math.inf, 2.0), 2.0),
            ((-1.0, -1.0), -1),
        ]:
            scheduler = stateful.ReduceOnPlateau(1.0, factor=0.5, patience=0)
            for metric in metrics:
                scheduler.step(metric)
            self.assertEqual((scheduler.best, scheduler()), (best, 0.5))

    def test_metrics_of_any_framework(self):
        for make in (np.float32, np.array, paddle.to_tensor, torch.tensor, jax.numpy.array):
            for metric in (0.5, [0.5]):
                scheduler = stateful.ReduceOnPlateau(1.0)
                scheduler.step(make(metric))
                self.assertIn('"best": 0.5', json.dumps(scheduler.state_dict()))
            self.assertRaisesRegex(TypeError, "one number", scheduler.step, make([1.0, 2.0]))


class InterfaceTest(parameterized.TestCase):
    def test_verbose_pickle_and_a_far_jump(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            scheduler = stateful.Scheduler(schedules.InverseTime(1.0, 1, 1.0), verbose=True)
            scheduler.step(10**15 - 1)
        self.assertEndsWith(printed.getvalue(), "Scheduler set learning rate to 1e-15.\n")
        self.assertEqual(pickle.loads(pickle.dumps(scheduler)).state_dict(), scheduler.state_dict())

    def test_jax_would_freeze_it(self):
        scheduler = stateful.StepDecay(0.1, 3)
        self.assertRaisesRegex(RuntimeError, "JAX", jax.jit(lambda: scheduler()))
        self.assertRaisesRegex(RuntimeError, "being traced", jax.jit(lambda: scheduler.step()))

    def test_by_name(self):
        self.assertEqual(stateful.build_scheduler("StepDecay", 1.0, 2, last_epoch=1)(), 0.1)
        with self.assertRaises(ValueError) as raised:
            stateful.build_scheduler("StepLR")
        self.assertCountEqual(str(raised.exception).split("from: ")[1][:-1].split(", "), NAMES)

    @parameterized.parameters(
        ("NoamDecay", (0, 10), "d_model"),
        ("PiecewiseDecay", ([], [1.0]), "boundaries"),
        ("PiecewiseDecay", ([5, 2], [1, 1, 1]), "boundaries"),
        ("NaturalExpDecay", (0.1, 0), "gamma"),
        ("ExponentialDecay", ("0.1", 0.5), "learning_rate"),
        ("ExponentialDecay", (0.1, 1.0), "gamma"),
        ("ExponentialDecay", (0.1, 0.5, -2), "last_epoch"),
        ("PolynomialDecay", (0.1, 0), "decay_steps"),
        ("LinearWarmup", ("fast", 5, 0, 1), "learning_rate"),
        ("LinearWarmup", (0.1, 5, 1, 0), "end_lr"),
        ("MultiStepDecay", (0.1, [3, 3]), "milestones"),
        ("MultiStepDecay", (0.1, 3), "milestones"),
        ("StepDecay", (0.1, 2.5), "step_size"),
        ("LambdaDecay", (0.1, 0.5), "lr_lambda"),
        ("ReduceOnPlateau", (0.1, "up"), "mode"),
        ("ReduceOnPlateau", (0.1, "min", 1.0), "factor"),
        ("OneCycleLR", (0.1, 10, 25, 0, 0.6, "cos", True), "phase_pct"),
        ("CyclicLR", (0, 1, 5, 5, "square"), "mode"),
    )
    def test_bad_arguments(self, name, arguments, culprit):
        self.assertRaisesRegex(
            (ValueError, TypeError), culprit, getattr(stateful, name), *arguments
        )

    @parameterized.product(warmup=[0, 2.5, 5, 200], start=[0, 1, 60])
    def test_resnet_recipe(self, warmup, start):
        settings = {"lr": 0.1, "epochs": 90, "warmup_epochs": warmup, "warmup_start_lr": 0.01}
        args = argparse.Namespace(**settings, start_epoch=start, lr_scheduler="Cosine")
        steps, ramp = np.arange(start * 4, 360), min(warmup, 90) * 4
        cosine = 0.05 * (1 + np.cos(np.pi * (steps - ramp) / max(360 - ramp, 1)))
        wanted = np.where(steps < ramp, 0.01 + 0.09 * steps / max(ramp, 1), cosine)
        scheduler = stateful.build_lr_scheduler(args, 4)
        np.testing.assert_allclose(rates(scheduler, len(steps) - 1), wanted, rtol=0, atol=1e-15)
        self.assertEqual(args.warmup_epochs, warmup)


if __name__ == "__main__":
    absltest.main()
