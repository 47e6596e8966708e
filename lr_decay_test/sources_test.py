"""From the words of a command line to schedules."""

import contextlib
import tempfile
from pathlib import Path

from absl.testing import absltest, parameterized

from lr_decay import config
from lr_decay.cli import sources
from lr_decay.schedules import Constant, Linear, warmup_cosine

OPTIMIZER = """
name: momentum
total_steps: 10ep
learning_rate: {type: warmup_cosine, peak: 1, warmup_steps: 10%}
momentum: {type: linear, start: 0.95, end: 0.85, steps: 30%}
strategy: {gradient_merge_steps: 2}
lr_multipliers:
  head: 10
  backbone: {type: linear, start: 0, end: 1, steps: 2ep}
"""


class SourcesTest(parameterized.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        Path("o.yaml").write_text(OPTIMIZER)
        config.save(warmup_cosine(1, warmup_steps="10%"), "r.yaml")

    def test_an_optimizers_file_gives_every_schedule_in_it(self):
        runs = sources.read_all(["o.yaml", "steps_per_epoch=10", "peak=2"], None)
        self.assertEqual(
            [(run.name, run.schedule, run.steps) for run in runs],
            [
                ("learning_rate", warmup_cosine(2, 100, 10), 100),
                ("momentum", Linear(0.95, 0.85, 30), 100),
                ("lr_multipliers[backbone]", Linear(0, 1, 20), 100),
            ],
        )

    def test_a_plain_rate_is_shown_for_as_long_as_the_settings_move(self):
        momentum = "{type: linear, start: 1, end: 0, steps: 30}"
        Path("o.yaml").write_text(f"{{name: sgd, learning_rate: 0.5, momentum: {momentum}}}")
        self.assertEqual(sources.read_all(["o.yaml"], None)[0][:2], (Constant(0.5), 30))

    @parameterized.parameters(
        (["r.yaml"], "2k"),
        (["r.yaml", "total_steps=2000"], None),
        (["r.yaml", "steps_per_epoch=100"], "20ep"),
        (["r.yaml", "total_steps=2B tokens", "tokens_per_step=1M"], None),
    )
    def test_ways_to_give_the_runs_length(self, words, steps):
        (run,) = sources.read_all(words, steps)
        self.assertEqual(run[:2], (warmup_cosine(1, 2000, 200), 2000))

    @parameterized.parameters(
        (["r.yaml"], None, "needs the run's total_steps. Add total_steps=N after r.yaml"),
        (["o.yaml"], None, "total_steps='10ep' needs .* Add steps_per_epoch=N"),
        (["constant", "learning_rate=1"], "3ep", "a run of 3ep needs its steps_per_epoch"),
    )
    def test_a_missing_size_is_named(self, words, steps, message):
        self.assertRaisesRegex(ValueError, message, sources.read_all, words, steps)

    def test_a_plan_may_stay_unbound(self):
        self.assertEqual(
            sources.read_plan(["r.yaml", "steps_per_epoch=5"]),
            (warmup_cosine(1, warmup_steps="10%"), {"steps_per_epoch": 5}),
        )


if __name__ == "__main__":
    absltest.main()
