"""The `lr-decay` command, and the sampling behind its pictures."""

import contextlib
import csv
import io
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from absl.testing import absltest, parameterized

from lr_decay import cli, config, schedules
from lr_decay.schedules import sampling
from lr_decay_test import gallery

COMMAND = [sys.executable, "-m", "lr_decay"]
LINE = "linear start=1 end=0 steps=4"


def run(line, encoding="utf-8"):
    output, errors = io.TextIOWrapper(io.BytesIO(), encoding), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        status = cli.main(line.split())
    output.seek(0)
    return status, output.read(), errors.getvalue()


class CommandTest(parameterized.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def test_table(self):
        self.assertEqual(
            run(f"table {LINE}")[1], "step,learning_rate\n0,1.0\n1,0.75\n2,0.5\n3,0.25\n"
        )
        self.assertEqual(
            run(f"table {LINE} --steps 7 --every=3")[1].split()[1:], ["0,1.0", "3,0.25", "6,0.0"]
        )

    def test_table_of_a_file_with_an_override(self):
        Path("r.yaml").write_text(
            "{type: cosine, learning_rate: 1, decay_steps: 2ep, total_steps: 4ep}"
        )
        _, *rows = csv.reader(run("table r.yaml steps_per_epoch=10000")[1].splitlines())
        steps, rates = np.array(rows, float).T
        np.testing.assert_array_equal(steps, np.arange(40_000))
        np.testing.assert_array_equal(rates, schedules.Cosine(1, 20_000)(steps))

    def test_table_of_an_optimizers_file(self):
        Path("o.yaml").write_text(
            "{name: sgd, total_steps: 2, learning_rate: {type: warmup_cosine, peak: 1}}"
        )
        self.assertEqual(run("table o.yaml warmup_steps=100%")[1].split()[1:], ["0,0.0", "1,0.5"])

    def test_show(self):
        status, text, _ = run(
            "show warmup_cosine peak=3e-4 total_steps=1e9 warmup_steps=10 end=1e-5"
        )
        self.assertEqual(status, 0)
        self.assertRegex(text, r"warmup +0 +9 +0 +0.00027\ncosine +10 +999,999,999 +0.0003 +1e-05")
        self.assertIn("peak   0.0003 at step 10\nfinal  1e-05 after 1,000,000,000 steps", text)
        self.assertGreater(sum("\u2800" < character <= "\u28ff" for character in text), 30)

    @parameterized.named_parameters(gallery.SCHEDULES.items())
    def test_show_takes_every_schedule(self, schedule):
        config.save(schedule, "s.json")
        status, text, errors = run("show s.json --steps 200")
        self.assertEqual((status, errors), (0, ""))
        self.assertIn(f"peak   {schedule(np.arange(201)).max():.4g} at", text)
        self.assertGreater(sampling.run_length(schedule), 40)

    def test_plot(self):
        self.assertEqual(run(f"plot {LINE} constant learning_rate=0.5 --log -o both.svg")[0], 0)
        self.assertIn("constant learning_rate=0.5", Path("both.svg").read_text())
        self.assertEqual(run(f"plot {LINE}")[0], 0)
        self.assertStartsWith(Path("schedule.png").read_bytes(), b"\x89PNG")

    def test_show_and_plot_draw_every_schedule_of_an_optimizer(self):
        Path("o.yaml").write_text(
            "{name: sgd, total_steps: 100, learning_rate: {type: warmup_cosine, peak: 1},"
            " momentum: {type: linear, start: 0.95, end: 0.85, steps: 30%}}"
        )
        self.assertRegex(run("show o.yaml")[1], r"(?s)learning_rate: warm.*momentum: Linear.*0.85")
        self.assertEqual(run("plot o.yaml -o o.svg")[0], 0)
        self.assertRegex(Path("o.svg").read_text(), "(?s)learning rate.*momentum")

    def test_an_ascii_curve_where_braille_cannot_be_printed(self):
        text = run(f"show {LINE}", "cp1252")[1]
        self.assertTrue(text.isascii() and "?" not in text and text.count(".") > 50, text)

    def test_version_and_a_commands_help(self):
        self.assertRegex(run("--version")[1], r"lr-decay \d+\.\d+")
        self.assertRegex(run("check --help")[1], "(?s)Exits with 0.*--rate-column")

    def test_check(self):
        Path("log.csv").write_text("step,eta\n1,1\n2,0.75\n3,0.5\n4,0.25\n")
        status, text, _ = run(f"check {LINE} log.csv --rate-column eta -o both.svg")
        self.assertEqual((status, text[:3], Path("both.svg").exists()), (0, "OK:", True))
        status, text, _ = run("check log.csv linear start=2 end=0 steps=4 --rate-column eta")
        self.assertEqual((status, "scaled by 0.5" in text, text.count("x")), (1, True, 5))
        self.assertIn("planned longer", run(f"check {LINE} log.csv --rate-column eta --steps 9")[1])
        self.assertEqual(run(f"plot {LINE} log.csv --rate-column eta -o both.svg")[0], 0)
        self.assertIn("log.csv", Path("both.svg").read_text())
        status, _, errors = run(f"check {LINE} log.csv")
        self.assertEqual((status, "'eta'. Name its column with --rate-column" in errors), (2, True))

    def test_show_writes_the_recipe_of_a_log(self):
        recipe = "warmup_cosine peak=3e-4 total_steps=5000 warmup_steps=400"
        Path("log.csv").write_text(run(f"table {recipe} --every 50")[1])
        self.assertIn("largest error in 100 rates", run("show log.csv -o found.yaml")[1])
        self.assertEqual(config.load("found.yaml"), schedules.warmup_cosine(3e-4, 5000, 400))
        self.assertEqual(run("check found.yaml log.csv")[0], 0)

    def test_a_closed_stdout_is_quiet_and_keeps_the_verdict(self):
        Path("log.csv").write_text("step,lr\n1,9\n2,9\n")
        command = shlex.join([*COMMAND, "check", *LINE.split(), "log.csv"])
        result = subprocess.run(f"{command} >&-", shell=True, stderr=subprocess.PIPE)
        self.assertEqual((result.returncode, result.stderr), (1, b""))

    def test_help_lists_types_and_arguments(self):
        self.assertRegex(run("--help")[1], r"cosine +learning_rate decay_steps \[alpha=0.0\]")

    @parameterized.parameters(
        ("", "give a command"),
        ("shwo cosine", "Did you mean 'show'"),
        ("show", "give a file, or a type"),
        ("show cosin", "Did you mean 'cosine'"),
        ("show missing.yaml", "missing.yaml: No such file"),
        ("show peak=1", "must follow a file or a type"),
        (f"show {LINE} start=2", "start is given twice"),
        (f"show {LINE} {LINE}", "takes one schedule"),
        (f"show {LINE} --log", "show does not take --log"),
        (f"table {LINE} --every 0", "every"),
        (f"table {LINE} --steps -1", "--steps must be"),
        (f"plot {LINE} -o s.txt", "must end in .png or .svg"),
        (f"plot {LINE} -o nowhere/s.png", "No such file"),
        (f"check {LINE}", "takes a schedule and a log"),
        (f"check {LINE} missing.csv", "missing.csv: No such file"),
        (f"show {LINE} -o s.yaml", "only with a log"),
        ("show own --import no_such_module", "no_such_module"),
    )
    def test_a_mistake_is_one_line_and_a_failure(self, line, message):
        status, output, errors = run(line)
        self.assertEqual((status, output, errors.count("\n")), (2, "", 1))
        self.assertIn(message, errors)

    def test_a_closed_pipe_ends_quietly_and_no_framework_was_loaded(self):
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], "table", *LINE.split()]
        with open("errors", "w") as errors:
            process = subprocess.Popen(
                [*command, "--steps=1e15"], stdout=subprocess.PIPE, stderr=errors
            )
            self.assertEqual(process.stdout.readline(), b"step,learning_rate\n")
            process.stdout.close()
            self.assertEqual(process.wait(), 0)
        lines = Path("errors").read_text().splitlines()
        self.assertEqual({line.split(":")[0] for line in lines}, {"import time"})
        loaded = {line.split()[-1] for line in lines}
        self.assertEmpty(loaded & {"tensorflow", "keras", "jax", "torch", "matplotlib"})

    def test_a_users_own_schedule(self):
        line = "table half_life learning_rate=1 steps=1 --steps 3 --import lr_decay_test.gallery"
        output = subprocess.check_output([*COMMAND, *line.split()], cwd=Path(__file__).parents[1])
        self.assertEqual(output.split()[1:], [b"0,1.0", b"1,0.5", b"2,0.25"])


class SamplingTest(absltest.TestCase):
    def test_a_long_run_shows_its_warmup_and_every_restart(self):
        steps, rates = sampling.sample(schedules.CosineRestarts(1.0, 10).warmup(3), 10**12)
        restarts = [3 + 10 * (2**index - 1) for index in range(37)]
        self.assertEqual(rates[0], 0)
        self.assertContainsSubset(restarts, steps[rates == 1])
        self.assertLess(len(steps), 5000)

    def test_a_fast_cycle_fills_its_band(self):
        _, rates = sampling.sample(schedules.Cyclic(0.0, 1.0, 512), 2**30, columns=100)
        self.assertGreaterEqual((rates > 0.99).sum(), 100)
        self.assertGreaterEqual((rates < 0.01).sum(), 100)

    def test_a_one_step_spike(self):
        spike = schedules.PiecewiseConstant([123_456_788, 123_456_789], [0.1, 1.0, 0.1])
        self.assertEqual(sampling.sample(spike * schedules.Constant(1), 10**9)[1].max(), 1.0)

    def test_a_schedule_draws_itself_in_a_notebook(self):
        self.assertStartsWith(gallery.SCHEDULES["own"]._repr_png_(), b"\x89PNG")


if __name__ == "__main__":
    absltest.main()
