"""`convert` on every scheduler of Paddle."""

from absl.testing import absltest, parameterized
from paddle.optimizer import lr as stock

from lr_decay import convert
from lr_decay_test.converting import assert_reproduces

STEPS = 120
ARGUMENTS = {
    "CosineAnnealingDecay": lambda: (0.1, 50, 0.01),
    "CosineAnnealingWarmRestarts": lambda: (0.1, 20, 2),
    "CyclicLR": lambda: (0.01, 0.1, 15),
    "ExponentialDecay": lambda: (0.1, 0.97),
    "InverseTimeDecay": lambda: (0.1, 0.05),
    "LambdaDecay": lambda: (0.1, lambda epoch: 0.95**epoch),
    "LinearLR": lambda: (0.1, 50),
    "LinearWarmup": lambda: (stock.CosineAnnealingDecay(0.1, 100), 20, 0.0, 0.1),
    "MultiStepDecay": lambda: (0.1, [30, 80]),
    "MultiplicativeDecay": lambda: (0.1, lambda epoch: 0.98),
    "NaturalExpDecay": lambda: (0.1, 0.03),
    "NoamDecay": lambda: (512, 25),
    "OneCycleLR": lambda: (0.1, STEPS),
    "PiecewiseDecay": lambda: ([30, 80], [0.1, 0.05, 0.01]),
    "PolynomialDecay": lambda: (0.1, 50, 0.001, 2.0, True),
    "StepDecay": lambda: (0.1, 30),
}


class PaddleTest(parameterized.TestCase):
    def test_every_class_is_covered(self):
        self.assertEqual(set(stock.__all__) - set(ARGUMENTS), {"LRScheduler", "ReduceOnPlateau"})

    @parameterized.parameters(*ARGUMENTS)
    def test_fresh_and_in_mid_run(self, name):
        scheduler, rates, found = getattr(stock, name)(*ARGUMENTS[name]()), [], []
        for step in range(STEPS):
            if step in (0, 45):
                found.append(convert(scheduler, STEPS))
            rates.append(scheduler())
            scheduler.step()
        for schedule in found:
            assert_reproduces(schedule, rates)

    def test_a_plateau_has_no_curve(self):
        with self.assertRaisesRegex(ValueError, "no curve"):
            convert(stock.ReduceOnPlateau(0.1), STEPS)


if __name__ == "__main__":
    absltest.main()
