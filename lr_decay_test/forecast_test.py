"""Forecasts from curves that the direct sum made, and from a small real run."""

import dataclasses
import pickle
import random
import string
import tempfile
from pathlib import Path

import numpy as np
from absl.testing import absltest, parameterized

from lr_decay import analysis, config, schedules
from lr_decay.analysis import Log
from lr_decay_test import processes
from lr_decay_test.loss_law import Law

PEAK, WARMUP, SHORT, LONG = 3e-4, 400, 8000, 24_000
LAW = Law()
COSINE = schedules.warmup_cosine(PEAK, warmup_steps=WARMUP, end=PEAK / 10)
COOLDOWN = schedules.warmup_stable_decay(PEAK, warmup_steps=WARMUP, decay_steps="20%")
LINEAR = schedules.warmup_linear(PEAK, warmup_steps=WARMUP)
CONSTANT = schedules.Constant(PEAK).warmup(WARMUP)


def pilot(schedule, steps=SHORT, **options):
    return LAW.log(schedule.bind(steps), steps, **options)


def truth(schedule, steps=LONG):
    return LAW.final(schedule.bind(steps), steps)


def changed(log, losses):
    return dataclasses.replace(log, losses=losses)


def width(estimate):
    return estimate.high - estimate.low


def made_up_text(rng):
    """Words of random letters, as frequent as Zipf's law has them."""
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(2000)]
    return " ".join(rng.choices(words, [1 / rank for rank in range(1, 2001)], k=50_000))


PILOTS = [pilot(COSINE), pilot(COOLDOWN)]
FORECAST = analysis.forecast(PILOTS)


class ForecastTest(parameterized.TestCase):
    @parameterized.parameters(COSINE, COOLDOWN, LINEAR, CONSTANT)
    def test_a_run_three_times_as_long(self, schedule):
        final = FORECAST.final(schedule, LONG)
        self.assertAlmostEqual(final.loss, truth(schedule), delta=0.015)
        self.assertBetween(truth(schedule), final.low, final.high)
        self.assertLess(width(final), 0.1)

    def test_losses_follow_the_pilots_and_keep_the_shape_of_steps(self):
        log, schedule = PILOTS[1], COOLDOWN.bind(SHORT)
        losses = FORECAST.losses(schedule, log.steps[20:].reshape(8, 10))
        np.testing.assert_allclose(losses, log.losses[20:].reshape(8, 10), atol=0.002)
        self.assertAlmostEqual(
            FORECAST.losses(schedule, SHORT - 1), FORECAST.final(schedule, SHORT).loss
        )
        self.assertTrue(np.isfinite(FORECAST.losses(schedule, np.arange(5000))).all())
        self.assertGreater(FORECAST.losses(schedule, [10]), log.losses[20])
        self.assertEmpty(FORECAST.losses(schedule, []))

    def test_a_schedule_serves_in_place_of_logged_rates(self):
        runs = [
            (Log(log.steps, losses=log.losses), schedule.bind(SHORT))
            for log, schedule in zip(PILOTS, [COSINE, COOLDOWN])
        ]
        loss = analysis.forecast(runs).final(LINEAR, LONG).loss
        self.assertAlmostEqual(loss, FORECAST.final(LINEAR, LONG).loss, delta=0.005)

    def test_a_pilots_schedule_is_bound_to_its_log(self):
        unbound, bound = (analysis.forecast((PILOTS[0], s)) for s in (COSINE, COSINE.bind(SHORT)))
        self.assertEqual(unbound.final(LINEAR, LONG), bound.final(LINEAR, LONG))

    def test_a_log_in_epochs(self):
        log = PILOTS[1]
        epochs = Log(np.arange(100), log.rates, log.losses, unit="epoch", steps_per_epoch=80)
        self.assertEqual(*(analysis.forecast(run).final(LINEAR, LONG) for run in (log, epochs)))

    def test_noisy_training_losses_with_spikes(self):
        steps, logs = np.arange(SHORT), []
        for seed, schedule in enumerate([COSINE, COOLDOWN]):
            clean = pilot(schedule, rows=400)
            losses = np.interp(steps, clean.steps, clean.losses)
            losses += np.random.default_rng(seed).normal(0, 0.05, SHORT)
            for start in (2500, 5200, 7990):
                losses[start:] += 3 * np.exp(-steps[: SHORT - start] / 60)
            logs.append(Log(steps, schedule.bind(SHORT)(steps), losses))
        final = analysis.forecast(logs).final(COSINE, LONG)
        self.assertAlmostEqual(final.loss, truth(COSINE), delta=0.03)
        self.assertBetween(truth(COSINE), final.low, final.high)

    @parameterized.parameters(30, 60, 98, 99)
    def test_a_spike_in_one_row_changes_little(self, row):
        calm = pilot(COOLDOWN, noise=0.001)
        spiked = changed(calm, calm.losses + 2 * (np.arange(100) == row))
        finals = [analysis.forecast(log).final(COOLDOWN, LONG) for log in (calm, spiked)]
        self.assertAlmostEqual(finals[0].loss, finals[1].loss, delta=0.005)

    @parameterized.parameters(11.0, np.inf, np.nan)
    def test_the_earliest_steps_are_left_out(self, junk):
        wild = [changed(log, np.where(log.steps < 700, junk, log.losses)) for log in PILOTS]
        self.assertEqual(analysis.forecast(wild).final(COSINE, LONG), FORECAST.final(COSINE, LONG))

    def test_the_range_widens_away_from_the_data(self):
        widths = [width(FORECAST.final(COSINE, SHORT * times)) for times in (1, 2, 10, 1000)]
        self.assertTrue(np.all(np.diff(widths) > 0), widths)
        one = analysis.forecast(pilot(COSINE, noise=0.001))
        self.assertGreater(width(one.final(COOLDOWN, SHORT)), 2 * width(one.final(COSINE, SHORT)))

    def test_the_range_widens_when_the_back_test_fails(self):
        log = pilot(CONSTANT, noise=0.001)
        bent = changed(log, log.losses - 0.3 * np.maximum(log.steps / SHORT - 0.5, 0) ** 2)
        plain, wide = (width(analysis.forecast(run).final(CONSTANT, LONG)) for run in (log, bent))
        self.assertGreater(wide, 2 * plain)

    def test_a_small_gain_is_surer_than_either_loss(self):
        gain = FORECAST.gain(COOLDOWN, CONSTANT, LONG)
        self.assertBetween(truth(CONSTANT) - truth(COOLDOWN), gain.low, gain.high)
        self.assertGreater(gain.low, 0)
        close = FORECAST.gain(COOLDOWN, COSINE, LONG)
        self.assertLess(width(close), width(FORECAST.final(COOLDOWN, LONG)))
        self.assertLess(FORECAST.gain(COSINE, COSINE, LONG).low, 0)

    def test_pickles(self):
        copy = pickle.loads(pickle.dumps(FORECAST))
        self.assertEqual(copy.final(COSINE, LONG), FORECAST.final(COSINE, LONG))


class SuggestTest(parameterized.TestCase):
    def test_beats_the_usual_recipes_and_saves(self):
        suggestion = FORECAST.suggest(LONG)
        self.assertEqual((suggestion.peak, suggestion.warmup_steps), (PEAK, WARMUP))
        self.assertLess(truth(suggestion), min(map(truth, [COSINE, COOLDOWN, LINEAR])))
        self.assertLess(len(repr(suggestion)), 130)
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "next.yaml")
        config.save(suggestion, path)
        self.assertEqual(config.load(path), suggestion)

    @parameterized.product(running=[CONSTANT, COSINE, COOLDOWN], taken=[100, 9000, 23_000])
    def test_finishes_a_run_under_way(self, running, taken):
        finish = FORECAST.suggest(LONG, keep=running, until=taken)
        steps = np.arange(taken)
        np.testing.assert_array_equal(finish(steps), running.bind(LONG)(steps))
        self.assertLessEqual(FORECAST.final(finish, LONG).loss, FORECAST.final(running, LONG).loss)
        self.assertLess(truth(finish), truth(running) + 0.001)

    def test_a_constant_run_gets_just_a_cooldown(self):
        finish = FORECAST.suggest(LONG, keep=CONSTANT, until=9000)
        self.assertEqual(finish.schedule, CONSTANT)
        self.assertLess(truth(finish), truth(CONSTANT) - 0.05)


class RefusalTest(parameterized.TestCase):
    LOG = pilot(COSINE, noise=0.002)
    LATE = np.maximum(LOG.steps / SHORT - 0.6, 0)

    @parameterized.named_parameters(
        ("nothing", [], "at least one run"),
        ("few_rows", pilot(COSINE, rows=5), "log 1: too few rows: 5"),
        ("no_losses", Log(LOG.steps, LOG.rates), "too few rows: 0"),
        ("warmup", pilot(schedules.Constant(PEAK).warmup(7800)), "too few rows.*after the warmup"),
        ("no_rates", Log(LOG.steps, losses=LOG.losses), "lacks the run's learning rates"),
        (
            "late_start",
            Log(LOG.steps[70:], LOG.rates[70:], LOG.losses[70:]),
            "begins at step 5,679",
        ),
        ("epochs", dataclasses.replace(LOG, unit="epoch"), "counts epochs"),
        ("overfits", [LOG, changed(LOG, LOG.losses + LATE**2)], "log 2: the loss turns up again"),
        ("blows_up", changed(LOG, LOG.losses + 5 * (LATE > 0)), "diverged: its loss rose"),
        ("nan", changed(LOG, np.where(LATE, np.nan, LOG.losses)), "diverged.*NaN.*4,799"),
        ("inf", changed(LOG, np.where(LATE, np.inf, LOG.losses)), "diverged.*infinite"),
        ("flat", changed(LOG, np.full(100, 5.5)), "does not fall"),
        ("negative", changed(LOG, LOG.losses - 4), "losses above 0"),
        ("two_peaks", [LOG, pilot(COSINE * 2)], "one peak rate.*0.0003.*0.0006"),
        ("other_schedule", (LOG, CONSTANT), "did not follow the schedule"),
        ("unbound_schedule", (Log(LOG.steps, losses=LOG.losses), COSINE), "bind"),
    )
    def test_logs(self, logs, reason):
        with self.assertRaisesRegex(ValueError, reason):
            analysis.forecast(logs)

    def test_a_loss_may_rise_with_the_rate(self):
        restarts = schedules.CosineRestarts(PEAK, 7000).warmup(WARMUP)
        final = analysis.forecast(pilot(restarts)).final(restarts, SHORT)
        self.assertAlmostEqual(final.loss, truth(restarts, SHORT), delta=0.005)

    @parameterized.parameters(0.5, 2)
    def test_another_peak(self, factor):
        schedule = COSINE.bind(LONG) * factor
        for ask in (
            lambda: FORECAST.final(schedule, LONG),
            lambda: FORECAST.losses(schedule, [LONG]),
            lambda: FORECAST.suggest(LONG, keep=schedule, until=1000),
        ):
            self.assertRaisesRegex(ValueError, "peak rate is .* the pilots' is 0.0003", ask)

    def test_constant_pilots_tell_only_of_constant_runs(self):
        forecast = analysis.forecast(pilot(CONSTANT))
        self.assertAlmostEqual(forecast.final(CONSTANT, LONG).loss, truth(CONSTANT), delta=0.01)
        for ask in (lambda: forecast.final(COSINE, LONG), lambda: forecast.suggest(LONG)):
            self.assertRaisesRegex(ValueError, "cannot know what a decay gains", ask)

    @parameterized.parameters(
        (lambda: FORECAST.final(CONSTANT, 100), "inside the pilots' warmup"),
        (lambda: FORECAST.suggest(100), "inside the pilots' warmup"),
        (lambda: FORECAST.final(CONSTANT, 9000.5), "whole number"),
        (lambda: FORECAST.losses(CONSTANT, [-1]), "not negative"),
        (lambda: FORECAST.losses(COSINE, [9000]), "bind"),
        (lambda: FORECAST.suggest(LONG, keep=CONSTANT, until=LONG), "no room for a decay"),
        (lambda: FORECAST.suggest(LONG, keep=LINEAR.bind(SHORT), until=SHORT), "no decay left"),
        (lambda: FORECAST.final(schedules.CosineRestarts(PEAK, 100, 1), LONG), "swings"),
    )
    def test_questions(self, ask, reason):
        self.assertRaisesRegex(ValueError, reason, ask)


def regress(schedule, steps):
    """The log of SGD on a linear model whose features have a power-law spectrum."""
    rng = np.random.default_rng(0)
    scales = np.arange(1, 301) ** -0.75
    error, rates, losses = np.ones(300), schedule.bind(steps)(np.arange(steps)), []
    for rate in rates:
        x = rng.standard_normal((4, 300)) * scales
        error -= rate * (x @ error - rng.standard_normal(4)) @ x / 4
        losses.append(1 + np.sum((scales * error) ** 2))
    return Log(np.arange(steps), rates, losses)


class RealRunTest(absltest.TestCase):
    def test_linear_regression(self):
        cosine, cooldown = (schedule * (0.2 / PEAK) for schedule in (COSINE, COOLDOWN))
        forecast = analysis.forecast([regress(cosine, 3000), regress(cooldown, 3000)])
        for schedule in (cosine, forecast.suggest(9000)):
            outcome, final = regress(schedule, 9000).losses[-1], forecast.final(schedule, 9000)
            self.assertBetween(outcome, final.low, final.high)
            self.assertAlmostEqual(final.loss, outcome, delta=0.02)

    def test_the_tiny_language_model(self):
        example = Path(__file__).parents[1] / "examples/forecast_tiny_lm.py"
        # The standard library, which the example reads by default, differs in each Python.
        text = Path(self.enterContext(tempfile.TemporaryDirectory())) / "text"
        text.write_text(made_up_text(random.Random(0)))
        lines = processes.python(example, "--size", "smoke", "--text", text).splitlines()
        pilots_loss = min(float(line.split()[-1]) for line in lines[:2])
        for line in lines[-3:-1]:
            loss, low, high, outcome = map(float, line.replace(" to ", " ").split()[1:])
            self.assertBetween(outcome, low, high)
            self.assertLess(abs(loss - outcome), (pilots_loss - outcome) / 2)


if __name__ == "__main__":
    absltest.main()
