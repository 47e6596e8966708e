"""The manual's snippets and the examples run, and imports point the way that the manual says."""

import ast
import contextlib
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from absl.testing import absltest, parameterized

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


class DocsTest(parameterized.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        Path("examples").symlink_to(ROOT / "examples")

    def python(self, *arguments):
        result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    @parameterized.parameters(page for page in PAGES if blocks(page, "python"))
    def test_python_snippets(self, page):
        Path("page.py").write_text("\n".join(blocks(page, "python")))
        self.python("page.py")

    @parameterized.parameters(page for page in PAGES if blocks(page, "console"))
    def test_commands_print_what_is_shown(self, page):
        for exchange in "".join(blocks(page, "console")).split("$ lr-decay ")[1:]:
            command, _, shown = exchange.partition("\n")
            self.assertStartsWith(self.python("-m", "lr_decay", *shlex.split(command)), shown)

    def test_links_and_the_quoted_recipe(self):
        self.assertEqual(blocks("README.md", "yaml"), [Path("examples/recipe.yaml").read_text()])
        for page in PAGES:
            for target in re.findall(r"\]\(([^)#]+)", (ROOT / page).read_text()):
                self.assertTrue(((ROOT / page).parent / target).exists(), f"{page}: {target}")

    @parameterized.parameters(
        ("train_digits", r"(?s)1 +0\.195 .*10 +2\.55e-06 +9[5-9].*10 +2\.55e-06 +9[5-9].*Wrote"),
        ("resume_digits", r"(?s)cut .*Interrupted.*cut .*uninterrupted run: True"),
        ("resnet_recipe", r"accuracy 9[4-9].*\nSame rates: True\nSame weights: True"),
        ("two_devices", r"Test accuracy: 9[5-9]"),
    )
    def test_example(self, name, expected):
        self.assertRegex(self.python(f"examples/{name}.py"), expected)

    def test_imports_point_one_way(self):
        table = (ROOT / "docs/architecture.md").read_text().split("##")[0]
        order = ["extras", *re.findall(r"^\| `(\w+)`", table, re.M)]
        for path in ROOT.glob("lr_decay/*/*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("lr_decay"):
                    package = f"{node.module}.{node.names[0].name}".split(".")[1]
                    self.assertLessEqual(order.index(package), order.index(path.parent.name), path)


if __name__ == "__main__":
    absltest.main()
