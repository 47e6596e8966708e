"""What the nine functions take and return, and how they refuse bad input."""

import contextlib
import copy
import faulthandler
import inspect
import subprocess
import sys

import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized

import lr_decay
from lr_decay.ops import eager_scalar
from lr_decay_test import cases, modes, oracle

v1, dlpack = tf.compat.v1, tf.experimental.dlpack
FUNCTIONS = list(cases.TYPICAL)
WITH_A_RATE = [function for function in FUNCTIONS if function != "piecewise_constant"]


def call(function, step, owner=lr_decay, **changes):
    return oracle.call(owner, function, step, {**cases.TYPICAL[function], **changes})


def expected(function, steps, **changes):
    return oracle.rates(function, steps, {**cases.TYPICAL[function], **changes})


class SignatureTest(parameterized.TestCase):
    @parameterized.parameters([*FUNCTIONS, "piecewise_constant_decay"])
    def test_signature_is_tensorflows(self, function):
        def positional(owner):
            parameters = inspect.signature(getattr(owner, function)).parameters.values()
            return [(p.name, p.default) for p in parameters if p.kind != p.KEYWORD_ONLY]

        self.assertEqual(positional(lr_decay), positional(v1.train))

    @parameterized.parameters(FUNCTIONS)
    def test_output_is_named_after_tensorflows_scope(self, function):
        with tf.Graph().as_default():
            scope = call(function, tf.constant(1), v1.train).name.split(":")[0].split("/")[0]
        with tf.Graph().as_default() as graph:
            step = tf.constant(1, name="step")
            self.assertEqual(call(function, step).name, f"{scope}:0")
            self.assertEqual(
                {op.name.split("/")[0] for op in graph.get_operations()}, {"step", scope}
            )
            self.assertEqual(call(function, step).name, f"{scope}_1:0")
            self.assertEqual(call(function, step, name="foo").name, "foo:0")

    def test_import_loads_no_framework(self):
        code = (
            "import sys, lr_decay; from lr_decay import schedules; schedules.Cosine(1, 2)(1);"
            "print(*{'tensorflow', 'keras', 'jax', 'torch', 'matplotlib'} & set(sys.modules))"
        )
        self.assertEqual(subprocess.check_output([sys.executable, "-c", code]).strip(), b"")

    def test_autograph_leaves_the_library_alone(self):
        seen = []

        class Spy(float):
            def __float__(self):
                seen.extend(frame.filename for frame in inspect.stack())
                return 0.1

        @tf.function
        def rate(step):
            return lr_decay.cosine_decay(Spy(), step, 10)

        rate(tf.constant(1))
        self.assertLen([name for name in seen if "__autograph_generated" in name], 1)
        self.assertTrue(any(name.endswith("train/functions.py") for name in seen))


class TypesTest(parameterized.TestCase):
    @parameterized.parameters(FUNCTIONS)
    def test_kinds_of_step(self, function):
        steps = [60, np.int8(60), np.uint64(60), np.array(60), keras.Variable(60, dtype="int32")]
        steps += [60.0, np.float32(60), tf.constant(60.0), tf.Variable(60.0, dtype=tf.float64)]
        steps += [
            make(60, dtype=t) for make in (tf.constant, tf.Variable) for t in ("int32", "int64")
        ]
        in_graph = tf.function(lambda: [call(function, step) for step in steps])()
        for step, traced in zip(steps, in_graph, strict=True):
            with self.subTest(repr(step)):
                rates = [call(function, step)(), traced]
                oracle.assert_float32_accurate(rates, expected(function, [60, 60]))

    @parameterized.parameters(FUNCTIONS)
    def test_vector_and_fractional_steps(self, function):
        steps = [[0.5, 48.75], [49.0, 147.25]]
        wanted = expected(function, np.ravel(steps)).reshape(2, 2)
        oracle.assert_float32_accurate(call(function, tf.constant(steps))(), wanted)
        signature = [tf.TensorSpec([None, 2])]
        traced = tf.function(lambda step: call(function, step), input_signature=signature)
        oracle.assert_float32_accurate(traced(steps), wanted)

    @parameterized.product(
        function=WITH_A_RATE, dtype=["float16", "bfloat16", "float32", "float64"]
    )
    def test_result_has_the_dtype_of_the_rate(self, function, dtype):
        dtype = tf.as_dtype(dtype)
        wanted = expected(function, [60], learning_rate=0.5)[0]
        ulp = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-23, "float64": 1e-13}
        rates = [tf.constant(0.5, dtype), tf.Variable(0.5, dtype=dtype), dtype.as_numpy_dtype(0.5)]
        for rate in rates:
            result = call(function, 60, learning_rate=rate)()
            self.assertEqual(result.dtype, dtype)
            np.testing.assert_allclose(float(result), wanted, rtol=ulp[dtype.name])

    @parameterized.parameters(WITH_A_RATE)
    def test_integer_rate_gives_float32(self, function):
        for rate in (1, np.int64(1), tf.constant(1)):
            result = call(function, 60, learning_rate=rate)()
            self.assertEqual(result.dtype, tf.float32)
            oracle.assert_float32_accurate([result], expected(function, [60], learning_rate=1))

    @parameterized.parameters(WITH_A_RATE)
    def test_any_numeric_parameter_may_be_a_live_variable(self, function):
        steps = [0, 20, 49, 60, 147]
        for name, value in cases.TYPICAL[function].items():
            if isinstance(value, bool):
                continue
            with self.subTest(name):
                variable = tf.Variable(
                    value + 1, dtype="int32" if name.endswith("steps") else "float64"
                )
                rate = call(function, tf.constant(steps), **{name: variable})
                compiled = tf.function(rate, jit_compile=True)
                compiled()
                variable.assign(value)
                oracle.assert_float32_accurate(rate(), expected(function, steps))
                oracle.assert_float32_accurate(compiled(), expected(function, steps))
                for mode in (contextlib.nullcontext, tf.GradientTape):
                    with mode():
                        one_by_one = [call(function, step, **{name: variable})() for step in steps]
                    oracle.assert_float32_accurate(one_by_one, expected(function, steps))

    @parameterized.parameters(1.0, 2.0, 3.0, 1.5, 0.5)
    def test_restarts_with_a_tensor_t_mul_up_to_2_to_the_40(self, t_mul):
        edges = [int(np.ceil(oracle.restart(index, 10, t_mul))) for index in range(1, 60)]
        steps = [edge + offset for edge in edges if edge < 2**40 for offset in (-1, 0, 1)]
        arguments = {"learning_rate": 1.0, "first_decay_steps": 10, "t_mul": t_mul, "m_mul": 0.9}
        live = {**arguments, "learning_rate": np.float64(1), "t_mul": tf.constant(t_mul)}
        for mode in (modes.function, modes.xla):
            rates = mode(lambda s: oracle.call(lr_decay, "cosine_decay_restarts", s, live), steps)
            wanted = oracle.rates("cosine_decay_restarts", steps, arguments)
            np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-12)

    def test_placeholders_as_parameters(self):
        with tf.Graph().as_default(), v1.Session() as session:
            rate, length = v1.placeholder(tf.float32, []), v1.placeholder(tf.int32)
            decayed = lr_decay.polynomial_decay(rate, 25, length, end_learning_rate=0.0)
            self.assertEqual(session.run(decayed, {rate: 1.0, length: 100}), 0.75)

    @parameterized.parameters(WITH_A_RATE)
    def test_gradient_reaches_the_rate(self, function):
        high, low = (expected(function, [60], learning_rate=rate)[0] for rate in (2.0, 1.0))
        for rate in (tf.Variable(1.0), tf.constant(1.0), keras.Variable(1.0)):
            decayed = call(function, tf.Variable(60), learning_rate=rate)
            source = getattr(rate, "value", rate) if isinstance(rate, keras.Variable) else rate
            with tf.GradientTape() as tape:
                tape.watch(source)
                result = decayed()
            np.testing.assert_allclose(tape.gradient(result, source), high - low, rtol=1e-6)


class EagerCallableTest(parameterized.TestCase):
    @parameterized.parameters(WITH_A_RATE)
    def test_follows_a_float_step_and_variable_parameters(self, function):
        name = next(name for name in cases.TYPICAL[function] if name.endswith("steps"))
        step, rate, length = tf.Variable(0.0), tf.Variable(1.0), tf.Variable(7)
        decayed = call(function, step, learning_rate=rate, **{name: length})
        for values in [(3.5, 1.0, 7), (3.5, 0.5, 7), (60.25, 0.5, 49), (-2.0, 0.25, 49)]:
            for variable, value in zip((step, rate, length), values):
                variable.assign(value)
            wanted = expected(function, values[:1], learning_rate=values[1], **{name: values[2]})
            oracle.assert_float32_accurate([decayed()], wanted)

    def test_values_out_of_range_give_what_a_graph_gives(self):
        step, rate = tf.Variable(0.0), tf.Variable(1.0)
        decayed = lr_decay.inverse_time_decay(rate, step, 10, 1.0)
        for variable, value in [(rate, -1.0), (rate, 1.0), (step, np.inf), (step, np.nan)]:
            variable.assign(value)
            np.testing.assert_array_equal(decayed(), tf.function(decayed)())

    def test_derivatives_by_a_float_step_in_both_directions(self):
        step = tf.Variable(5.0)
        decayed = lr_decay.polynomial_decay(1.0, step, 10, end_learning_rate=0.0)
        with tf.GradientTape() as tape:
            backward = decayed()
        with tf.autodiff.ForwardAccumulator(step, tf.ones(())) as accumulator:
            forward = decayed()
        np.testing.assert_allclose([tape.gradient(backward, step), accumulator.jvp(forward)], -0.1)

    def test_a_copy_follows_the_same_step(self):
        step = tf.Variable(0)
        twin = copy.deepcopy(lr_decay.cosine_decay(1.0, step, 10))
        step.assign(5)
        self.assertEqual((twin(), tf.function(twin)()), (0.5, 0.5))

    def test_saving_is_refused_and_names_the_wrapper(self):
        rate = lr_decay.cosine_decay(0.1, tf.Variable(0), 10)
        self.assertEqual(rate.schedule, lr_decay.schedules.Cosine(0.1, 10))
        self.assertRaisesRegex(TypeError, "KerasSchedule", keras.optimizers.SGD(rate).get_config)


class PiecewiseTest(parameterized.TestCase):
    @parameterized.parameters("int8", "uint8", "int16", "int32", "int64")
    def test_any_integer_width(self, dtype):
        boundaries = [tf.constant(10, tf.int64), np.int16(20)]
        rate = lr_decay.piecewise_constant(tf.constant([10, 11, 21], dtype), boundaries, [3, 2, 1])
        np.testing.assert_array_equal(rate(), np.int32([3, 2, 1]), strict=True)

    def test_negative_x(self):
        build = lambda x: lr_decay.piecewise_constant(x, [-5, 0], [3.0, 2.0, 1.0])  # noqa: E731
        for mode in (modes.eager, modes.xla):
            np.testing.assert_array_equal(mode(build, [-6, -5, -4, 0, 1]), [3, 3, 2, 2, 1])

    def test_integer_values_stay_exact(self):
        self.assertEqual(int(lr_decay.piecewise_constant(0, [1], [2**24 + 1, 2])()), 2**24 + 1)

    def test_float32_x_at_a_fractional_boundary_is_as_in_tensorflow(self):
        arguments = (tf.constant(0.1), [0.1], [1.0, 0.5])
        self.assertEqual(lr_decay.piecewise_constant(*arguments)(), 1.0)
        self.assertEqual(v1.train.piecewise_constant(*arguments)(), 1.0)

    def test_whole_tables_as_variables(self):
        boundaries, values = tf.Variable([10, 20]), tf.Variable([1.0, 0.5, 0.25])
        rate = lr_decay.piecewise_constant(15, boundaries, values)
        with tf.GradientTape() as tape:
            result = rate()
        self.assertEqual(result, 0.5)
        np.testing.assert_array_equal(
            tf.convert_to_tensor(tape.gradient(result, values)), [0, 1, 0]
        )
        boundaries.assign([15, 20])
        self.assertEqual(rate(), 1.0)

    @parameterized.parameters(
        (15, [10, 20], [0.1, 0.01], "values must be one longer"),
        (15, [10], [1.0, 0], "same dtype"),
        (15, [10.0], [1.0, 0.1], "boundaries must be integers"),
        (15, [20, 10], [0.1, 0.01, 0.001], "rising order"),
        (15, [10], [0.1, -0.1], r"values\[1\]"),
        (15.0, [float("nan")], [0.1, 0.1], r"boundaries\[0\]"),
    )
    def test_refusals(self, x, boundaries, values, message):
        with self.assertRaisesRegex(ValueError, message):
            lr_decay.piecewise_constant(x, boundaries, values)


class BadInputTest(parameterized.TestCase):
    @parameterized.parameters(FUNCTIONS)
    def test_missing_step(self, function):
        with self.assertRaisesRegex(ValueError, f"(global_step|x) is required for {function}"):
            call(function, None)

    @parameterized.parameters("ten", True, [["a"]])
    def test_step_that_is_no_number(self, step):
        with self.assertRaisesRegex(TypeError, "global_step"):
            call("cosine_decay", step)

    @parameterized.product(function=WITH_A_RATE, length=[0, -2, float("nan"), float("inf"), "10"])
    def test_bad_length(self, function, length):
        name = next(name for name in cases.TYPICAL[function] if name.endswith("steps"))
        with self.assertRaisesRegex(ValueError, f"{name} must be .* got {length!r}"):
            call(function, 5, **{name: length})

    def test_a_length_with_a_unit(self):
        with self.assertRaisesRegex(ValueError, "in steps.*decay_steps='5%'"):
            lr_decay.cosine_decay(0.1, 5, "5%")

    def test_unknown_dataset_size(self):
        size = tf.data.Dataset.range(9).filter(lambda x: x > 2).cardinality()
        with self.assertRaisesRegex(ValueError, "decay_steps.*unknown size"):
            lr_decay.cosine_decay(0.1, 5, size)

    @parameterized.parameters(WITH_A_RATE)
    def test_negative_rate(self, function):
        for rate in (-0.1, tf.constant(-0.1), tf.Variable(-0.1)):
            with self.assertRaisesRegex(ValueError, "learning_rate"):
                call(function, 5, learning_rate=rate)

    def test_arithmetic_on_the_callable_says_to_call_it(self):
        rate = call("cosine_decay", 5)
        for misuse in (lambda: rate * 2, lambda: 1 - rate, lambda: float(rate)):
            with self.assertRaisesRegex(TypeError, "Call it"):
                misuse()


class EagerScalarTest(absltest.TestCase):
    def test_results_are_aligned_and_never_overwritten(self):
        tensors = [eager_scalar.float32_scalar(float(value)) for value in range(300)]
        weight = tf.Variable(0.0)
        for tensor in tensors:
            # This kernel aborts the process on memory that is not aligned.
            tf.raw_ops.ResourceApplyGradientDescent(var=weight.handle, alpha=tensor, delta=-1.0)
        self.assertEqual([float(tensor) for tensor in tensors], list(range(300)))
        self.assertEqual(float(weight), sum(range(300)))

    def test_asynchronous_execution(self):
        # to_dlpack waits with the GIL held, while a queued op lets go of the rate's memory. Only
        # faulthandler's thread could end that deadlock, and it does so by ending the process.
        faulthandler.dump_traceback_later(60, exit=True, file=sys.__stderr__)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        rate, matrix = lr_decay.cosine_decay(1.0, 5, 10), tf.ones([1200, 1200])
        self.addCleanup(tf.config.experimental.set_synchronous_execution, True)
        # The first round makes the kernels. The last runs on past a block of cells.
        for later_calls in (0, 0, 70):
            tf.config.experimental.set_synchronous_execution(True)
            while not eager_scalar._unused_cells:
                rate()
            tf.config.experimental.set_synchronous_execution(False)
            first = rate()
            scaled = tf.raw_ops.Mul(x=tf.matmul(matrix, matrix), y=first)
            del first
            for _ in range(later_calls):
                rate()
            dlpack.to_dlpack(tf.raw_ops.Neg(x=scaled))
            self.assertEqual(scaled[0, 0], 600)


if __name__ == "__main__":
    absltest.main()
