"""`lr-decay forecast`, on logs that the direct sum made."""

import contextlib
import io
import re
import shlex
import tempfile
from pathlib import Path

import numpy as np
from absl.testing import absltest, parameterized

from lr_decay import cli, config, schedules
from lr_decay_test.loss_law import Law

LAW = Law(B=0.2, gamma=0.0, nu=0.7, rho=0.7)
PILOTS = {
    "cosine": schedules.warmup_cosine(3e-4, warmup_steps=400, end=3e-5),
    "cooldown": schedules.warmup_stable_decay(3e-4, "100%", 400, "30%", "1-sqrt"),
    "constant": schedules.Constant(3e-4).warmup(400),
}


class ForecastCommandTest(parameterized.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        for name, schedule in PILOTS.items():
            log = LAW.log(schedule.bind(8000), 8000, noise=0.0005)
            rows = np.c_[log.steps, log.rates, log.losses]
            np.savetxt(f"{name}.csv", rows, "%.7g", ",", header="step,lr,val_loss", comments="")

    def forecast(self, line, status=0):
        """What the command prints, with lines that it wrapped joined again."""
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            self.assertEqual(cli.main(["forecast", *shlex.split(line)]), status, output.getvalue())
        self.table = {
            name: float(loss)
            for name, loss in re.findall(r"^(.*?) +(\d\.\d+)  \S+ to ", output.getvalue(), re.M)
        }
        return " ".join(output.getvalue().split())

    def test_ranks_recipes_candidates_and_the_suggestion(self):
        mine = "warmup_linear peak=3e-4 warmup_steps=2%"
        text = self.forecast(f"cosine.csv cooldown.csv {mine} --steps 24k")
        self.assertRegex(text, r"2 runs at a peak rate of 0.0003, .* mean error of 0.00.*back-test")
        self.assertContainsSubset(
            ["suggestion", mine, "cosine to 10%", "pilot 2's shape"], self.table
        )
        self.assertEqual([*self.table.values()], sorted(self.table.values()))
        truth = LAW.final(PILOTS["cosine"].bind(24_000), 24_000)
        self.assertAlmostEqual(self.table["cosine to 10%"], truth, delta=0.02)
        self.assertIn("too small to call", text)

    def test_the_steps_saved_are_real(self):
        text = self.forecast("cosine.csv constant.csv --steps 24000")
        found = re.search(r"saves about ([\d,]+) steps .* range of ([\d,]+) to ([\d,]+)", text)
        _, fewest, most = (int(number.replace(",", "")) for number in found.groups())
        goal = LAW.final(PILOTS["cosine"].bind(24_000), 24_000)
        for saved, sign in [(fewest, -1), (most, 1)]:
            self.forecast(f"cosine.csv constant.csv --steps {24_000 - saved} -o short.yaml")
            self.assertEqual(
                np.sign(LAW.final(config.load("short.yaml"), 24_000 - saved) - goal), sign
            )

    def test_writes_the_recipe_and_the_picture(self):
        text = self.forecast("cooldown.csv --steps 24000 -o next.yaml -o curves.svg")
        self.assertIn(repr(config.load("next.yaml")), text)
        self.assertIn("the pilot's shape", Path("curves.svg").read_text())

    def test_finishes_a_run_under_way(self):
        text = self.forecast("cooldown.csv --finish constant.csv --steps 10000 -o rest.json")
        self.assertIn("lower than the run as it is", text)
        finish, taken = config.load("rest.json"), np.arange(79, 8000, 80)
        np.testing.assert_allclose(finish(taken), PILOTS["constant"](taken), rtol=1e-5)
        self.assertLess(finish(9999), 1e-5)

    def test_constant_pilots(self):
        self.assertIn("cannot know what a decay gains", self.forecast("constant.csv --steps 24000"))
        self.assertEqual([*self.table], ["the pilot's shape"])

    @parameterized.parameters(
        ("--steps 100", "give the logs"),
        ("cosine.csv", "give --steps"),
        ("cosine.csv --steps 5ep", "--steps-per-epoch"),
        ("cosine.csv --steps 100", "inside the pilots' warmup"),
        ("absent.csv --steps 9000", "absent.csv: No such file"),
        ("cosine.csv --steps 9000 -o a.txt", "--output must end in"),
        ("cosine.csv mine.yaml --steps 9000 -o mine.yaml", "would overwrite mine.yaml"),
        ("cosine.csv warmup_cosine peak=1e-3 --steps 9000", "peak=1e-3: .*peak rate is 0.001"),
        ("constant.csv --steps 9000 -o next.yaml", "no suggestion to write"),
        ("cooldown.csv --finish constant.csv --steps 8000", "no room for a decay"),
    )
    def test_refusals(self, line, reason):
        self.assertRegex(self.forecast(line, status=2), f"lr-decay: .*{reason}")


if __name__ == "__main__":
    absltest.main()
