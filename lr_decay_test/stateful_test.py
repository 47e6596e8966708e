"""The stateful schedulers: resuming, cooling down, followers and bad input."""

import argparse
import contextlib
import copy
import inspect
import io
import json
import math
import pickle
import random
from pathlib import Path

import numpy as np
from absl.testing import absltest, parameterized

from lr_decay import schedules, stateful
from lr_decay_test.schedulers import NAMES, build, rates


def warm_plateau():
    return stateful.LinearWarmup(stateful.ReduceOnPlateau(1.0, factor=0.5, patience=0), 2, 0.0, 1.0)


def through_json(scheduler):
    return json.loads(json.dumps(scheduler.state_dict()))


class ResumingTest(parameterized.TestCase):
    @parameterized.parameters(NAMES)
    def test_every_way_of_resuming(self, name):
        for seed in range(8):
            at, running = random.Random(seed).randint(1, 40), build(name, seed)
            rates(running, at)
            resumed = [copy.deepcopy(running), copy.copy(running), build(name, seed)]
            resumed[-1].set_dict(through_json(running))
            if name != "ReduceOnPlateau":
                resumed += [build(name, seed, last_epoch=at - 1), build(name, seed)]
                resumed[-1].step(at + 9)
                resumed[-1].step(at)
            wanted = rates(running, 20)
            for scheduler in resumed:
                self.assertEqual(rates(scheduler, 20), wanted)

    def test_pickles_of_version_0_1(self):
        # Each was pickled after 7 steps, with the rates that it then went on to give.
        saved = Path(__file__).with_name("saved") / "format_1" / "schedulers.pickle"
        pairs = pickle.loads(saved.read_bytes())
        self.assertLen(pairs, 16)
        for scheduler, wanted in pairs:
            for each in (copy.copy(scheduler), scheduler):
                np.testing.assert_allclose(rates(each, 20), wanted, rtol=1e-14, err_msg=repr(each))

    @parameterized.parameters(copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s)))
    def test_a_copy_of_a_warmup_around_a_plateau_goes_its_own_way(self, duplicate):
        original = warm_plateau()
        twin, before = duplicate(original), original.state_dict()
        for _ in range(4):
            twin.step(1.0)
        self.assertEqual((twin(), twin.learning_rate()), (0.25, 0.25))
        self.assertEqual(original.state_dict(), before)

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
        scheduler, seen = warm_plateau(), []
        for metric in (9, 8, 7, 6, 6, 5, 5):
            resumed = warm_plateau()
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

    def test_numpy_metrics(self):
        for make in (np.float32, np.array):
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

    @parameterized.parameters(NAMES)
    def test_settings_can_be_read_but_not_written(self, name):
        scheduler = build(name, 0)
        for setting in {*inspect.signature(type(scheduler)).parameters, "base_lr"}:
            if setting not in ("last_epoch", "verbose"):
                value = getattr(scheduler, setting)
                with self.assertRaisesRegex(AttributeError, f"{setting} is fixed"):
                    setattr(scheduler, setting, 0.5)
                self.assertIs(getattr(scheduler, setting), value)

    def test_writing_the_position_or_the_rate(self):
        scheduler = stateful.NoamDecay(16, 4)
        scheduler.last_epoch = 16
        self.assertEqual(scheduler(), 0.0625)
        scheduler.last_epoch = -1
        self.assertEqual(rates(scheduler, 2)[1:], [0.0, 0.03125])
        self.assertRaisesRegex(AttributeError, "would undo", setattr, scheduler, "last_lr", 0.5)
        plateau = stateful.ReduceOnPlateau(1.0, factor=0.5, patience=0)
        plateau.last_lr = 0.5
        plateau.step(math.nan)
        self.assertEqual(plateau(), 0.25)

    def test_a_subclass_overrides_get_lr_as_in_paddle(self):
        class Squared(stateful.StepDecay):
            def get_lr(self):
                return self.base_lr * self.gamma ** (self.last_epoch**2)

        scheduler = Squared(1.0, 1, gamma=0.5)
        self.assertEqual(rates(scheduler, 2), [1, 0.5, 0.0625])
        scheduler.cool_down(2)
        self.assertEqual(rates(scheduler, 2), [0.0625, 0.03125, 0])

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
        self.assertEqual((args.warmup_epochs, scheduler.every), (warmup, "batch"))


class CoolDownTest(parameterized.TestCase):
    @parameterized.parameters(NAMES)
    def test_falls_from_the_current_rate_and_survives_every_resume(self, name):
        scheduler = build(name, 3)
        start, before = rates(scheduler, 7)[-1], scheduler.state_dict()
        scheduler.cool_down(4)
        self.assertEqual(scheduler(), start)
        rates(scheduler, 1)
        resumed = [build(name, 3), copy.copy(scheduler), copy.deepcopy(scheduler)]
        resumed[0].set_state_dict(through_json(scheduler))
        wanted = np.array([0.75, 0.5, 0.25, 0, 0, 0]) * start
        for each in (scheduler, *resumed):
            np.testing.assert_allclose(rates(each, 5), wanted, rtol=1e-14)
            if hasattr(each, "schedule"):
                np.testing.assert_allclose(each.schedule(np.arange(8, 14)), wanted, rtol=1e-14)
        scheduler.set_state_dict(before)
        self.assertEqual(scheduler.state_dict(), before)
        self.assertEqual(rates(scheduler, 9), rates(build(name, 3), 16)[7:])

    def test_shape_end_a_second_cooldown_and_jumps_back(self):
        scheduler = stateful.Scheduler(schedules.Constant(1.0), last_epoch=1)
        scheduler.cool_down(100, "1-sqrt")
        scheduler.cool_down(4, "cosine", end=0.5)
        self.assertLen(scheduler.state_dict()["cooldowns"], 1)
        self.assertAlmostEqual(rates(scheduler, 2)[-1], 0.75)
        scheduler.cool_down(3)
        scheduler.step(0)
        wanted = [1, 1, 1, 0.75 + 0.25 * math.sqrt(0.5), 0.75, 0.5, 0.25, 0, 0]
        np.testing.assert_allclose(rates(scheduler, 8), wanted, atol=1e-15)

    def test_a_plateau_makes_no_cuts_meanwhile(self):
        for scheduler in (warm_plateau(), warm_plateau().learning_rate):
            while scheduler() != 0.25 or scheduler.last_epoch < 2:
                scheduler.step(1.0)
            scheduler.cool_down(5)
            scheduler.step(1.0)
            scheduler.step(1.0)
            self.assertAlmostEqual(scheduler(), 0.15)

    @parameterized.parameters(
        ((0,), "steps"), (("5%",), "steps"), ((5, "square"), "shape"), ((5, "linear", -1), "end")
    )
    def test_bad_arguments_change_nothing(self, arguments, culprit):
        scheduler = stateful.StepDecay(1.0, 3)
        self.assertRaisesRegex((TypeError, ValueError), culprit, scheduler.cool_down, *arguments)
        self.assertEqual(scheduler.state_dict(), {"last_epoch": 0, "last_lr": 1.0})

    @parameterized.parameters([None], [[{"at": 1}]], [["x"]], [5])
    def test_a_damaged_state_changes_nothing(self, cooldowns):
        scheduler = stateful.StepDecay(1.0, 3)
        scheduler.cool_down(5)
        before = scheduler.state_dict()
        with self.assertRaisesRegex(stateful.StateError, "cooldowns"):
            scheduler.set_state_dict({**before, "cooldowns": cooldowns})
        self.assertEqual(scheduler.state_dict(), before)


class Mailbox:
    """A follower whose copy of the state may be replaced behind the scheduler's back."""

    def __init__(self, scheduler):
        self.scheduler, self.state, self.asked = scheduler, scheduler.state_dict(), 0
        scheduler.add_follower(self)

    def before_step(self):
        self.asked += 1
        if self.state != self.scheduler.state_dict():
            self.scheduler.set_state_dict(self.state)

    def after_change(self):
        self.state = self.scheduler.state_dict()


class FollowersTest(parameterized.TestCase):
    @parameterized.parameters(
        (lambda s: s(), 0.5),
        (lambda s: s.last_lr, 0.5),
        (lambda s: s.last_epoch, 3),
        (lambda s: s.state_dict()["last_epoch"], 3),
        (lambda s: copy.deepcopy(s).last_epoch, 3),
        (lambda s: s.step(1.0) or s._epoch, 4),
        (lambda s: s.cool_down(2) or s._rate, 0.5),
    )
    def test_every_read_and_change_first_asks_for_news_once(self, use, wanted):
        for make in (warm_plateau, lambda: stateful.ReduceOnPlateau(1.0, factor=0.5, patience=1)):
            scheduler, later = make(), make()
            for _ in range(3):
                later.step(1.0)
            mailbox = Mailbox(scheduler)
            mailbox.state = later.state_dict()
            self.assertEqual((use(scheduler), mailbox.asked), (wanted, 1))
            self.assertEqual(mailbox.state, scheduler.state_dict())
            self.assertEqual(mailbox.asked, 2)

    def test_a_copy_has_none(self):
        scheduler = stateful.StepDecay(1.0, 3)
        mailbox = Mailbox(scheduler)
        copy.copy(scheduler).step()
        self.assertEqual(mailbox.state["last_epoch"], 0)


if __name__ == "__main__":
    absltest.main()
