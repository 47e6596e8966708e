"""The Keras tests on the JAX back end."""

import jax
from absl.testing import absltest, parameterized

from lr_decay_test import keras_backends


class KerasOnJaxTest(parameterized.TestCase):
    @parameterized.parameters(keras_backends.FILES)
    def test_passes(self, file):
        keras_backends.assert_passes(self, jax.__name__, file)


if __name__ == "__main__":
    absltest.main()
