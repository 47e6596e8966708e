"""Wrapper optimizers inside a user's own `tf.function`s."""

import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

from lr_decay.keras import set_schedule
from lr_decay.optimizers import Strategy, build_optimizer
from lr_decay.schedules import Constant, Cosine, Linear
from lr_decay_test import probe
from lr_decay_test.probe import InFolder, assert_rates

LINE = Linear(1.0, 0.0, 10)


class TracedStepsTest(InFolder):
    @parameterized.parameters(False, True)
    def test_two_functions_take_turns_in_one_merge(self, jit_compile):
        def run(compiler):
            optimizer = build_optimizer("sgd", 1.0, None, 0.1, momentum=0.5, strategy=Strategy(3))
            optimizer.build(variables := [keras.Variable(1.0) for _ in range(3)])
            a = compiler(lambda: optimizer.apply([tf.constant(-3.0)], variables[:1]))
            b = compiler(lambda: optimizer.apply([tf.constant(-3.0)], variables[1:2]))
            for step in (a, b, a, b, a, b, a, a, a):
                step()
            return [float(variable.numpy()) for variable in variables]

        wanted = [(2.9 * 0.9 + 2) * 0.9 + 4, 1.9 * 0.9 + 2.5, 1]
        assert_rates(run(lambda step: step), wanted)
        assert_rates(run(tf.function(jit_compile=jit_compile)), wanted)

    @parameterized.parameters(False, True)
    def test_a_function_is_traced_again_when_what_it_holds_changes(self, jit_compile):
        model = probe.model(optimizer := build_optimizer("sgd", LINE))
        inner = tf.function(
            lambda: optimizer.apply([tf.constant(-1.0)], model.weights), jit_compile=jit_compile
        )

        @tf.function
        def twice():
            for _ in tf.range(2):
                inner()

        twice()
        path = tf.train.Checkpoint(optimizer=optimizer).write(str(self.folder / "m"))
        set_schedule(model, Constant(0.25))
        twice()
        assert_rates(model.get_weights(), [1.9 + 0.5])
        tf.train.Checkpoint(optimizer=optimizer).read(path).assert_consumed()
        twice()
        assert_rates(model.get_weights(), [1.9 + 1.5])

    def test_a_checkpoint_of_other_trained_variables_is_refused(self):
        def build(*shapes):
            optimizer = build_optimizer("momentum", Cosine(1.0, 10))
            optimizer.build([keras.Variable(np.zeros(shape, "float32")) for shape in shapes])
            return optimizer

        path = tf.train.Checkpoint(optimizer=build(2, 2)).write(str(self.folder / "m"))
        tf.train.Checkpoint(optimizer=(optimizer := build(2))).read(path).expect_partial()
        self.assertRaisesRegex(ValueError, "trained variables", optimizer.apply, [tf.ones(2)])

    @parameterized.parameters(
        {"max_grad_norm": 1.0},
        {"lr_multipliers": {"table": 0.5}},
        {"lr_multipliers": {"table": Linear(0.5, 0, 5)}},
    )
    def test_a_sparse_gradient_stays_sparse(self, **options):
        table = keras.Variable(np.zeros((100, 1), "float32"), name="table")
        optimizer = build_optimizer("sgd", 1.0, **options)
        optimizer.build([table])

        @tf.function
        def update(values, rows):
            optimizer.apply([tf.IndexedSlices(values, rows, tf.constant([100, 1]))], [table])

        arguments = tf.constant([[-1.5], [-0.5]]), tf.constant([7, 7])
        update(*arguments)
        assert_rates(table.numpy()[6:9, 0], [0, 1, 0])
        operations = update.get_concrete_function(*arguments).graph.get_operations()
        self.assertNotIn(
            [100, 1],
            [
                output.shape
                for op in operations
                for output in op.outputs
                if output.shape.rank == 2 and output.shape[0]
            ],
        )


if __name__ == "__main__":
    absltest.main()
