"""Keras's torch step, where it is not plainly eager. `keras_on_torch_test` runs it."""

import keras
import torch
from absl.testing import absltest

from lr_decay.optimizers import build_optimizer
from lr_decay.schedules import Linear
from lr_decay_test import probe
from lr_decay_test.probe import assert_rates

LINE = Linear(1.0, 0.0, 10)


class StepTest(absltest.TestCase):
    def test_a_stateless_update_uses_the_given_state_and_leaves_the_optimizers(self):
        optimizer, weight = build_optimizer("sgd", LINE), keras.Variable(0.0)
        optimizer.build([weight])
        weights, state = [weight.value], [variable.value for variable in optimizer.variables]
        for _ in range(3):
            weights, state = optimizer.stateless_apply(state, [-keras.ops.ones(())], weights)
        assert_rates(probe.number(weights[0]), 1 + 0.9 + 0.8)
        self.assertEqual(probe.number(optimizer.iterations), 0)
        self.assertEqual(probe.number(optimizer.learning_rate), 1)

    def test_a_compiled_update_moves_on(self):
        model = probe.model(build_optimizer("sgd", LINE))
        model.optimizer.build(model.weights)
        update = torch.compile(
            probe.compiled_update(model.optimizer, model.weights), backend="eager"
        )
        for _ in range(3):
            update([-keras.ops.ones(())])
        assert_rates(probe.number(model.weights[0]), 1 + 0.9 + 0.8)


if __name__ == "__main__":
    absltest.main()
