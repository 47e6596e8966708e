"""`read_log` on files as programs, spreadsheets and people write them."""

import json
import tempfile
from pathlib import Path

import numpy as np
from absl.testing import absltest, parameterized

from lr_decay.analysis import Log, read_log
from lr_decay.analysis.reading.table import MAX_BYTES

NAN = np.nan
STEPS, RATES, LOSSES = [500, 1000, 1500], [0.5, 0.25, 1.25e-05], [2.5, NAN, 1.125]
CSV = "step,lr,loss\n500,0.5,2.5\n1000,0.25,\n1500,1.25e-05,1.125\n"
ROWS = [
    {"step": 500, "lr": 0.5, "loss": 2.5},
    {"step": 1000, "lr": 0.25},
    {"step": 1500, "lr": 1.25e-5, "loss": 1.125},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAME = {
    "plain": CSV,
    "no_last_line_end": CSV.strip(),
    "windows": b"\xef\xbb\xbf" + CSV.replace("\n", "\r\n").encode(),
    "utf16": CSV.replace(",", "\t").encode("utf-16"),
    "capitals": CSV.replace("step,lr,loss", " Step , Learning Rate , LOSS"),
    "german": "Step;LR;Loss\n500;0,5;2,5\n1.000;0,25;\n1.500;1,25E-05;1,125\n",
    "thousands": CSV.replace("1000", '"1,000"').replace("1500", '"1,500"'),
    "title": "Learning rate, run 7\n\n" + CSV.replace("\n1000", "\n,,\n\n1000") + "\nEnd of run\n",
    "aligned": "step   lr  loss\n 500  0.5  2.5\n1000  0.25  nan\n1500  1.25e-05  1.125\n",
    "resumed": CSV.replace("1000,", "1000,0.9,\nstep,lr,loss\n1000,"),
    "cut_off_row": CSV + "2000,0.1",
    "cut_off_exponent": "step,loss,lr\n500,2.5,.5\n1000,,.25\n1500,1.125,1.25e-05\n2000,1,1.1e-0",
    "missing_marks": CSV.replace("0.25,", "0.25,NA"),
    "tracker": CSV.replace("step,lr,loss", "Step,a - train/lr,a - train/loss"),
    "one_value_to_a_row": "key,value,step\nlr,.5,500\nlr,.25,1000\nlr,1.25e-5,1500\n"
    "loss,2.5,500\nloss,1.125,1500\n",
    "json_lines": LINES,
    "json_lines_of_an_old_mac": LINES.replace("\n", "\r"),
    "json_lines_cut_off": LINES + '{"step": 2000, "l',
    "json_lines_nested": LINES.replace('"lr": ', '"train": {"lr": [').replace("5,", "5]},")
    .replace("0.25}", "0.25]}}"),
    "json_list": json.dumps(ROWS, indent=1),
    "json_columns": json.dumps({"step": STEPS, "lr": RATES, "loss": LOSSES}),
    "trainer_state": json.dumps({"log_history": [*ROWS, {"step": 1500, "train_loss": 9}]}),
}  # fmt: skip


class ReadLogTest(parameterized.TestCase):
    def setUp(self):
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory()), "log")

    def read(self, content, **names):
        self.path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(self.path, **names)

    def assert_is_the_log(self, log):
        np.testing.assert_array_equal([log.steps, log.rates, log.losses], [STEPS, RATES, LOSSES])

    @parameterized.named_parameters(SAME.items())
    def test_reads_the_same(self, content):
        self.assert_is_the_log(self.read(content))

    def test_objects(self):
        for source in (ROWS, {"global_step": STEPS, "lr": np.array(RATES), "loss": LOSSES}):
            self.assert_is_the_log(read_log(source))
        self.assertEqual(read_log({"loss": LOSSES, "lr": RATES}).unit, "epoch")

    def test_prefers_the_validation_loss_and_takes_names(self):
        text = "t,eta,loss,val_loss,max_steps\n1,.5,3,4,90\n2,.25,2,,90\n3,.125,1,2,90\n"
        log = self.read(text, step="t", rate="ETA")
        np.testing.assert_array_equal([log.rates, log.losses], [[0.5, 0.25, 0.125], [4, NAN, 2]])
        self.assertEqual((log.validation, log.total_steps), (True, 90))
        self.assertFalse(self.read(text, step="t", loss="loss").validation)

    def test_groups_with_one_rate_are_not_ambiguous(self):
        log = self.read("step,lr-SGD/pg1,lr-SGD/pg2,lr-SGD/pg1-momentum\n1,.5,.5,.9\n")
        self.assertEqual(log.rates.tolist(), [0.5])

    @parameterized.parameters("0.0", "3e-05")
    def test_a_short_last_rate_with_no_line_end_is_whole(self, last):
        text = "step,lr\n" + "".join(f"{step},{(5 - step) / 7}\n" for step in range(5))
        self.assertEqual(self.read(f"{text}5,{last}").rates[5], float(last))

    def test_a_file_cut_anywhere_gives_whole_rows_or_a_message(self):
        rates = np.random.default_rng(0).uniform(1e-5, 9e-5, 12)
        text = "step,lr\n" + "".join(f"{step},{rate:.6e}\n" for step, rate in enumerate(rates))
        for end in range(len(text) // 2, len(text)):
            found = self.read(text[:end]).logged_rates()[1]
            np.testing.assert_allclose(found, rates[: len(found)], rtol=1e-6)

    @parameterized.parameters(
        ("", "is empty"),
        ("step,lr\n", "no rows yet"),
        ("1,0.5\n2,0.25\n", "found no header"),
        ("step,accuracy\n1,0.5\n", "no learning rate among the columns 'step', 'accuracy'"),
        ("step,lr/a,lr/b\n1,0.5,0.1\n", "could be 'lr/a', 'lr/b'. Name one with rate="),
        ("step,lr,lr\n1,0.5,0.1\n", "rate could be"),
        ("t,lr\n10,.5\n20,.4\n30,.3\n", "step could be 't'"),
        ("step,lr\n1,0.5\n2,half\n", "row 2 has 'half' under 'lr'"),
        ("step,lr\n1,0,5\n", "3 cells, but the header has 2"),
        ("step,lr\n-1,0.5\n", "between 0 and"),
        (LINES.replace("0.25", "?"), "line 2 is not valid JSON"),
        (json.dumps({"log_history": ROWS}, indent=1)[:-20], "breaks off"),
        ("// run 7\n" + LINES, "line 1 is not valid JSON"),
        (LINES.replace("1.125}", "1.125,}"), "line 3 is not valid JSON"),
        ('{"a":' * 10**5, "nested too deeply"),
        ('{"log_history": [3]}', "neither a list of rows"),
        ("PK\x03\x04\0\0\x08\x08\0", "not a text file"),
    )
    def test_a_mistake_is_one_line(self, content, message):
        with self.assertRaisesRegex(ValueError, rf"\A\S+log: .*{message}.*\Z"):
            self.read(content)

    def test_a_huge_file_is_refused_unread(self):
        with open(self.path, "wb") as file:
            file.truncate(MAX_BYTES + 1)
        with self.assertRaisesRegex(ValueError, "512 MiB at most"):
            read_log(self.path)
        with self.assertRaisesRegex(ValueError, "10,000,000 lines at most"):
            self.read("lr\n" + "1\n" * 10**7)

    def test_mistakes_in_memory(self):
        with self.assertRaisesRegex(ValueError, "2 rates for 3 steps"):
            Log(STEPS, RATES[:2])
        with self.assertRaisesRegex(TypeError, "A log is a path"):
            read_log(3)
        with self.assertRaisesRegex(ValueError, "holds no learning rate"):
            Log(STEPS, losses=LOSSES).logged_rates()


if __name__ == "__main__":
    absltest.main()
