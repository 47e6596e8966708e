"""Configs and the command."""

import subprocess
import sys
from pathlib import Path

from keras.optimizers import schedules as stock

from benchmarks.timing import Row, compare
from lr_decay import config, schedules

RECIPE = Path(__file__).parents[1] / "examples" / "recipe.yaml"
TABLE = [sys.executable, "-m", "lr_decay", "table", str(RECIPE)]


def round_trip():
    """A schedule to a dict and back, beside Keras's serialize and deserialize"""
    table = list(range(2000)), [0.1] * 2001
    for case, ours, theirs in [
        ("cosine", schedules.Cosine(0.1, 900), stock.CosineDecay(0.1, 900)),
        (
            "2,000 boundaries",
            schedules.PiecewiseConstant(*table),
            stock.PiecewiseConstantDecay(*table),
        ),
    ]:
        yield compare(
            case,
            lambda ours=ours: config.from_dict(config.to_dict(ours)),
            {"Keras": lambda theirs=theirs: stock.deserialize(stock.serialize(theirs))},
        )


def _run(*command):
    return lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def command_start():
    """lr-decay table of 10 steps, beside python -c "import numpy" """
    yield compare(
        "table", _run(*TABLE, "--steps=10"), {"numpy": _run(sys.executable, "-c", "import numpy")}
    )


def table_memory():
    """Peak memory of a table of 10**7 steps, beside one of 10**5"""
    # From a small parent, since a child starts with its parent's peak.
    parent = (
        "import resource, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)"
    )
    long, short = (
        float(subprocess.check_output([sys.executable, "-c", parent, *TABLE, f"--steps={steps}"]))
        for steps in (10**7, 10**5)
    )
    yield Row("table", long, "10**5 steps", short, "MB")


BENCHMARKS = [round_trip, command_start, table_memory]
