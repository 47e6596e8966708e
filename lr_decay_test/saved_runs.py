"""Small runs whose files, written by each released format, are kept under `saved/`.

As a program this writes them: `python -m lr_decay_test.saved_runs FOLDER`. Each run stops after a
plateau cut and inside a merge window. `reached.json` holds the weights that it then went on to.
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np

from lr_decay import config, schedules, stateful
from lr_decay.keras import KerasSchedule, ReduceOnPlateau, StepScheduler
from lr_decay.optimizers import (
    GradientMerge,
    MetaOptimizer,
    ScheduledOptimizer,
    Strategy,
    build_optimizer,
)
from lr_decay_test import probe

X = np.random.default_rng(0).normal(size=(10, 2)).astype("float32")
Y = X @ np.float32([[1], [-2]]) + 1
SAVED_AT, EPOCHS = 5, 8
DECAY = schedules.Cosine(0.1, 60).warmup(4, start=0.02)


@keras.saving.register_keras_serializable("lr_decay_test")
class Fading(MetaOptimizer):
    """A user's kind with state of its own."""

    white_list = (MetaOptimizer,)

    def __init__(self, inner_optimizer, name=None):
        super().__init__(inner_optimizer, name)
        self.strength = self.add_variable((), "ones", name="strength")

    def update(self, gradients, variables):
        self.strength.assign(self.strength * 0.9)
        super().update([gradient * self.strength for gradient in gradients], variables)


def plateau_scheduler():
    return stateful.ReduceOnPlateau(0.1, factor=0.5, patience=2)


def _everything(_):
    return build_optimizer(
        "adamw",
        DECAY,
        max_grad_norm=1.0,
        l2=0.01,
        exclude_from_weight_decay=["bias"],
        lr_multipliers={"kernel": 0.5},
        strategy=Strategy(3, loss_scale={"initial_scale": 8.0, "dynamic_growth_steps": 7}),
    )


OPTIMIZERS = {
    "scheduled": lambda _: ScheduledOptimizer(
        keras.optimizers.Adam(), DECAY, offset=3, weight_decay=schedules.Linear(0.5, 0.0, 50)
    ),
    "everything": _everything,
    "lars": lambda _: build_optimizer("momentum", DECAY, strategy=Strategy(2, lars=True)),
    "lamb": lambda _: build_optimizer("adam", DECAY, strategy=Strategy(2, lamb=True)),
    "number": lambda _: build_optimizer("rmsprop", 0.05),
    "own_kind": lambda _: build_optimizer("sgd", DECAY, strategy=Strategy(extra={Fading: True})),
    "scheduler": lambda s: build_optimizer("momentum", s, strategy=Strategy(2)),
    "mixed_float16": lambda _: build_optimizer("adam", DECAY),
    "merge_alone": lambda _: GradientMerge(keras.optimizers.SGD(0.05, momentum=0.5), 2),
    "keras_schedule": lambda _: keras.optimizers.SGD(KerasSchedule(DECAY), momentum=0.5),
}
SCHEDULES = {
    "composed": DECAY.then(schedules.CosineRestarts(0.1, 7), at=30).clip(max=0.09) * 0.5,
    "recipe": schedules.warmup_stable_decay(0.1, 100, 10, 20, "1-sqrt"),
}
SCHEDULERS = {
    "cosine": lambda: stateful.CosineAnnealingDecay(0.1, 20),
    "plateau": plateau_scheduler,
    "warmup": lambda: stateful.LinearWarmup(plateau_scheduler(), 2, 0.0, 0.1),
}


def policy(name):
    return "mixed_float16" if name == "mixed_float16" else "float32"


def new_model(name, scheduler):
    start = keras.initializers.Constant(0.5)
    layer = keras.layers.Dense(1, kernel_initializer=start, bias_initializer=start, name="head")
    model = keras.Sequential([keras.Input([2]), layer], name="model")
    model.compile(OPTIMIZERS[name](scheduler), "mse")
    return model


def train(name, model, scheduler, first, last):
    """Five batches to an epoch. The fourth epoch brings a cut, and the seventh another."""
    callbacks = [probe.Scores([1.0])]
    if name == "scheduler":
        callbacks.append(StepScheduler(scheduler, monitor="score"))
    elif name not in ("merge_alone", "keras_schedule"):
        callbacks.append(ReduceOnPlateau("score", 0.5, patience=3, mode="min", min_lr=0.02))
    model.fit(**probe.batched(X, Y, 2), initial_epoch=first, epochs=last, callbacks=callbacks)
    return np.concatenate([weight.ravel() for weight in model.get_weights()]).tolist()


def advance(scheduler, steps):
    rates = []
    for _ in range(steps):
        scheduler.step(*[1.0] * scheduler.takes_metric)
        rates.append(scheduler())
    return rates


def write(folder):
    import tensorflow as tf

    reached = {}
    for name in OPTIMIZERS:
        keras.backend.clear_session()
        keras.config.set_dtype_policy(policy(name))
        model = new_model(name, scheduler := plateau_scheduler())
        train(name, model, scheduler, 0, SAVED_AT)
        model.save(folder / f"{name}.keras")
        model.save_weights(folder / f"{name}.weights.h5")
        tf.train.Checkpoint(model=model, optimizer=model.optimizer).write(str(folder / name))
        tree = model.get_state_tree("numpy_array")
        plain = json.dumps(tree, default=lambda array: array.tolist(), separators=(",", ":"))
        (folder / f"{name}.tree.json").write_text(plain + "\n")
        reached[name] = train(name, model, scheduler, SAVED_AT, EPOCHS)
    for name, schedule in SCHEDULES.items():
        config.save(schedule, folder / f"{name}.yaml")
        reached[name] = schedule(np.arange(0, 110, 11)).tolist()
    for name, make in SCHEDULERS.items():
        advance(scheduler := make(), 7)
        (folder / f"{name}.state.json").write_text(json.dumps(scheduler.state_dict()) + "\n")
        tf.train.Checkpoint(scheduler=scheduler.trackable()).write(str(folder / name))
        reached[name] = advance(scheduler, 5)
    (folder / "reached.json").write_text(json.dumps(reached, indent=1) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    write(Path(sys.argv[1]))
