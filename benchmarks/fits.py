"""What a user pays: a whole `fit`. A process has one back end, so each is timed in its own."""

import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
import time

from benchmarks.timing import Row

# Layers, their width, and the batches in an epoch.
MODELS = {"small": (2, 32, 400), "large": (12, 512, 20)}
PAIRS, ROUNDS = 4, 9


def _data(x):
    """Arguments for `fit`. Given arrays, TensorFlow often idles for 0.2 s as the fit ends."""
    if os.environ["KERAS_BACKEND"] != "tensorflow":
        return {"x": x, "y": x, "batch_size": 32}
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False  # It is the tuner's thread that is waited for.
    dataset = tf.data.Dataset.from_tensor_slices((x, x)).batch(32).with_options(options)
    return {"x": dataset, "shuffle": False}


def _epoch_times(verbose, layers, width, batches):
    """One epoch of each kind of fit in turns, from several builds, which differ by themselves."""
    import keras
    import numpy as np

    from lr_decay.keras import FitToRun, LearningRateLogger
    from lr_decay.optimizers import build_optimizer
    from lr_decay.schedules import warmup_cosine

    data = _data(np.random.default_rng(0).normal(size=(32 * batches, width)).astype("float32"))

    def fit_of(is_ours):
        hidden = [keras.layers.Dense(width, "relu") for _ in range(layers - 1)]
        model = keras.Sequential([keras.Input([width]), *hidden, keras.layers.Dense(width)])
        # So long a run that no rate is small enough to make subnormal numbers.
        ours = build_optimizer("adamw", warmup_cosine(1e-3, start=1e-3, warmup_steps="5%"))
        model.compile(ours if is_ours else keras.optimizers.AdamW(1e-3), "mse")

        def fit():
            callbacks = [FitToRun(1000), LearningRateLogger()] if is_ours else []
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                model.fit(**data, verbose=verbose, callbacks=callbacks)
            return time.perf_counter() - start

        fit()
        return fit

    for pair in range(PAIRS):
        fits = {is_ours: fit_of(is_ours) for is_ours in (pair % 2, 1 - pair % 2)}
        for turn in range(ROUNDS):
            times = {is_ours: fits[is_ours]() for is_ours in (turn % 2, 1 - turn % 2)}
            yield times[1], times[0]


def _rows():
    for size, (layers, width, batches) in MODELS.items():
        if os.environ["KERAS_BACKEND"] == "torch":
            batches //= 3  # Its steps are that much slower.
        for verbose in (0, 1):
            times = list(_epoch_times(verbose, layers, width, batches))
            ours = statistics.median(ours for ours, _ in times) / batches * 1e6
            ratio = statistics.median(plain / ours for ours, plain in times)
            yield f"{size}{', progress bar' * verbose}", ours, "plain", ours * ratio


def _on(backend):
    command = [sys.executable, "-m", "benchmarks.fits"]
    output = subprocess.check_output(command, env={**os.environ, "KERAS_BACKEND": backend})
    return [Row(*row) for row in json.loads(output)]


def tensorflow():
    """A step of fit with build_optimizer, FitToRun and the logger, beside a constant rate"""
    return _on("tensorflow")


def jax():
    """The same on JAX"""
    return _on("jax")


def torch():
    """The same on torch"""
    return _on("torch")


BENCHMARKS = [tensorflow, jax, torch]

if __name__ == "__main__":
    json.dump(list(_rows()), sys.stdout)
