"""Skips, by name, the tests that need a framework which is not installed.

With LR_DECAY_NO_SKIPS set, as in CI, a skipped test fails the run.
"""

import importlib.util
import os
import re

import pytest

OPTIONAL = (
    "accelerate jax lightning optax orbax paddle pandas tensorboard tf_keras torch transformers"
)
MISSING = [name for name in OPTIONAL.split() if importlib.util.find_spec(name) is None]


def _skipped_if_a_package_is_missing(report):
    lacking = re.findall(r"No module named \\?'(\w+)", report.longreprtext) if report.failed else []
    if name := next((name for name in lacking if name in MISSING), None):
        report.outcome = "skipped"
        report.longrepr = (report.nodeid.partition("::")[0], 0, f"needs {name}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skipped_if_a_package_is_missing((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skipped_if_a_package_is_missing((yield))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("LR_DECAY_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
