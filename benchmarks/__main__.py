"""Times every interface beside its fastest peer. Name groups to run only those."""

import importlib
import os
import statistics
import sys

GROUPS = ["functions", "calls", "updates", "steppers", "tools"]


def main(groups: list[str]) -> None:
    if unknown := set(groups) - set(GROUPS):
        sys.exit(f"Unknown groups {sorted(unknown)}. Choose from: {', '.join(GROUPS)}.")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    print("ratio = the peer's cost / ours, so above 1 we are ahead.")
    for group in groups or GROUPS:
        for benchmark in importlib.import_module(f"benchmarks.{group}").BENCHMARKS:
            print(f"\n{benchmark.__doc__}")
            ratios = []
            for row in benchmark():
                print(row, flush=True)
                ratios.append(row.ratio)
            mean = statistics.geometric_mean(ratios)
            print(
                f"  => geometric mean {mean:.2f}, lowest {min(ratios):.2f}, highest {max(ratios):.2f}"
            )


main(sys.argv[1:])
