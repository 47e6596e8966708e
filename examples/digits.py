"""What the examples share: scikit-learn's bundled digits, a small classifier, and a plot."""

from pathlib import Path

import keras
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

BATCH_SIZE = 32

_images, _labels = load_digits(return_X_y=True)
X_TRAIN, X_TEST, Y_TRAIN, Y_TEST = train_test_split(
    (_images / 16).astype("float32"), _labels, train_size=44 * BATCH_SIZE, random_state=0
)
STEPS_PER_EPOCH = len(X_TRAIN) // BATCH_SIZE
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def classifier():
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(64, activation="relu"), keras.layers.Dense(10)]
    return keras.Sequential([keras.Input([64]), *layers])


def accuracy(model):
    return float((model.predict(X_TEST, verbose=0).argmax(axis=1) == Y_TEST).mean())


def plot(name, panels):
    """Saves `out/<name>.png`. `panels` maps a title to curves, each a label with (x, y)."""
    figure = Figure(figsize=(5 * len(panels), 3.5), dpi=120, layout="constrained")
    for axes, (title, curves) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items()
    ):
        for (label, points), style in zip(curves.items(), ("-", "--", ":")):
            axes.plot(*points, style, label=label)
        axes.set(title=title, xlabel="epoch")
        axes.legend(frameon=False)
    path = Path("out") / f"{name}.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path)
    print(f"Wrote {path}")
