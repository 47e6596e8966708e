"""`convert` on every scheduler of torch."""

import torch
from absl.testing import absltest, parameterized
from torch.optim import lr_scheduler as stock

from lr_decay import convert, schedules
from lr_decay.adapters.torch import TorchScheduler
from lr_decay_test.converting import assert_reproduces

STEPS = 200
MAKERS = {
    "ChainedScheduler": lambda o: stock.ChainedScheduler(
        [stock.ConstantLR(o, 0.1, 20), stock.ExponentialLR(o, 0.99)]
    ),
    "ConstantLR": lambda o: stock.ConstantLR(o, total_iters=30),
    "CosineAnnealingLR": lambda o: stock.CosineAnnealingLR(o, 70, 0.01),
    "CosineAnnealingWarmRestarts": lambda o: stock.CosineAnnealingWarmRestarts(o, 20, 2, 0.001),
    "CyclicLR": lambda o: stock.CyclicLR(o, 0.01, 0.1, 20, 30, mode="triangular2"),
    "ExponentialLR": lambda o: stock.ExponentialLR(o, 0.97),
    "LambdaLR": lambda o: stock.LambdaLR(o, lambda t: 1 / (1 + t) ** 0.5),
    "LinearLR": lambda o: stock.LinearLR(o, total_iters=50),
    "MultiStepLR": lambda o: stock.MultiStepLR(o, [30, 80]),
    "MultiplicativeLR": lambda o: stock.MultiplicativeLR(o, lambda t: 0.98),
    "OneCycleLR": lambda o: stock.OneCycleLR(o, 0.1, STEPS),
    "PolynomialLR": lambda o: stock.PolynomialLR(o, 150, 2.0),
    "SequentialLR": lambda o: stock.SequentialLR(
        o, [stock.LinearLR(o, 0.1, total_iters=20), stock.CosineAnnealingLR(o, 180)], [20]
    ),
    "StepLR": lambda o: stock.StepLR(o, 30, 0.5),
}


def optimizer():
    return torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1, momentum=0.9)


def advance(scheduler, steps):
    rates = []
    for _ in range(steps):
        rates.append(scheduler.optimizer.param_groups[0]["lr"])
        scheduler.optimizer.step()
        scheduler.step()
    return rates


class TorchTest(parameterized.TestCase):
    def test_every_class_is_covered(self):
        self.assertEqual(set(stock.__all__) - set(MAKERS), {"LRScheduler", "ReduceLROnPlateau"})

    @parameterized.parameters(*MAKERS)
    def test_fresh_and_in_mid_run(self, name):
        scheduler = MAKERS[name](optimizer())
        fresh = convert(scheduler, STEPS)
        rates = advance(scheduler, 45)
        self.assertEqual(convert(scheduler, STEPS), fresh)
        assert_reproduces(fresh, rates + advance(scheduler, STEPS - 45))
        assert_reproduces(fresh, advance(MAKERS[name](optimizer()), STEPS))
        if name != "ChainedScheduler":
            self.assertNotIsInstance(fresh, schedules.Interpolated)

    def test_ours_needs_no_steps(self):
        schedule = schedules.Cosine(0.1, 100)
        self.assertEqual(convert(TorchScheduler(optimizer(), schedule)), schedule)

    def test_refusals(self):
        with self.assertRaisesRegex(ValueError, "ReduceLROnPlateau follows a metric"):
            convert(stock.ReduceLROnPlateau(optimizer()), STEPS)
        scheduler = MAKERS["StepLR"](optimizer())
        with self.assertRaisesRegex(ValueError, "steps=N"):
            convert(scheduler)
        advance(scheduler, 5)
        scheduler.optimizer.param_groups[0]["lr"] = 0.07
        with self.assertRaisesRegex(ValueError, "does not give its present rate"):
            convert(scheduler, STEPS)


if __name__ == "__main__":
    absltest.main()
