"""Long and deep schedules make small graphs that give the same rates."""

import dataclasses

import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

from lr_decay import schedules
from lr_decay.schedules import Constant, Cosine, Linear

STEPS = np.arange(0, 12_000, 7)


def traced(schedule):
    """The number of ops in the schedule's graph, and its rates at STEPS."""
    function = tf.function(lambda step: schedule(step, tf.float64))
    graph = function.get_concrete_function(tf.TensorSpec([None], tf.int64))
    return len(graph.graph.get_operations()), graph(tf.constant(STEPS)).numpy()


def chain(phases):
    kinds = (
        lambda i: Linear(1 / i, i / 1000, 5 + i % 9),
        lambda i: Constant(i / 1000),
        lambda i: Cosine(1 / i, 6 + i % 5).warmup(1 + i % 3),
        lambda i: schedules.warmup_stable_decay(1 / i, 10, 2, i % 4, "1-sqrt"),
        lambda i: schedules.Exponential(1 / i, 2.5, 0.5, staircase=True),
        lambda i: schedules.CosineRestarts(0.1, 3),
    )
    parts = [kinds[i % len(kinds)](i) for i in range(1, phases + 1)]
    return schedules.Chain(parts, [10.5 * i for i in range(1, phases)])


class GraphSizeTest(parameterized.TestCase):
    def test_a_chains_graph_does_not_grow_with_its_phases(self):
        size, rates = traced(chain(1000))
        self.assertEqual(size, traced(chain(100))[0])
        self.assertLess(size, 200)
        np.testing.assert_allclose(rates, chain(1000)(STEPS), rtol=0, atol=1e-14)

    def test_a_subclass_in_a_long_chain_keeps_what_it_derived(self):
        @dataclasses.dataclass(frozen=True)
        class _Doubled(Constant):
            def __post_init__(self):
                object.__setattr__(self, "twice", 2 * self.learning_rate)

            def formula(self, step, ops):
                return self.twice

        long = schedules.Chain([_Doubled(i) for i in range(6)], [7, 14, 21, 28, 35])
        self.assertEqual(traced(long)[1][:7].tolist(), [0, 2, 4, 6, 8, 10, 10])

    @parameterized.parameters(float, tf.Variable)
    def test_nested_cooldowns_and_warmups_grow_in_a_line(self, number):
        def nest(depth, number):
            schedule = Cosine(number(0.5), 12_000)
            for level in range(1, depth + 1):
                schedule = schedule.cooldown(number(400.0 * level), number(1000.0 * (level % 9)))
                schedule = schedule.warmup(number(8.0), 0.25) * 0.5 if level % 2 else schedule
            return schedule

        size, rates = traced(nest(22, number))
        self.assertLess(size, 2.2 * traced(nest(11, number))[0])
        np.testing.assert_allclose(rates, nest(22, float)(STEPS), rtol=1e-12)


if __name__ == "__main__":
    absltest.main()
