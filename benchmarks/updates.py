"""Keras optimizer updates on TensorFlow."""

import functools
import statistics

import keras
import numpy as np
import tensorflow as tf
from keras.optimizers import SGD, AdamW
from keras.optimizers import schedules as stock

from benchmarks.timing import Row, compare
from lr_decay import schedules
from lr_decay.keras import KerasSchedule
from lr_decay.optimizers import ScheduledOptimizer, Strategy, build_optimizer

OURS = schedules.warmup_cosine(1e-3, 52_000, 1300)
THEIRS = stock.CosineDecay(0.0, 50_700, warmup_target=1e-3, warmup_steps=1300)


@functools.cache
def _model(count):
    rng = np.random.default_rng(0)
    weights = [
        keras.Variable(rng.normal(size=(32, 32)), dtype="float32", name=f"group_{i % 12}_{i}")
        for i in range(count)
    ]
    return weights, [tf.Variable(np.float32(rng.normal(size=(32, 32)))) for _ in range(count)]


def _update(optimizer, count, mode):
    """One update of `count` variables, eagerly or as a graph."""
    variables, gradients = _model(count)
    optimizer.build(variables)

    def update():
        optimizer.apply([gradient.read_value() for gradient in gradients], variables)

    return update if mode == "eager" else tf.function(update).get_concrete_function()


def _rows(label, ours, peer, theirs, counts=(60, 600), calls=1):
    for count in counts:
        for mode in ("eager", "graph"):
            case, rows = f"{label}, {count} variables", []
            # Two builds of one graph differ in speed by up to 10%, so several pairs are built.
            for pair in range(1 if mode == "eager" else 4 if count > 100 else 8):
                order = slice(None, None, -1 if pair % 2 else 1)
                updates = [_update(make(), count, mode) for make in (ours, theirs)[order]][order]
                mine, other = (lambda u=u: [u() for _ in range(calls)] for u in updates)
                rounds = 15 if mode == "eager" and count > 100 else 41
                rows.append(compare(f"{case}, {mode}", mine, {peer: other}, rounds))
            cost = statistics.median(row.ours for row in rows)
            ratio = statistics.geometric_mean(row.ratio for row in rows)
            yield rows[0]._replace(ours=cost, theirs=cost * ratio)
        if calls == 1:
            sizes = [len(update.graph.get_operations()) for update in updates]
            yield Row(f"{case}, graph size", sizes[0], peer, sizes[1], "ops")


def control():
    """AdamW beside itself: the noise of this method"""
    return _rows("AdamW", AdamW, "itself", AdamW, [60])


def scheduled():
    """AdamW under ScheduledOptimizer with warmup and cosine, beside a constant rate"""
    return _rows("AdamW", lambda: ScheduledOptimizer(AdamW(), OURS), "constant", AdamW)


def keras_schedule_update():
    """The same, and KerasSchedule, beside AdamW with Keras's CosineDecay"""
    theirs = functools.partial(AdamW, THEIRS)
    yield from _rows("Scheduled", lambda: ScheduledOptimizer(AdamW(), OURS), "Keras", theirs, [60])
    yield from _rows("KerasSchedule", lambda: AdamW(KerasSchedule(OURS)), "Keras", theirs, [60])


def keras_schedule_call():
    """An eager KerasSchedule call, beside Keras's equivalent"""
    step, edges, values = SGD().iterations, [100, 200, 300], [0.1, 0.05, 0.01, 0.001]
    step.assign(2600)
    for ours, theirs in [
        (schedules.Exponential(0.1, 700, 0.9), stock.ExponentialDecay(0.1, 700, 0.9)),
        (schedules.PiecewiseConstant(edges, values), stock.PiecewiseConstantDecay(edges, values)),
        (schedules.Polynomial(0.1, 7000), stock.PolynomialDecay(0.1, 7000)),
        (schedules.InverseTime(0.1, 700, 0.9), stock.InverseTimeDecay(0.1, 700, 0.9)),
        (schedules.Cosine(0.1, 7000), stock.CosineDecay(0.1, 7000)),
        (schedules.CosineRestarts(0.1, 700), stock.CosineDecayRestarts(0.1, 700)),
        (OURS, THEIRS),
    ]:
        peer = {"Keras": functools.partial(theirs, step)}
        yield compare(type(ours).__name__, functools.partial(KerasSchedule(ours), step), peer)


def factory():
    """build_optimizer with no strategy, beside the same Keras optimizer built by hand"""
    yield from _rows(
        "sgd", lambda: build_optimizer("sgd", 0.1), "by hand", lambda: SGD(0.1), [6, 60]
    )
    yield from _rows(
        "adamw, clipped",
        lambda: build_optimizer("adamw", 1e-3, max_grad_norm=1.0, weight_decay=0.1),
        "by hand",
        lambda: AdamW(1e-3, weight_decay=0.1, global_clipnorm=1.0),
        [6, 60],
    )


def gradient_merge():
    """Four merged micro-batches, beside Keras's gradient_accumulation_steps"""
    ours = functools.partial(build_optimizer, "adamw", strategy=Strategy(gradient_merge_steps=4))
    theirs = functools.partial(AdamW, gradient_accumulation_steps=4)
    return _rows("AdamW", ours, "Keras", theirs, [6, 60], calls=4)


def _grouped():
    return build_optimizer(
        "adamw",
        OURS,
        weight_decay=schedules.Linear(0.1, 0.01, 52_000),
        beta_1=schedules.Linear(0.95, 0.85, 15_000),
        lr_multipliers={f"^group_{group}_": 0.8**group for group in range(12)},
    )


def _multi_optimizer():
    def one(group):
        rate = stock.CosineDecay(0.0, 50_700, warmup_target=0.8**group / 1e3, warmup_steps=1300)
        return AdamW(rate, weight_decay=0.1)

    others = {f"group_{group}_.*": one(group) for group in range(1, 12)}
    return keras.optimizers.MultiOptimizer(keras.optimizers.OptimizerMap(one(0), others))


def groups():
    """12 groups and two scheduled settings, beside one rate for all and Keras's MultiOptimizer"""
    one_rate = functools.partial(build_optimizer, "adamw", OURS, weight_decay=0.1)
    yield from _rows("AdamW", _grouped, "one rate", one_rate, [60, 300])
    yield from _rows("AdamW", _grouped, "MultiOptimizer", _multi_optimizer, [60])


def sparse():
    """SGD on 256 rows of a 1,000,000 x 64 table, in a graph, beside plain SGD"""
    table = keras.Variable(np.zeros((1_000_000, 64), "float32"), name="table")
    rng = np.random.default_rng(0)
    rows, values = tf.Variable(rng.integers(10**6, size=256)), tf.Variable(tf.ones((256, 64)))

    def update(optimizer):
        def apply():
            gradient = tf.IndexedSlices(values + 0, rows + 0, tf.constant([10**6, 64], tf.int64))
            optimizer.apply([gradient], [table])

        optimizer.build([table])
        return tf.function(apply).get_concrete_function()

    for case, options in {
        "a multiplier": {"lr_multipliers": {"table": 0.1}},
        "a scheduled multiplier": {"lr_multipliers": {"table": schedules.Linear(0, 1, 500)}},
        "max_grad_norm": {"max_grad_norm": 1.0},
    }.items():
        ours = update(build_optimizer("sgd", OURS, **options))
        yield compare(case, ours, {"plain": update(SGD(0.1))}, 41)


BENCHMARKS = [
    control,
    scheduled,
    keras_schedule_update,
    keras_schedule_call,
    factory,
    gradient_merge,
    groups,
    sparse,
]
