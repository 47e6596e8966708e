"""Runs the Keras tests on another back end. A process has one, so each file gets its own."""

import os
import subprocess
import sys
from pathlib import Path

FILES = [
    *("fine_tuning", "fit_to_run", "keras_callbacks", "keras_schedule", "optimizers"),
    *("saved_files", "saved_state", "state_machine", "wrappers"),
]


def assert_passes(test, backend, file):
    result = subprocess.run(
        [sys.executable, "-m", f"lr_decay_test.{file}_test"],
        env={**os.environ, "KERAS_BACKEND": backend},
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    test.assertEqual(result.returncode, 0, result.stderr)
    test.assertRegex(result.stderr, r"Ran [1-9]\d* tests? in .*\n\nOK\n")
