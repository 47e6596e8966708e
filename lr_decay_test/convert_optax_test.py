"""`convert` on every schedule of optax."""

import jax
import numpy as np
from absl.testing import absltest, parameterized
from optax import schedules as stock

from lr_decay import convert, schedules
from lr_decay_test.converting import assert_reproduces

STEPS = 1000
PERIOD = {"init_value": 0.0, "peak_value": 0.1, "warmup_steps": 20, "decay_steps": 300}
ARGUMENTS = {
    "constant_schedule": (0.1,),
    "cosine_decay_schedule": (0.1, 800, 0.1),
    "cosine_onecycle_schedule": (STEPS, 0.1),
    "exponential_decay": (0.1, 100, 0.8, 50),
    "join_schedules": ([stock.linear_schedule(0, 1, 100), stock.constant_schedule(0.5)], [300]),
    "linear_onecycle_schedule": (STEPS, 0.1),
    "linear_schedule": (0.1, 0.0, 700),
    "piecewise_constant_schedule": (0.1, {300: 0.1, 600: 0.5}),
    "piecewise_interpolate_schedule": ("cosine", 0.1, {300: 2.0, 600: 0.1}),
    "polynomial_schedule": (0.1, 0.01, 2, 900),
    "sgdr_schedule": ([PERIOD] * 3,),
    "warmup_constant_schedule": (0.0, 0.1, 100),
    "warmup_cosine_decay_schedule": (0.0, 3e-4, 100, STEPS, 3e-5),
    "warmup_exponential_decay_schedule": (0.0, 0.1, 100, 200, 0.5),
}


class OptaxTest(parameterized.TestCase):
    def test_every_function_is_covered(self):
        names = {
            name for name in dir(stock) if name.endswith(("_schedule", "_schedules", "_decay"))
        }
        self.assertEqual(names - {"_schedule"}, set(ARGUMENTS))

    @parameterized.parameters(*ARGUMENTS)
    def test_reproduces(self, name):
        function = getattr(stock, name)(*ARGUMENTS[name])
        assert_reproduces(convert(function, STEPS), jax.vmap(function)(np.arange(STEPS)))

    def test_the_usual_one_gets_its_name_back(self):
        function = stock.warmup_cosine_decay_schedule(0.0, 3e-4, 100, STEPS, 3e-5)
        self.assertEqual(
            convert(function, STEPS), schedules.warmup_cosine(3e-4, STEPS, 100, end=3e-5)
        )


if __name__ == "__main__":
    absltest.main()
