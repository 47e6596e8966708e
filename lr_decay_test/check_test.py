"""`check` on made-up logs, which reach more shapes and sizes than the real runs do."""

import numpy as np
from absl.testing import absltest, parameterized

from lr_decay import schedules as s
from lr_decay.analysis import Log, check

TOTAL = 2000
PLANS = {
    "cosine": s.warmup_cosine(3e-4, TOTAL, 100),
    "linear": s.warmup_linear(2e-5, TOTAL),
    "plateau": s.warmup_stable_decay(1e-3, TOTAL, 200, 1000, "1-sqrt"),
    "exponential": s.Exponential(0.1, 500, 0.5),
    "one_cycle": s.OneCycle(0.1, TOTAL),
}
FAULTS = {
    "4 times too fast": lambda plan, t: plan(4 * t),
    "1.5 times too fast": lambda plan, t: plan(1.5 * t),
    "2 times too slowly": lambda plan, t: plan(t // 2),
    "125 times too slowly": lambda plan, t: plan(t // 125),
    "restarted at step 1,200": lambda plan, t: plan(np.where(t < 1200, t, t - 1200)),
    "never moved": lambda plan, t: np.full(len(t), plan(50)),
    "scaled by 1.02": lambda plan, t: 1.02 * plan(t),
    "scaled by 8.": lambda plan, t: 8 * plan(t),
    "to 0.5 times the plan, and again": lambda plan, t: plan(t) * 0.5 ** np.digitize(t, [700, 900]),
    "stopped at about step 1,": lambda plan, t: plan(np.minimum(t, 1500)),
    "300 steps behind": lambda plan, t: plan(np.where(t < 1400, t, t - 300)),
}
STYLES = [(1, 0, "{!r}"), (10, 1, "{:.8g}"), (50, 1, "{:.3e}"), (25, 0, "{:.2e}")]


def logged(rate_at, every, lag, style, **facts):
    steps = np.arange(every, TOTAL + 1, every)
    return Log(steps, [float(style.format(x)) for x in rate_at(steps - lag).tolist()], **facts)


class CheckTest(parameterized.TestCase):
    @parameterized.parameters(*PLANS)
    def test_sound_runs_pass(self, name):
        for style in [*STYLES, (10, -1, "{:.1e}"), (10, 1, "{:.6f}")]:
            report = check(PLANS[name], logged(PLANS[name], *style))
            self.assertEqual((report.ok, report.notes), (True, ()), style)

    @parameterized.product(name=list(PLANS), words=list(FAULTS))
    def test_each_fault_gets_its_diagnosis(self, name, words):
        for style in STYLES:
            report = check(PLANS[name], logged(lambda t: FAULTS[words](PLANS[name], t), *style))
            self.assertFalse(report)
            self.assertIn(words, report.cause, style)

    def test_the_first_step_that_differs(self):
        plan = PLANS["cosine"]
        report = check(plan, logged(lambda t: plan(t) * np.where(t < 1234, 1, 0.1), 1, 1, "{!r}"))
        self.assertEqual(report.first_step, 1235)
        self.assertIn("cut at step 1,235, to 0.1 times", str(report))

    def test_short_rates_are_not_taken_for_rounded_ones(self):
        steps = np.arange(0, 1000, 100)
        log = Log(steps, np.round(s.Linear(1e-3, 0, 1000)(steps), 4))
        self.assertIn("scaled by 0.98", check(s.Linear(1.02e-3, 0, 1000), log).cause)
        self.assertFalse(check(s.Constant(0.102), Log(steps, np.full(10, 0.1))))

    def test_a_gross_fault_in_a_short_run_is_not_taken_for_skips(self):
        plan, steps = s.warmup_stable_decay(0.1, 40, 0, 5), np.arange(40)
        self.assertIn("never moved", check(plan, Log(steps, np.full(40, 0.1))).cause)

    def test_skips_and_an_unfinished_run_are_noted(self):
        steps = np.arange(10, 1500, 10)
        rates = PLANS["cosine"](steps - 4 - (steps > 600) - 2 * (steps > 900))
        report = check(PLANS["cosine"], Log(steps, rates))
        self.assertRegex(str(report), r"OK.*\n.*6 steps behind.*\n.*step 1,490 of 2,000")
        self.assertEqual(report.error, 0)

    @parameterized.product(
        ({"total": 1000, "word": "shorter"}, {"total": 4000, "word": "longer"}), refit=[True, False]
    )
    def test_another_length(self, total, word, refit):
        steps = np.arange(10, total + 1, 10)
        taken = s.warmup_cosine(3e-4, total if refit else TOTAL, 100)
        report = check(PLANS["cosine"], Log(steps, taken(steps - 1), total_steps=total))
        self.assertIn(f"planned {word} than the schedule", report.cause)

    def test_another_schedule_is_named(self):
        taken = s.warmup_linear(3e-4, TOTAL, 100)
        self.assertIn(repr(taken), check(PLANS["cosine"], logged(taken, *STYLES[1])).cause)

    @parameterized.parameters(*PLANS)
    def test_rows_by_epoch(self, name):
        plan, epochs = PLANS[name], np.arange(16)
        for steps in (125 * epochs, 125 * epochs + 124, 125 * epochs + 125):
            self.assertIn(
                "125 steps an epoch", str(check(plan, Log(epochs, plan(steps), unit="epoch")))
            )
        scaled = Log(epochs, 1.02 * plan(steps - 1), unit="epoch")
        self.assertIn("scaled by 1.02", check(plan, scaled).cause)
        slow = Log(epochs, plan(epochs), unit="epoch")
        self.assertIn("125 times too slowly", check(plan, slow, steps_per_epoch=125).cause)

    def test_epochs_that_end_inside_a_merged_update(self):
        plan, epochs = s.warmup_cosine(0.1, 20 * 391 // 4, 100), np.arange(20)
        log = Log(epochs, plan((epochs + 1) * 391 // 4 - 1), unit="epoch")
        self.assertRegex(str(check(plan, log)), "OK.*\n.*97.75 steps an epoch")

    def test_plot_lays_a_log_by_epoch_over_the_plan(self):
        steps = 125 * np.arange(1, 17)
        log = Log(np.arange(16), PLANS["cosine"](steps - 1), unit="epoch")
        line, dots = s.plot(s.warmup_cosine(3e-4, warmup_steps="5%"), log).axes[0].lines
        self.assertEqual((line.get_xdata()[-1], dots.get_xdata().tolist()), (TOTAL, steps.tolist()))

    def test_a_plan_in_shares(self):
        recipe = s.warmup_cosine(3e-4, warmup_steps="5%")
        log, epochs = logged(PLANS["cosine"], 30, 1, "{!r}"), np.arange(16)
        by_epoch = Log(epochs, PLANS["cosine"](125 * epochs + 124), unit="epoch")
        for report in (check(recipe, log), check(recipe, by_epoch)):
            self.assertEqual((report.ok, report.schedule), (True, PLANS["cosine"]))
        unfinished = Log(log.steps[:20], log.rates[:20])
        self.assertTrue(check(recipe, unfinished, total_steps=TOTAL))
        with self.assertRaisesRegex(ValueError, "total_steps=N"):
            check(recipe, unfinished)


if __name__ == "__main__":
    absltest.main()
