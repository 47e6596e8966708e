"""Measures forecasts on public runs. Run `python -m benchmarks.forecasts FOLDER`."""

import argparse
import itertools
import time
import timeit

import numpy as np
from scipy import optimize, stats

from benchmarks import loss_curves
from lr_decay import analysis, schedules
from lr_decay_test import loss_law


def report_accuracy(answers):
    """Prints how near the forecasts came. `answers` are pairs of a task and its Forecast."""
    print("Luo et al.'s split: mean absolute error over the six other curves")
    errors = []
    for task, forecast in answers:
        if task.kind == "split":
            curves = [forecast.losses(r.schedule, r.steps) - r.losses for r in task.targets]
            errors.append(np.mean([np.abs(curve).mean() for curve in curves]))
            print(f"  {task.model:<8}{errors[-1]:.4f}")
    print(f"  {'mean':<8}{np.mean(errors):.4f}")

    print("\nFinal losses of other runs, averaged over choices of pilots")
    columns = ["choices", "error", "worst", "in range", "width", "rank", "lowest", "pick", "worst"]
    print(f"  {'':22}", *(f"{column:>8}" for column in columns))
    for source, kind in sorted({(task.source, task.kind) for task, _ in answers}):
        chosen = [
            answer for answer in answers if (answer[0].source, answer[0].kind) == (source, kind)
        ]
        print(f"  {f'{source}, {kind}':<22}", *(f"{cell:>8}" for cell in _cells(chosen)))
    print(f"  {'all':<22}", *(f"{cell:>8}" for cell in _cells(answers)))
    print("  rank: Spearman's correlation among five or more schedules of one length")
    print(
        "  pick: how far the schedule forecast to be best ended above the best of them", flush=True
    )


def _cells(answers):
    errors, held, widths, ranks, picks = [], [], [], [], []
    for task, forecast in answers:
        finals = [forecast.final(run.schedule, int(run.steps[-1]) + 1) for run in task.targets]
        loss, low, high = np.transpose(finals)
        truth = np.array([run.losses[-1] for run in task.targets])
        errors.append(np.abs(loss - truth))
        held.append(np.mean((low <= truth) & (truth <= high)))
        widths.append(np.mean(high - low))
        lengths = np.array([run.length for run in task.targets])
        for alike in (lengths == length for length in set(lengths)):
            if alike.sum() >= 5:
                ranks.append(stats.spearmanr(loss[alike], truth[alike]).statistic)
                picks.append(truth[alike][loss[alike].argmin()] - truth[alike].min())
    yield from [len(answers), f"{np.mean([*map(np.mean, errors)]):.4f}"]
    yield from [f"{max(map(max, errors)):.4f}", f"{np.mean(held):.0%}", f"{np.mean(widths):.3f}"]
    if ranks:
        yield from [f"{np.mean(ranks):.2f}", f"{min(ranks):.2f}"]
        yield from [f"{np.mean(picks):.4f}", f"{max(picks):.4f}"]


def report_gains(answers):
    """Prints how often `gain` picks between two runs of one length, and how often rightly."""
    outcomes = []
    for task, forecast in answers:
        for one, other in itertools.combinations(task.targets, 2):
            if one.steps[-1] == other.steps[-1]:
                _, low, high = forecast.gain(one.schedule, other.schedule, int(one.steps[-1]) + 1)
                truth, called = other.losses[-1] - one.losses[-1], low * high > 0
                outcomes.append([low <= truth <= high, called, called and low * truth < 0])
    held, called, wrong = np.sum(outcomes, axis=0)
    print(f"\nDifferences between two runs of one length: {len(outcomes)} pairs")
    print(f"  {held / len(outcomes):.0%} in range, {called} called, {wrong} called wrongly")


def report_speed(task):
    """Times the three pilots of Luo et al.'s split, and made-up runs of two lengths."""
    print("\nCPU seconds. A fit includes its back-test, and a suggestion is for 3 times the length")
    print(f"  {'':46}{'fit':>8}{'suggest':>9}")
    ours = _time_ours([run.log for run in task.pilots])
    theirs = _time_direct_sum(task.pilots)
    rows = {"Luo et al.'s three pilots": ours, "the same, summed over every step": theirs}
    for length, count in [(24_000, 200), (10**6, 200), (10**6, 10**6)]:
        rows[f"three runs of {length:,} steps, {count:,} rows"] = _time_ours(
            _made_up(length, count)
        )
    for name, (fit, suggestion) in rows.items():
        print(f"  {name:<46}{fit:8.2f}{suggestion:9.2f}")
    print(f"  {'the direct sum / ours':<46}{theirs[0] / ours[0]:8.0f}{theirs[1] / ours[1]:9.0f}")


def _seconds(call, repeats):
    return np.median(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeats))


def _time_ours(logs):
    length = 3 * int(max(log.steps[-1] for log in logs))
    forecast = analysis.forecast(logs)
    schedule = forecast.suggest(length)
    fit = _seconds(lambda: analysis.forecast(logs).final(schedule, length), repeats=5)
    return fit, _seconds(lambda: forecast.suggest(length), repeats=5)


def _time_direct_sum(runs):
    """The paper's seven parameters by the same solver, then the same choices of decay."""

    def errors(logarithms):
        law = loss_law.Law(*np.exp(logarithms))
        return np.concatenate([np.log(law.losses(r.schedule, r.steps) / r.losses) for r in runs])

    def fit():
        optimize.least_squares(errors, np.log(loss_law.Law()[:7]), loss="huber", f_scale=1e-3)

    def suggest(length=72_000):
        shapes, ends = ["linear", "cosine", "1-sqrt"], [0, 0.02, 0.1]
        for part, shape, end in itertools.product(range(1, 21), shapes, ends):
            decay = min(part * length // 20, length - 2160)
            schedule = schedules.warmup_stable_decay(1, length, 2160, decay, shape, end)
            loss_law.Law().final(schedule, length)

    return _seconds(fit, repeats=1), _seconds(suggest, repeats=1)


def _made_up(length, rows):
    steps = np.arange(1, rows + 1) * length // rows - 1
    logs = []
    for seed, (decay, shape) in enumerate([("95%", "cosine"), ("20%", "linear"), ("5%", "1-sqrt")]):
        schedule = schedules.warmup_stable_decay(3e-4, length, "2%", decay, shape, end=3e-5)
        curve = loss_law.Law(A=24 * (length / 24_000) ** 0.45).log(schedule, length, rows=200)
        noise = np.random.default_rng(seed).normal(0, 0.002 if rows == 200 else 0.05, rows)
        losses = np.interp(steps, curve.steps, curve.losses) + noise
        logs.append(analysis.Log(steps, schedule(steps), losses))
    return logs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the folder that holds luo/ and schaipp/")
    tasks = loss_curves.read_tasks(parser.parse_args().folder)
    answers = [(task, analysis.forecast([run.log for run in task.pilots])) for task in tasks]
    report_accuracy(answers)
    report_gains(answers)
    if splits := [task for task in tasks if task.kind == "split"]:
        report_speed(splits[0])


if __name__ == "__main__":
    main()
