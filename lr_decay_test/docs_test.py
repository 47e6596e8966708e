"""The manual's snippets and the examples run."""

import contextlib
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from absl.testing import absltest, parameterized

from lr_decay_test.processes import python

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


class DocsTest(parameterized.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        Path("examples").symlink_to(ROOT / "examples")

    @parameterized.parameters(page for page in PAGES if blocks(page, "python"))
    def test_python_snippets(self, page):
        Path("page.py").write_text("\n".join(blocks(page, "python")))
        python("page.py")

    @parameterized.parameters(page for page in PAGES if blocks(page, "console"))
    def test_commands_print_what_is_shown(self, page):
        for exchange in "".join(blocks(page, "console")).split("$ lr-decay ")[1:]:
            command, _, shown = exchange.partition("\n")
            words = [sys.executable, "-m", "lr_decay", *shlex.split(command)]
            result = subprocess.run(words, capture_output=True, text=True)
            self.assertEqual(result.returncode, shown.startswith("MISMATCH"), result.stderr)
            self.assertStartsWith(result.stdout, shown)

    def test_links_and_the_quoted_recipe(self):
        self.assertEqual(blocks("README.md", "yaml"), [Path("examples/recipe.yaml").read_text()])
        for page in PAGES:
            for target in re.findall(r"\]\((?!https:)([^)#]+)", (ROOT / page).read_text()):
                self.assertTrue(((ROOT / page).parent / target).exists(), f"{page}: {target}")

    @parameterized.parameters(
        ("train_digits", r"(?s)1 +0\.195 .*10 +2\.55e-06 +9[5-9].*10 +2\.55e-06 +9[5-9].*Wrote"),
        ("resume_digits", r"(?s)cut .*Cooling.*Killed by signal 9.*step 572.*run: True"),
        (
            "fine_tune_digits",
            r"(?s)5 to 9: 9[5-9].* 0.893( +0.000){3}\n +3 +0.19 +0.858( +(?!0.000)\S+){3}\n",
        ),
        ("resnet_recipe", r"accuracy 9[4-9].*\nSame rates: True\nSame weights: True"),
        ("forgetful_resume", r"Wrote out/resumed_run.csv"),
        ("two_devices", r"Test accuracy: 9[5-9]"),
    )
    def test_example(self, name, expected):
        self.assertRegex(python(f"examples/{name}.py"), expected)


if __name__ == "__main__":
    absltest.main()
