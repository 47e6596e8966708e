"""The recipe file, bound to the run, is an optax schedule."""

import jax
import numpy as np
import optax
from absl.testing import absltest

from lr_decay import config
from lr_decay_test import recipe_file


class OptaxTest(absltest.TestCase):
    def test_the_recipe_file_trains_to_the_end_of_its_curve(self):
        optimizer = optax.sgd(config.load(recipe_file.PATH, total_steps=44))

        def update(state, _):
            move, state = optimizer.update(jax.numpy.array(-1.0), state)
            return state, move

        _, moves = jax.lax.scan(update, optimizer.init(0.0), length=44)
        np.testing.assert_allclose(moves, recipe_file.rates(44), rtol=1e-5)


if __name__ == "__main__":
    absltest.main()
