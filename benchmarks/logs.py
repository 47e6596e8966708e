"""Checking and identifying logs, beside parsing them."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, compare
from lr_decay import analysis, schedules


def _plan(rows):
    return schedules.warmup_cosine(3e-4, rows, rows // 20)


def _write(path, rates):
    """A log with a row for each step, and the columns of a `Trainer` run."""
    noise = np.random.default_rng(0).random((len(rates), 2)).tolist()
    rows = [
        {"epoch": n / 977, "grad_norm": norm, "learning_rate": rate, "loss": loss, "step": n}
        for n, (rate, (norm, loss)) in enumerate(zip(rates.tolist(), noise), 1)
    ]
    with open(path, "w", newline="") as file:
        if path.suffix == ".json":
            json.dump({"log_history": rows}, file, indent=2)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            csv.writer(file).writerows([rows[0], *map(dict.values, rows)])
    return path


def _parse(path):
    """Every cell as a number, with the standard library."""
    with open(path) as file:
        if path.suffix == ".json":
            return json.load(file)
        if path.suffix == ".jsonl":
            return [json.loads(line) for line in file]
        rows = csv.reader(file)
        return next(rows), [list(map(float, row)) for row in rows]


def _runs(rows):
    plan, steps = _plan(rows), np.arange(rows)
    yield "sound", plan(steps)
    yield "restarted", plan(steps % (rows * 6 // 10))
    yield "plateau", schedules.warmup_stable_decay(3e-4, rows, 500, "20%", "1-sqrt")(steps)


def beside_parsing():
    """A log of 100,000 rows from its file, beside the standard library parsing that file"""
    plan = _plan(10**5)
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("json", "jsonl", "csv"):
            for run, rates in _runs(10**5):
                path = _write(Path(folder, f"log.{suffix}"), rates)
                parse = {"parse": lambda path=path: _parse(path)}
                case = f"{suffix}, {run}"
                yield compare(f"check {case}", lambda p=path: analysis.check(plan, p), parse, 3)
                yield compare(f"identify {case}", lambda p=path: analysis.identify(p), parse, 3)


def _cost(*arguments):
    """The CPU seconds and peak megabytes of a command, from a parent that is small."""
    parent = (
        "import resource, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL);"
        "u = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(u.ru_utime + u.ru_stime, u.ru_maxrss)"
    )
    command = [sys.executable, "-c", parent, sys.executable, "-m", "lr_decay", *map(str, arguments)]
    seconds, kilobytes = map(float, subprocess.check_output(command).split())
    return seconds, kilobytes / 1e3


def growth():
    """The command on 30 rows, beside a second; on a million rows, beside ten times 100,000"""
    with tempfile.TemporaryDirectory() as folder:
        costs = {}
        for rows in (30, 10**5, 10**6):
            path = _write(Path(folder, "log.csv"), _plan(rows)(np.arange(rows)))
            plan = ["warmup_cosine", "peak=3e-4", f"total_steps={rows}", "warmup_steps=5%"]
            costs["check", rows], costs["show", rows] = (
                _cost("check", *plan, path),
                _cost("show", path),
            )
    for command in ("check", "show"):
        yield Row(f"{command}, start", costs[command, 30][0], "a second", 1.0, "s")
        for unit, start, some, many in zip(
            ("s", "MB"), *(costs[command, n] for n in (30, 10**5, 10**6))
        ):
            yield Row(
                f"{command}, past its start", many - start, "10 x 10**5", 10 * (some - start), unit
            )


BENCHMARKS = [beside_parsing, growth]
