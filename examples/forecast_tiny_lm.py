"""Forecasts two long runs of a tiny language model from two short ones, and then trains them.

The model guesses the next byte of Python's standard library, or of the files given with --text.
No run trains on a guess twice.
"""

import argparse
import sysconfig
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from lr_decay import analysis, schedules
from lr_decay.optimizers import build_optimizer

PEAK = 3e-3
BATCH_SIZE = 64
CONTEXT = 8
LOGGED_ROWS = 50

# The steps of a pilot, the model's width, and the guesses that make up the validation loss.
SIZES = {"tiny": (3000, 256, 8192), "smoke": (800, 48, 2048)}


def read_windows(files, seed):
    """The text in shuffled pieces: CONTEXT bytes, and the byte that follows them."""
    text = np.frombuffer(b"".join(file.read_bytes() for file in files), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(text, CONTEXT + 1)
    return windows[np.random.default_rng(seed).permutation(len(windows))]


def train(schedule, steps, windows, width, held_out, seed):
    """Trains a new model, and returns the log of its rates and validation losses."""
    keras.utils.set_random_seed(seed)
    model = keras.Sequential(
        [
            keras.Input([CONTEXT], dtype="int32"),
            keras.layers.Embedding(256, 16),
            keras.layers.Flatten(),
            keras.layers.Dense(width, "relu"),
            keras.layers.Dense(256),
        ]
    )
    optimizer = build_optimizer("adamw", schedule)
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    @tf.function
    def loss_on(batch):
        return cross_entropy(batch[:, -1], model(batch[:, :-1]))

    @tf.function
    def train_on(batches):
        for batch in batches:
            with tf.GradientTape() as tape:
                loss = loss_on(batch)
            optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    optimizer.build(model.trainable_weights)
    data = windows[: held_out + steps * BATCH_SIZE].astype(np.int32)
    losses = []
    for batches in data[held_out:].reshape(LOGGED_ROWS, -1, BATCH_SIZE, CONTEXT + 1):
        train_on(batches)
        losses.append(float(loss_on(data[:held_out])))
    logged = np.arange(1, LOGGED_ROWS + 1) * (steps // LOGGED_ROWS) - 1
    return analysis.Log(logged, schedule(logged), losses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", choices=SIZES, default="tiny")
    standard_library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    parser.add_argument("--text", type=Path, nargs="+", default=standard_library, metavar="FILE")
    options = parser.parse_args()
    short, width, held_out = SIZES[options.size]
    long, warmup = 3 * short, short // 20
    windows = read_windows(options.text, options.seed)
    if len(windows) < (needed := held_out + long * BATCH_SIZE):
        parser.error(f"The text has {len(windows):,} bytes to guess, and a run needs {needed:,}.")

    def run(schedule, steps):
        return train(schedule, steps, windows, width, held_out, options.seed)

    pilots = []
    for schedule in [
        schedules.warmup_cosine(PEAK, short, warmup, end=PEAK / 10),
        schedules.warmup_stable_decay(PEAK, short, warmup, decay_steps=short // 5),
    ]:
        log = run(schedule, short)
        pilots.append((log, schedule))
        print(f"Pilot of {short:,} steps: loss {log.losses[-1]:.3f}", flush=True)

    forecast = analysis.forecast(pilots)
    suggestion = forecast.suggest(long)
    cosine = schedules.warmup_cosine(PEAK, long, warmup, end=PEAK / 10)
    print(f"Suggested for {long:,} steps: {suggestion}\n")
    print(f"{'':12}{'forecast':>9}{'range':>17}{'outcome':>9}")
    outcomes = []
    for name, schedule in {"suggestion": suggestion, "cosine": cosine}.items():
        loss, low, high = forecast.final(schedule, long)
        print(f"{name:12}{loss:9.3f}{low:8.3f} to {high:.3f}", end="", flush=True)
        outcomes.append(run(schedule, long).losses[-1])
        print(f"{outcomes[-1]:9.3f}")
    gain, low, high = forecast.gain(suggestion, cosine, long)
    print(f"{'difference':12}{gain:9.3f}{low:8.3f} to {high:.3f}{outcomes[1] - outcomes[0]:9.3f}")


if __name__ == "__main__":
    main()
