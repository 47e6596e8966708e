"""Any nest, through any sequence of actions, has the weights of a model in plain Python.

SEQUENCES sets how many sequences are drawn.
"""

import copy
import dataclasses
import math
import os
import tempfile

import hypothesis
import keras
import numpy as np
from absl.testing import absltest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from lr_decay.keras import FitToRun, ReduceOnPlateau, set_schedule
from lr_decay.optimizers import Strategy, build_optimizer
from lr_decay.schedules import Constant, Linear
from lr_decay_test import probe

# Each schedule, and its formula for a run of `total` updates. No two agree at any step.
RATES = {
    "line": (Linear(0.5, 0.1, 8), lambda t, total: 0.5 - 0.05 * min(t, 8)),
    "rise": (Linear(0.01, 0.09, 4), lambda t, total: 0.01 + 0.02 * min(t, 4)),
    "constant": (Constant(0.125), lambda t, total: 0.125),
    "share": (Linear(0.73, 0.62, "100%"), lambda t, total: 0.73 - 0.11 * min(t / total, 1)),
}
MOMENTA = {
    "fixed": (0.5, lambda t: 0.5),
    "cycled": (Linear(0.8, 0.2, 6), lambda t: 0.8 - 0.1 * min(t, 6)),
}
FACTORS = {
    "none": (None, lambda t: 1),
    "half": (0.5, lambda t: 0.5),
    "thaw": (Constant(0).then(Constant(2), 2).then(Constant(0), 5), lambda t: 2 * (2 <= t < 5)),
}
DECAY, RUN_BATCHES = 0.1, 24
ROUTES = ["keras", "copy", "weights", "tree", *["tf"] * (keras.backend.backend() == "tensorflow")]


@dataclasses.dataclass(frozen=True)
class Program:
    rate: str
    offset: object
    momentum: str
    factor: str
    merge: int
    clips: bool
    scales: bool

    def model(self, compiled, frozen):
        x = keras.Input([2])
        halves = probe.Probe(name="a")(x[:, :1]), probe.Probe(name="b")(x[:, 1:])
        model = keras.Model(x, keras.layers.Add()(halves), name="model")
        factor = FACTORS[self.factor][0]
        optimizer = build_optimizer(
            "sgd",
            RATES[self.rate][0],
            max_grad_norm=1.5 if self.clips else None,
            weight_decay=DECAY,
            strategy=Strategy(self.merge, self.scales and {"initial_scale": 8.0}),
            momentum=MOMENTA[self.momentum][0],
            lr_multipliers=factor and {"^b/": factor},
            offset=self.offset,
        )
        optimizer.build(model.weights)
        model.get_layer("a").trainable = not frozen
        model.compile(optimizer, probe.negated, run_eagerly=not compiled)
        return model


DRAWS = {
    "rate": st.sampled_from(sorted(RATES)),
    "offset": st.sampled_from([None, None, "saved", 0, 3]),
    "momentum": st.sampled_from(sorted(MOMENTA)),
    "factor": st.sampled_from(sorted(FACTORS)),
    "merge": st.integers(1, 3),
    "clips": st.booleans(),
    "scales": st.booleans(),
}


class Reference:
    """SGD with momentum, as the manual describes it."""

    def __init__(self, program):
        self.program, self.rate = program, program.rate
        self.step = program.offset if isinstance(program.offset, int) else 0
        self.weights, self.velocity, self.window = [0.0, 0.0], [0.0, 0.0], []
        self.cuts, self.has_best, self.total, self.frozen = 1.0, False, None, False

    def batch(self, x):
        self.window.append([0 if self.frozen else -x[0], -x[1]])
        if len(self.window) < self.program.merge:
            return
        trained = [1] if self.frozen else [0, 1]
        gradient, self.window = np.mean(self.window, axis=0), []
        if self.program.clips:
            gradient *= 1.5 / max(1.5, math.hypot(*gradient[trained]))
        factors = [1, FACTORS[self.program.factor][1](self.step)]
        momentum = MOMENTA[self.program.momentum][1](self.step)
        for i in trained:
            rate = RATES[self.rate][1](self.step, self.total) * self.cuts * factors[i]
            self.velocity[i] = momentum * self.velocity[i] - rate * gradient[i]
            self.weights[i] += (self.velocity[i] - self.weights[i] * DECAY * rate) * (rate > 0)
        self.step += 1

    def resume(self, program):
        """Whether `program` can go on from here."""
        if (program.rate, program.offset) == (self.program.rate, self.program.offset):
            pass
        elif isinstance(program.offset, int):
            self.rate, self.step, self.total = program.rate, program.offset, None
            self.cuts, self.has_best = 1.0, False
        elif program.offset or program.rate in ("constant", self.rate) or self.step == 0:
            self.rate = program.rate
        else:
            return False
        self.program, self.window = program, self.window if program.merge > 1 else []
        return True


class Training(RuleBasedStateMachine):
    @initialize(program=st.builds(Program, **DRAWS), compiled=st.sampled_from([0, 0, 0, 1]))
    def start(self, program, compiled):
        self.reference, self.compiled = Reference(program), compiled
        self.model, self.can_thaw = program.model(compiled, frozen=False), True

    def train(self, model, x):
        if self.compiled:
            model.train_on_batch(np.float32([x]), np.zeros((1, 1)))
        else:
            scale, variables = model.optimizer.scale_loss(1.0), model.trainable_variables
            gradients = [keras.ops.multiply(np.float32(-value), scale) for value in x]
            model.optimizer.apply(gradients[-len(variables) :], variables)

    def size_the_run(self):
        reference = self.reference
        if reference.rate == "share" and reference.total is None:
            reference.total = reference.step + RUN_BATCHES // reference.program.merge
            fit_to_run = FitToRun(RUN_BATCHES, verbose=False)
            self.model.fit(np.ones((1, 2)), np.ones((1, 1)), verbose=0, callbacks=[fit_to_run])
            reference.batch([1, 1])

    @rule(batches=st.lists(st.tuples(*[st.sampled_from([-1, 0.5, 2])] * 2), min_size=1, max_size=3))
    def update(self, batches):
        self.size_the_run()
        for x in batches:
            self.train(self.model, x)
            self.reference.batch(x)

    @precondition(lambda self: self.reference.program.scales)
    @rule()
    def overflow(self):
        self.size_the_run()
        self.train(self.model, [1, np.inf])

    @rule()
    def plateau(self):
        self.size_the_run()
        callback = ReduceOnPlateau("score", 0.5, patience=1, mode="min")
        callbacks = keras.callbacks.CallbackList([callback], model=self.model)
        callbacks.on_train_begin()
        callbacks.on_epoch_end(0, {"score": 1.0})
        self.reference.cuts *= 0.5 if self.reference.has_best else 1
        self.reference.has_best = True

    @rule(rate=DRAWS["rate"])
    def change_the_schedule(self, rate):
        set_schedule(self.model, RATES[rate][0])
        self.reference.rate = rate

    @precondition(lambda self: self.can_thaw)
    @rule(frozen=st.booleans())
    def freeze_and_recompile(self, frozen):
        self.model.get_layer("a").trainable, self.reference.frozen = not frozen, frozen
        self.model.compile(self.model.optimizer, probe.negated, run_eagerly=not self.compiled)

    @rule(route=st.sampled_from(ROUTES), changes=st.fixed_dictionaries({}, optional=DRAWS))
    def save_and_load(self, route, changes):
        self.size_the_run()
        reference = self.reference
        if route in ("keras", "copy"):
            self.model = (
                self.through_a_keras_file() if route == "keras" else copy.deepcopy(self.model)
            )
            if reference.frozen:  # Keras builds the optimizer without the frozen layer.
                self.can_thaw, reference.velocity[0] = False, 0.0
                reference.window = [[0, b] for _, b in reference.window]
            return
        program = dataclasses.replace(reference.program, **changes)
        model = program.model(self.compiled, reference.frozen)
        self.copy_state(route if self.can_thaw else "weights", model)
        if reference.resume(program):
            self.model, self.can_thaw = model, True
        else:
            with np.testing.assert_raises_regex(ValueError, 'offset=0 .* offset="saved"'):
                self.train(model, [1, 1])

    def through_a_keras_file(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(f"{folder}/m.keras")
            return keras.saving.load_model(f"{folder}/m.keras")

    def copy_state(self, route, model):
        with tempfile.TemporaryDirectory() as folder:
            if route == "weights":
                self.model.save_weights(f"{folder}/m.weights.h5")
                model.load_weights(f"{folder}/m.weights.h5")
            elif route == "tree":
                model.set_state_tree(self.model.get_state_tree("numpy_array"))
            else:
                import tensorflow as tf

                path = tf.train.Checkpoint(model=self.model).write(f"{folder}/m")
                tf.train.Checkpoint(model=model).read(path).expect_partial()

    @invariant()
    def has_the_references_weights(self):
        np.testing.assert_allclose(self.model.get_weights(), self.reference.weights, 1e-5, 1e-5)


class StateMachineTest(absltest.TestCase):
    def test_any_sequence(self):
        settings = hypothesis.settings(
            max_examples=int(os.environ.get("SEQUENCES", 15)),
            stateful_step_count=12,
            deadline=None,
            derandomize=True,
            database=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        run_state_machine_as_test(Training, settings=settings)


if __name__ == "__main__":
    absltest.main()
