"""`convert` on Keras's objects and files, on ours, and on plain functions."""

import json
import math
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from absl.testing import absltest, parameterized
from keras.optimizers import schedules as stock

import lr_decay
from lr_decay import convert, schedules, stateful
from lr_decay.keras import FitToRun, KerasSchedule
from lr_decay.optimizers import ScheduledOptimizer
from lr_decay_test.converting import assert_reproduces

STOCK = [
    stock.CosineDecay(0.1, 40, alpha=0.1),
    stock.CosineDecay(0.01, 40, alpha=0.1, warmup_target=0.1, warmup_steps=7),
    stock.CosineDecay(0.01, 40, warmup_target=0.1),
    stock.CosineDecayRestarts(0.1, 11, t_mul=1.5, m_mul=0.8, alpha=0.1),
    stock.ExponentialDecay(0.1, 7, 0.5, staircase=True),
    stock.InverseTimeDecay(np.float32(0.1), 7, 0.5),
    stock.PiecewiseConstantDecay([10, 20], [1.0, 0.5, 0.1]),
    stock.PolynomialDecay(0.1, 25, 0.01, power=2.0, cycle=True),
]
OURS = schedules.warmup_cosine(0.1, 100, 10)


class Halved(stock.CosineDecay):
    def __call__(self, step):
        return super().__call__(step) / 2


def compiled(optimizer):
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    model.compile(optimizer, "mse")
    return model


class ConvertTest(parameterized.TestCase):
    def setUp(self):
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory()), "model.keras")

    def test_every_keras_class_is_covered(self):
        classes = {name for name in dir(stock) if name[0].isupper()} - {"LearningRateSchedule"}
        self.assertEqual({type(schedule).__name__ for schedule in STOCK}, classes)

    @parameterized.parameters(range(len(STOCK)))
    def test_keras_schedule_optimizer_model_and_file(self, index):
        original = STOCK[index]
        schedule = convert(original)
        assert_reproduces(schedule, [original(step) for step in range(60)])
        model = compiled(keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam(original)))
        model.save(self.path)
        for thing in (model, model.optimizer, self.path, str(self.path), stock.serialize(original)):
            self.assertEqual(convert(thing), schedule)

    @parameterized.parameters(
        (lambda: keras.optimizers.SGD(3e-4), schedules.Constant(3e-4)),
        (lambda: keras.optimizers.SGD(KerasSchedule(OURS)), OURS),
        (lambda: ScheduledOptimizer(keras.optimizers.SGD(), OURS), OURS),
    )
    def test_constants_and_our_wrappers(self, make, expected):
        model = compiled(make())
        model.save(self.path)
        self.assertEqual([convert(model), convert(self.path)], [expected] * 2)

    @parameterized.parameters(("100%", "25%"), (8, 2))
    def test_a_file_keeps_the_sizes_of_its_run(self, total_steps, warmup_steps):
        recipe = schedules.warmup_cosine(0.1, total_steps, warmup_steps)
        model, x = compiled(ScheduledOptimizer(keras.optimizers.SGD(), recipe)), np.ones((4, 1))
        model.fit(x, x, batch_size=1, epochs=2, verbose=0, callbacks=[FitToRun()])
        model.save(self.path)
        self.assertEqual([convert(model), convert(self.path)], [recipe.bind(8)] * 2)

    def test_what_converts_exactly_drives_an_optimizer(self):
        self.assertEqual(
            ScheduledOptimizer(keras.optimizers.SGD(), STOCK[0]).schedule, convert(STOCK[0])
        )

    def test_our_schedulers_and_functions(self):
        self.assertEqual(convert(stateful.Scheduler(OURS, last_epoch=5)), OURS)
        decayed = lr_decay.cosine_decay(0.5, tf.Variable(0), 100)
        self.assertEqual(convert(decayed), schedules.Cosine(0.5, 100))
        scheduler = stateful.MultiplicativeDecay(1.0, lambda epoch: 0.9, last_epoch=6)
        assert_reproduces(convert(scheduler, 50), 0.9 ** np.arange(50))
        self.assertEqual(scheduler.last_epoch, 7)
        following = ScheduledOptimizer(keras.optimizers.SGD(), stateful.Scheduler(OURS))
        self.assertEqual(convert(following), OURS)

    def test_a_subclass_is_sampled_and_its_file_is_refused(self):
        self.assertEqual(convert(Halved(0.2, 30), 30), schedules.warmup_cosine(0.1, 30))
        compiled(keras.optimizers.SGD(Halved(0.2, 30))).save(self.path)
        with self.assertRaisesRegex(ValueError, "'Halved', whose code is not in the file"):
            convert(self.path, 30)

    @parameterized.parameters(
        (lambda t: 0.1 * 0.5 ** (t // 300), "staircase=True"),
        (lambda t: 0.1 if t < 300 else 0.03, "at=300"),
        (lambda t: min((t + 1) / 100, 1) * 3e-4, "warmup"),
        (lambda t: 0.5 * (1 + math.cos(math.pi * t / 2500)), "total_steps=2500"),
        (lambda t: 1 / (1 + math.log1p(t)), "Interpolated"),
        (lambda t: np.sin(t * 1.0) ** 2 + t % 7, "Interpolated"),
        (lambda t: 0.0, "Constant"),
    )
    def test_functions(self, function, written):
        schedule = convert(function, 1000)
        assert_reproduces(schedule, [function(step) for step in range(1000)])
        self.assertIn(written, repr(schedule))

    @parameterized.parameters(
        (lambda t: 0.1, None, ValueError, r"steps=N"),
        (lambda t: 0.1, 10**9, ValueError, "at most"),
        (lambda t: 0.1, 0, ValueError, "steps must be"),
        (lambda t: 5 - t, 10, ValueError, "rate at step 6"),
        (lambda: 0.1, 10, TypeError, "not a function from step to rate"),
        (stateful.ReduceOnPlateau(0.1), 10, ValueError, "no curve"),
        (stateful.LinearWarmup(stateful.ReduceOnPlateau(0.1), 5, 0, 1), 10, ValueError, "no curve"),
        ("training_args.bin", None, ValueError, "pickles"),
        (None, None, TypeError, "Cannot make a Schedule of None"),
    )
    def test_refusals(self, thing, steps, kind, message):
        with self.assertRaisesRegex(kind, message):
            convert(thing, steps)

    def test_broken_files(self):
        self.path.write_text("not a zip")
        with self.assertRaisesRegex(ValueError, "model.keras: this is not a whole .keras file"):
            convert(self.path)
        for content, message in [
            (json.dumps({"compile_config": None}), "without an optimizer"),
            ("[" * 10**5, "not a whole"),
            (" " * (2**26 + 1), "more than 64 MiB"),
        ]:
            with zipfile.ZipFile(self.path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr("config.json", content)
            with self.assertRaisesRegex(ValueError, message):
                convert(self.path)

    def test_plot_takes_what_converts(self):
        figure = schedules.plot(KerasSchedule(OURS), STOCK[0], keras.optimizers.SGD(0.05))
        first, second, third = (line.get_xydata() for line in figure.axes[0].lines)
        np.testing.assert_allclose(first[:, 1], OURS(first[:, 0]))
        self.assertEqual((second[0, 1], set(third[:, 1])), (0.1, {0.05}))


class InterpolatedTest(absltest.TestCase):
    def test_agrees_with_numpy_in_a_graph_of_one_size(self):
        sizes = set()
        for count in (3, 3000):
            knots = 5 + 3 * np.arange(count)
            rates = np.random.default_rng(0).random(count)
            schedule, steps = schedules.Interpolated(knots, rates), np.arange(3 * count + 10)
            traced = tf.function(schedule).get_concrete_function(tf.TensorSpec([None], tf.int64))
            sizes.add(len(traced.graph.get_operations()))
            for found in (
                schedule(steps),
                traced(tf.constant(steps)),
                [schedule(int(t)) for t in steps],
            ):
                np.testing.assert_allclose(found, np.interp(steps, knots, rates), atol=1e-7)
        self.assertLen(sizes, 1)

    def test_units_and_mistakes(self):
        self.assertEqual(schedules.Interpolated([0, "50%"], [0, 1]).bind(200)(50), 0.5)
        with self.assertRaisesRegex(ValueError, "rising order"):
            schedules.Interpolated([1, 1], [0, 1])
        with self.assertRaisesRegex(ValueError, "2 steps and 1 rates"):
            schedules.Interpolated([1, 2], [0])


if __name__ == "__main__":
    absltest.main()
