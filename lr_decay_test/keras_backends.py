"""Runs the Keras tests on another back end. A process has one, so each file gets its own."""

import os
import subprocess
import sys
from pathlib import Path

MODULES = [
    *("fine_tuning_test", "fit_to_run_test", "keras_callbacks_test", "keras_schedule_test"),
    *("optimizers_test", "saved_files_test", "saved_state_test", "state_machine_test"),
    "wrappers_test",
]


def assert_passes(test, backend, module, **environment):
    result = subprocess.run(
        [sys.executable, "-m", f"lr_decay_test.{module}"],
        env={**os.environ, "KERAS_BACKEND": backend, **environment},
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    test.assertEqual(result.returncode, 0, result.stderr)
    test.assertRegex(result.stderr, r"Ran [1-9]\d* tests? in .*\n\nOK")
    if os.environ.get("LR_DECAY_NO_SKIPS"):
        test.assertNotIn("OK (skipped", result.stderr)
    return result.stderr
