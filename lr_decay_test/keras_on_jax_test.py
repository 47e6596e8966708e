"""The Keras tests on the JAX back end."""

import jax
from absl.testing import absltest, parameterized

from lr_decay_test import keras_backends


class KerasOnJaxTest(parameterized.TestCase):
    @parameterized.parameters(keras_backends.MODULES)
    def test_passes(self, module):
        keras_backends.assert_passes(self, jax.__name__, module)

    def test_the_step_on_two_devices(self):
        two_devices = "--xla_force_host_platform_device_count=2"
        keras_backends.assert_passes(self, jax.__name__, "jax_step", XLA_FLAGS=two_devices)


if __name__ == "__main__":
    absltest.main()
