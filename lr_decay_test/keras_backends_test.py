"""Runs the Keras tests on JAX and torch. A process has one back end, so each gets its own."""

import os
import subprocess
import sys
from pathlib import Path

from absl.testing import absltest, parameterized


class KerasBackendsTest(parameterized.TestCase):
    @parameterized.product(
        backend=["jax", "torch"],
        tests=[
            *("fine_tuning", "fit_to_run", "keras_callbacks", "keras_schedule", "optimizers"),
            *("saved_files", "saved_state", "state_machine", "wrappers"),
        ],
    )
    def test_passes(self, backend, tests):
        result = subprocess.run(
            [sys.executable, "-m", f"lr_decay_test.{tests}_test"],
            env={**os.environ, "KERAS_BACKEND": backend},
            cwd=Path(__file__).parents[1],
            capture_output=True,
            text=True,
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stderr, r"Ran [1-9]\d* tests?")


if __name__ == "__main__":
    absltest.main()
