"""The stateful schedulers against real Paddle."""

import inspect
import random

import numpy as np
import paddle
from absl.testing import absltest, parameterized

from lr_decay import stateful
from lr_decay_test.schedulers import NAMES, STEPS, build, rates


class PaddleParityTest(parameterized.TestCase):
    def test_has_all_seventeen(self):
        self.assertLen([name for name in NAMES if hasattr(paddle.optimizer.lr, name)], 17)

    @parameterized.parameters(NAMES)
    def test_signature(self, name):
        def listed(owner):
            parameters = inspect.signature(getattr(owner, name)).parameters.values()
            return [(parameter.name, parameter.default) for parameter in parameters]

        self.assertEqual(listed(stateful), listed(paddle.optimizer.lr))

    @parameterized.parameters(NAMES)
    def test_step_for_step(self, name):
        for seed in range(40):
            ours, theirs = build(name, seed), build(name, seed, paddle.optimizer.lr)
            wanted = rates(theirs, STEPS)
            np.testing.assert_allclose(rates(ours, STEPS), wanted, 0, 1e-12, err_msg=f"seed {seed}")
            self.assertIs(type(ours()), float)

    @parameterized.parameters(NAMES)
    def test_goes_on_from_paddles_state(self, name):
        for seed in range(8):
            at = random.Random(seed).randint(1, 40)
            paddles, resumed = build(name, seed, paddle.optimizer.lr), build(name, seed)
            rates(paddles, at)
            resumed.set_dict(paddles.state_dict())
            self.assertEqual(rates(resumed, 20), rates(build(name, seed), at + 20)[at:])

    @parameterized.parameters(NAMES)
    def test_settings_read_as_paddles(self, name):
        ours, theirs = build(name, 1), build(name, 1, paddle.optimizer.lr)
        settings = {*inspect.signature(type(theirs)).parameters, "base_lr", "max_lr", "gamma"}
        # Paddle fills these in with stand-ins of its own.
        settings -= {"PiecewiseDecay": {"base_lr"}, "CyclicLR": {"scale_mode"}}.get(name, set())
        for setting in settings & vars(theirs).keys():
            wanted = getattr(theirs, setting)
            if not callable(wanted):
                np.testing.assert_array_equal(getattr(ours, setting), wanted, err_msg=setting)

    def test_a_tensor_as_the_metric(self):
        for metric in (0.5, [0.5]):
            scheduler = stateful.ReduceOnPlateau(1.0)
            scheduler.step(paddle.to_tensor(metric))
            self.assertIs(type(scheduler.best), float)
            self.assertEqual(scheduler.best, 0.5)
        self.assertRaisesRegex(TypeError, "one number", scheduler.step, paddle.ones([2]))


if __name__ == "__main__":
    absltest.main()
