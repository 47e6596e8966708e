"""Schedules drive real torch and Paddle optimizers, and LARS is Paddle's."""

import io
import itertools
import subprocess
import sys

import keras
import numpy as np
import paddle
import torch
from absl.testing import absltest, parameterized

from lr_decay.adapters.paddle import PaddleScheduler
from lr_decay.adapters.torch import TorchScheduler
from lr_decay.optimizers import Strategy, build_optimizer
from lr_decay.schedules import Cosine

SCHEDULE = Cosine(0.5, 10).warmup(3)
RATES = SCHEDULE(np.arange(10))


def torch_sgd(*rates):
    groups = [{"params": [torch.zeros((), dtype=torch.float64)], "lr": rate} for rate in rates]
    return torch.optim.SGD(groups)


def torch_moves(optimizer, scheduler, count):
    weights, moves = [group["params"][0] for group in optimizer.param_groups], []
    for _ in range(count):
        for weight in weights:
            weight.zero_().grad = -torch.ones_like(weight)
        optimizer.step()
        scheduler.step()
        moves.append([weight.item() for weight in weights])
    return np.array(moves)


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


class TorchTest(parameterized.TestCase):
    def test_groups_keep_their_ratios(self):
        optimizer = torch_sgd(0.01, torch.tensor(0.001, dtype=torch.float64), 0.0)
        scheduler = TorchScheduler(optimizer, SCHEDULE)
        np.testing.assert_allclose(
            torch_moves(optimizer, scheduler, 5), np.outer(RATES[:5], [1, 0.1, 0])
        )
        optimizer.add_param_group(torch_sgd(0.02).param_groups[0])
        np.testing.assert_allclose(torch_moves(optimizer, scheduler, 3)[1:, 3], 2 * RATES[6:8])

    @parameterized.parameters(
        [order]
        for size in (1, 2)
        for order in itertools.permutations(["scheduler", "optimizer"], size)
        if "scheduler" in order
    )
    def test_state_loads_in_any_order(self, order):
        def pair():
            optimizer = torch_sgd(1.0, 0.5)
            return {"optimizer": optimizer, "scheduler": TorchScheduler(optimizer, SCHEDULE)}

        saved, fresh = pair(), pair()
        stale = through_a_file(saved["optimizer"].state_dict())
        torch_moves(*saved.values(), 5)
        states = {"optimizer": stale, "scheduler": through_a_file(saved["scheduler"].state_dict())}
        for name in order:
            fresh[name].load_state_dict(states[name])
        np.testing.assert_allclose(torch_moves(*fresh.values(), 5), np.outer(RATES[5:], [1, 0.5]))

    def test_last_epoch_needs_no_initial_lr(self):
        optimizer = torch_sgd(1.0)
        scheduler = TorchScheduler(optimizer, SCHEDULE, last_epoch=3)
        np.testing.assert_allclose(torch_moves(optimizer, scheduler, 2)[:, 0], RATES[4:6])

    def test_resumes_inside_sequential_lr_after_its_turn(self):
        def pair():
            optimizer, lr = torch_sgd(1.0), torch.optim.lr_scheduler
            parts = [TorchScheduler(optimizer, SCHEDULE), lr.ExponentialLR(optimizer, 0.5)]
            return optimizer, lr.SequentialLR(optimizer, parts, [4])

        saved, fresh = pair(), pair()
        np.testing.assert_allclose(torch_moves(*saved, 6)[:, 0], [*RATES[:4], 1, 0.5])
        for old, new in zip(saved, fresh):
            new.load_state_dict(through_a_file(old.state_dict()))
        np.testing.assert_allclose(torch_moves(*fresh, 2)[:, 0], [0.25, 0.125])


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


class ImportTest(parameterized.TestCase):
    @parameterized.parameters("torch", "paddle")
    def test_adapter_does_not_import_tensorflow(self, name):
        code = f"import sys, lr_decay; lr_decay.adapters.{name}; print('tensorflow' in sys.modules)"
        self.assertEqual(
            subprocess.check_output([sys.executable, "-c", code]).split()[-1], b"False"
        )

    def test_a_missing_extra_is_named(self):
        code = "import sys; sys.modules['torch'] = None; import lr_decay.adapters.torch"
        result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        self.assertIn("lr_decay's 'torch' extra", result.stderr)


if __name__ == "__main__":
    absltest.main()
