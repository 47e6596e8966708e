"""The Keras tests on the torch back end."""

import torch
from absl.testing import absltest, parameterized

from lr_decay_test import keras_backends


class KerasOnTorchTest(parameterized.TestCase):
    @parameterized.parameters(*keras_backends.MODULES, "torch_step")
    def test_passes(self, module):
        keras_backends.assert_passes(self, torch.__name__, module)

    def test_rates_that_stand_still(self):
        report = keras_backends.assert_passes(self, torch.__name__, "standstill_test")
        self.assertRegex(report, r"Ran [1-9]\d+ tests")


if __name__ == "__main__":
    absltest.main()
