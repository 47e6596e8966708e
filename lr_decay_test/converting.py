"""What the tests of `convert` share."""

import numpy as np


def assert_reproduces(schedule, rates):
    """To a millionth of the peak, at every step."""
    rates = np.asarray(rates, float)
    np.testing.assert_allclose(schedule(np.arange(len(rates))), rates, 0, 1e-6 * rates.max())
