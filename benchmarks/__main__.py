"""Times every interface beside its fastest peer. Name a group or group.benchmark to run only it."""

import importlib
import logging
import os
import statistics
import sys
import warnings

GROUPS = ["functions", "calls", "binding", "updates", "fits", "steppers", "tools", "logs"]


def main(names: list[str]) -> None:
    if unknown := {name.split(".")[0] for name in names} - set(GROUPS):
        sys.exit(f"Unknown groups {sorted(unknown)}. Choose from: {', '.join(GROUPS)}.")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    print("ratio = the peer's cost / ours, so above 1 we are ahead.")
    for group, _, only in (name.partition(".") for name in names or GROUPS):
        module = importlib.import_module(f"benchmarks.{group}")
        for benchmark in [getattr(module, only)] if only else module.BENCHMARKS:
            print(f"\n{benchmark.__doc__}")
            ratios = []
            for row in benchmark():
                print(row, flush=True)
                ratios.append(row.ratio)
            mean = statistics.geometric_mean(ratios)
            print(f"  => geometric mean {mean:.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


main(sys.argv[1:])
