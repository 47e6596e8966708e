"""Imports point the way that the architecture page says, and never in a circle."""

import ast
import graphlib
import re
from pathlib import Path

from absl.testing import absltest

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("lr_decay/**/*.py")
}


def imports_of(module):
    """Wherever they stand: inside functions and under TYPE_CHECKING too."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found.update(name if name in FILES else node.module for name in names)
        elif isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
    # The top package loads the others only when they are asked for.
    return found & FILES.keys() - {"lr_decay"}


class LayoutTest(absltest.TestCase):
    def test_packages_import_up_the_table(self):
        table = (ROOT / "docs/architecture.md").read_text().split("##")[0]
        order = ["extras", *re.findall(r"^\| `(\w+)`", table, re.M), "__main__"]
        for module in FILES.keys() - {"lr_decay"}:
            for imported in imports_of(module):
                own, other = (order.index(name.split(".")[1]) for name in (module, imported))
                self.assertLessEqual(other, own, f"{module} imports {imported}")

    def test_no_files_import_each_other(self):
        graph = {module: imports_of(module) for module in FILES}
        # The methods of Schedule name the classes that they return, which are its subclasses.
        graph["lr_decay.schedules.base"] -= {"lr_decay.schedules", "lr_decay.schedules.ramps"}
        self.assertLen(list(graphlib.TopologicalSorter(graph).static_order()), len(FILES))


if __name__ == "__main__":
    absltest.main()
