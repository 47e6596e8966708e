"""Gives a program a process of its own, forked from one that has done the slow imports."""

import contextlib
import io
import multiprocessing
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tensorflow", "keras", "matplotlib.figure", "sklearn.datasets"])


def _run_as_main(path, *arguments):
    sys.argv, sys.path = [path, *arguments], [str(Path(path).parent), *sys.path]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(path, run_name="__main__")
    return printed.getvalue()


def python(*command):
    """Runs a script with its arguments. Returns what it prints, or raises what it raises."""
    with ProcessPoolExecutor(1, FORKS) as process:
        return process.submit(_run_as_main, *map(str, command)).result()
