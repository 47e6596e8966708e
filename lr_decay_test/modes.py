"""Every way of running a function of the step in TensorFlow.

Each mode takes `build(step)`, which calls a decay function, and a list of steps. It returns the
rates. Importing this module splits the CPU in two, which must precede TensorFlow's first op.
"""

import functools
import tempfile

import numpy as np
import tensorflow as tf

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

v1 = tf.compat.v1
_STEP = tf.TensorSpec([], tf.int64)


@functools.cache
def two_cpus():
    """One for the process: TensorFlow would mix up the collective ops of several."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def _for_each(steps, variable, read):
    rates = []
    for step in steps:
        variable.assign(step)
        rates.append(read())
    return np.array(rates)


def eager(build, steps):
    variable = tf.Variable(0, dtype=tf.int64)
    return _for_each(steps, variable, build(variable))


def eager_float_step(build, steps):
    variable = tf.Variable(0, dtype=tf.float64)
    return _for_each(steps, variable, build(variable))


def eager_callable_in_function(build, steps):
    variable = tf.Variable(0, dtype=tf.int64)
    learning_rate = build(variable)
    return _for_each(steps, variable, tf.function(lambda: learning_rate()))


def function(build, steps, **options):
    traced = tf.function(build, input_signature=[_STEP], autograph=False, **options)
    return np.array([traced(step) for step in steps])


def xla(build, steps):
    return function(build, steps, jit_compile=True)


def while_loop(build, steps):
    @tf.function(autograph=False)
    def loop(steps):
        def body(index, rates):
            return index + 1, rates.write(index, build(steps[index]))

        empty = tf.TensorArray(tf.float32, size=steps.shape[0])
        return tf.while_loop(lambda index, _: index < steps.shape[0], body, (0, empty))[1].stack()

    return loop(tf.constant(steps, tf.int64)).numpy()


def saved_model(build, steps):
    module = tf.Module()
    module.step = tf.Variable(0, dtype=tf.int64)
    module.rate = tf.function(lambda: build(module.step), input_signature=[], autograph=False)
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder)
        loaded = tf.saved_model.load(folder)
    return _for_each(steps, loaded.step, loaded.rate)


def session_placeholder(build, steps):
    with tf.Graph().as_default(), v1.Session() as session:
        placeholder = v1.placeholder(tf.int64)
        rate = build(placeholder)
        return np.array([session.run(rate, {placeholder: step}) for step in steps])


def session_reference_variable(build, steps):
    with tf.Graph().as_default(), v1.Session() as session:
        variable = v1.Variable(0, dtype=tf.int64, use_resource=False)
        value = v1.placeholder(tf.int64, [])
        assign, rate, rates = variable.assign(value), build(variable), []
        for step in steps:
            session.run(assign, {value: step})
            rates.append(session.run(rate))
        return np.array(rates)


def _mirrored(build, steps, wrap):
    strategy = two_cpus()
    with strategy.scope():
        variable = tf.Variable(0, dtype=tf.int64)
        learning_rate = build(variable)
    run = wrap(lambda: strategy.experimental_local_results(strategy.run(learning_rate)))
    first, second = _for_each(steps, variable, run).T
    np.testing.assert_array_equal(first, second)
    return first


def mirrored_eager(build, steps):
    return _mirrored(build, steps, lambda run: run)


def mirrored_function(build, steps):
    return _mirrored(build, steps, tf.function)


ALL = [
    eager,
    eager_callable_in_function,
    function,
    xla,
    while_loop,
    saved_model,
    session_placeholder,
    session_reference_variable,
    mirrored_eager,
    mirrored_function,
]
