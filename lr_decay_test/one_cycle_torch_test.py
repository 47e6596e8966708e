"""One-cycle with momentum in Keras, beside torch's own."""

import keras
import numpy as np
import torch
from absl.testing import absltest

from lr_decay.optimizers import build_optimizer
from lr_decay.schedules import OneCycle


class OneCycleTest(absltest.TestCase):
    def test_adam_reaches_torchs_weights(self):
        theirs = torch.zeros(3, dtype=torch.float64)
        adam = torch.optim.Adam([theirs], eps=1e-12)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(adam, 0.1, total_steps=20)

        # torch ends each phase a step early.
        rate, beta_1 = OneCycle(0.1, 19, 5), OneCycle(0.85, 19, 5, start=0.95, end=0.95)
        ours = keras.Variable(np.zeros(3, "float32"))
        optimizer = build_optimizer("adam", rate, beta_1=beta_1, epsilon=1e-12)

        for gradient in np.random.default_rng(0).normal(size=(20, 3)):
            theirs.grad = torch.tensor(gradient)
            adam.step()
            scheduler.step()
            optimizer.apply([keras.ops.array(gradient, "float32")], [ours])
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=0, atol=1e-5)
        self.assertGreater(np.abs(ours.numpy()).max(), 0.1)


if __name__ == "__main__":
    absltest.main()
