"""Schedules drive real Paddle optimizers, and LARS is Paddle's."""

import subprocess
import sys

import keras
import numpy as np
import paddle
from absl.testing import absltest, parameterized

from lr_decay.adapters.paddle import PaddleScheduler
from lr_decay.optimizers import Strategy, build_optimizer
from lr_decay.schedules import Cosine
from lr_decay.stateful import ReduceOnPlateau

SCHEDULE = Cosine(0.5, 10).warmup(3)
RATES = SCHEDULE(np.arange(10))


def zero_parameter():
    zero = paddle.nn.initializer.Constant(0.0)
    return paddle.create_parameter([1], "float32", default_initializer=zero)


class PaddleTest(parameterized.TestCase):
    def test_dynamic_mode_and_resume(self):
        weight, values, state = zero_parameter(), [0.0], None
        for _ in range(2):
            scheduler = PaddleScheduler(SCHEDULE)
            optimizer = paddle.optimizer.SGD(scheduler, [weight])
            if state:
                optimizer.set_state_dict(state)
            for _ in range(5):
                (-weight).sum().backward()
                optimizer.step()
                optimizer.clear_grad()
                scheduler.step()
                values.append(weight.item())
            state = optimizer.state_dict()
        np.testing.assert_allclose(np.diff(values), RATES, rtol=0, atol=1e-6)

    def test_a_plateau_scheduler_drives_it_across_a_resume(self):
        weight, values, state = zero_parameter(), [0.0], None
        for direct in (False, True):
            plateau = ReduceOnPlateau(1.0, factor=0.5, patience=1)
            scheduler = PaddleScheduler(plateau)
            optimizer = paddle.optimizer.SGD(scheduler, [weight])
            if state:
                optimizer.set_state_dict(state)
            for _ in range(4):
                (-weight).sum().backward()
                optimizer.step()
                optimizer.clear_grad()
                (plateau if direct else scheduler).step(1.0)
                values.append(weight.item())
            state = optimizer.state_dict()
        self.assertEqual(np.diff(values).tolist(), [1, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.125])

    def test_sizes_and_last_epoch(self):
        scheduler = PaddleScheduler(Cosine(0.5, "2ep").warmup(3), 3, steps_per_epoch=5)
        self.assertEqual(scheduler(), RATES[4])
        scheduler.step(8)
        self.assertEqual(scheduler(), RATES[8])

    def test_static_mode(self):
        paddle.enable_static()
        self.addCleanup(paddle.disable_static)
        main, startup, scheduler = (
            paddle.static.Program(),
            paddle.static.Program(),
            PaddleScheduler(SCHEDULE),
        )
        with paddle.static.program_guard(main, startup):
            loss = -zero_parameter().sum()
            paddle.optimizer.SGD(scheduler).minimize(loss)
        executor, losses = paddle.static.Executor(paddle.CPUPlace()), []
        executor.run(startup)
        for _ in range(11):
            losses.append(executor.run(main, fetch_list=[loss])[0].item())
            scheduler.step()
        np.testing.assert_allclose(-np.diff(losses), RATES, rtol=0, atol=1e-6)

    @parameterized.parameters((1.0, 0.05, 0.0), (1.0, 0.05, 0.5), (0.0, 0.05, 0.0), (1.0, 0.0, 0.0))
    def test_lars_matches_paddles(self, size, decay, epsilon):
        rng = np.random.default_rng(0)
        start, gradients = (
            np.float32(size * rng.normal(size=5)),
            np.float32(rng.normal(size=(8, 5))),
        )
        gradients[3] = 0
        ours = keras.Variable(start)
        lars = {"coefficient": 0.1, "decay": decay, "epsilon": epsilon}
        optimizer = build_optimizer("momentum", SCHEDULE.shift(1), strategy=Strategy(lars=lars))
        theirs, velocity = paddle.to_tensor(start), paddle.zeros([5])
        for gradient, rate in zip(gradients, RATES[1:]):
            optimizer.apply([keras.ops.array(gradient)], [ours])
            paddle._legacy_C_ops.lars_momentum(
                *([theirs], [paddle.to_tensor(gradient)], [velocity]),
                *([paddle.to_tensor([rate], "float32")], [theirs], [velocity]),
                *("mu", 0.9, "lars_coeff", 0.1, "lars_weight_decay", [decay]),
                *("multi_precision", False, "epsilon", epsilon, "rescale_grad", 1.0),
            )
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=0, atol=1e-6)
        self.assertGreater(np.abs(ours.numpy() - start).max(), 0.05)

    def test_does_not_import_tensorflow(self):
        code = "import sys, lr_decay; lr_decay.adapters.paddle; print('tensorflow' in sys.modules)"
        output = subprocess.check_output([sys.executable, "-c", code])
        self.assertEqual(output.split()[-1], b"False")


if __name__ == "__main__":
    absltest.main()
