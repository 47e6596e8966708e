"""Any optimizer, any setting and a true rate for each group, on the Keras back end in use."""

import keras
import numpy as np
from absl.testing import absltest, parameterized

from lr_decay.keras import FitToRun
from lr_decay.optimizers import (
    ScheduledOptimizer,
    build_optimizer,
    layer_decay,
    load_optimizer,
    nest_of,
)
from lr_decay.schedules import Constant, Linear
from lr_decay_test import probe
from lr_decay_test.probe import InFolder, assert_rates

RNG = np.random.default_rng(0)
START, GRADIENTS = np.float32(RNG.normal(size=(3, 3, 2))), np.float32(RNG.normal(size=(4, 3, 3, 2)))
RATE, THAW = Linear(0.1, 0.02, 4), Constant(0).then(Constant(2), at=2)
NAMES = ["first", "second", "rest"]


@keras.saving.register_keras_serializable("lr_decay_test")
class SignDescent(keras.optimizers.Optimizer):
    def __init__(self, learning_rate=0.01, boost=1.0, **options):
        super().__init__(learning_rate, **options)
        self.boost = boost

    def update_step(self, gradient, variable, learning_rate):
        self.assign_sub(variable, keras.ops.sign(gradient) * self.learning_rate * self.boost)


class OneLess(keras.constraints.Constraint):
    def __call__(self, weight):
        return weight - 1


CLASSES = {
    name: kind
    for name, kind in vars(keras.optimizers).items()
    if isinstance(kind, type) and not name.endswith("Optimizer") and name != "OptimizerMap"
} | {"SignDescent": SignDescent}
if probe.KERAS_VERSION == (3, 12) and keras.backend.backend() == "tensorflow":
    del CLASSES["Muon"]  # It fails there by itself.


def updates(optimizer, indices=(0, 1, 2), before=lambda step: None, traced=True):
    """The variables after each of four updates, compiled where the back end compiles."""
    variables = [keras.Variable(START[i].copy(), name=NAMES[i]) for i in indices]
    optimizer.build(variables)
    update, history = probe.compiled_update(optimizer, variables, traced), []
    for step, gradients in enumerate(GRADIENTS):
        before(step)
        update([keras.ops.array(gradients[i]) for i in indices])
        history.append([keras.ops.convert_to_numpy(variable).copy() for variable in variables])
    return np.array(history)


def by_hand(optimizer, indices=(0, 1, 2), **settings):
    def set_all(step):
        for name, schedule in settings.items():
            setattr(optimizer, name, schedule(step))

    return updates(optimizer, indices, set_all, traced=False)


class GroupsTest(InFolder):
    @parameterized.named_parameters(
        *((name, name, {}) for name in CLASSES), ("momentum", "SGD", {"momentum": 0.5})
    )
    def test_a_group_ends_where_a_plain_optimizer_at_its_rate_does(self, name, options):
        options = {"weight_decay": 0.1, **options}
        ours = updates(
            build_optimizer(name, RATE, lr_multipliers={"first": 0.1, "second": THAW}, **options)
        )
        for index, factor in enumerate([Constant(0.1), THAW, Constant(1)]):
            if name != "Ftrl" or factor is not THAW:  # A plain Ftrl is NaN at the rate 0.
                plain = by_hand(CLASSES[name](**options), [index], learning_rate=RATE * factor)
                np.testing.assert_allclose(ours[:, index], plain[:, 0], rtol=0, atol=2e-6)
        np.testing.assert_array_equal(ours[1, 1], START[1])
        self.assertTrue(np.isfinite(ours).all() and (ours[3, 1] != START[1]).all())

    @parameterized.parameters((2e-8, 100, "float32"), (1e-3, 10, "bfloat16"))
    def test_a_rate_too_small_by_itself_moves_by_the_product(self, rate, factor, dtype):
        ours, plain = (keras.Variable(1.0, dtype=dtype, name="w") for _ in range(2))
        gradient = keras.ops.ones((), dtype)
        build_optimizer("sgd", rate, lr_multipliers={"w": factor}).apply([gradient], [ours])
        keras.optimizers.SGD(rate * factor).apply([gradient], [plain])
        self.assertEqual(probe.number(ours), probe.number(plain))
        self.assertLess(probe.number(ours), 1)

    @parameterized.parameters((0,), (Constant(1).then(Constant(0), at=1),))
    def test_at_0_neither_momentum_nor_decay_nor_a_constraint_moves_it(self, factor):
        optimizer = build_optimizer("momentum", 0.5, None, 0.5, lr_multipliers={"w": factor})
        weight, other = keras.Variable(8.0, name="w"), keras.Variable(8.0, name="x")
        weight.constraint = OneLess()
        values = []
        for _ in range(3):
            optimizer.apply([keras.ops.ones(())] * 2, [weight, other])
            values.append(probe.number(weight))
        self.assertEqual(values, [4.5 if factor else 8] * 3)

    def test_the_moving_average_follows_the_true_updates(self):
        options = {"use_ema": True, "ema_momentum": 0.5}
        ours = probe.model(build_optimizer("sgd", 1.0, lr_multipliers={"weight": 0.25}, **options))
        plain = probe.model(keras.optimizers.SGD(0.25, **options))
        for model in (ours, plain):
            probe.fit(model, 3)
        assert_rates(ours.get_weights(), plain.get_weights())

    def test_a_pattern_for_a_frozen_layer(self):
        def start(prepare):
            model = keras.Sequential([keras.Input([1]), probe.Probe(), keras.layers.Dense(1)])
            model.set_weights([np.array(0.0), np.ones((1, 1)), np.zeros(1)])
            model.layers[0].trainable = False
            optimizer = build_optimizer("sgd", 0.5, lr_multipliers={model.layers[0].name: 0.5})
            prepare(optimizer, model)
            for trainable in (False, True):
                model.layers[0].trainable = trainable
                model.compile(optimizer, probe.negated)
                probe.fit(model)
            return model.get_weights()[0]

        call = r"optimizer.build\(model.weights\)"
        self.assertRaisesRegex(ValueError, f"matches none .* {call}", start, lambda *_: None)
        self.assertEqual(start(lambda optimizer, model: optimizer.build(model.weights)), 0.25)

    def test_a_layer_thawed_after_the_build_names_the_call(self):
        model = keras.Sequential([keras.Input([1]), probe.Probe(trainable=False), probe.Probe()])
        model.compile(optimizer := build_optimizer("sgd", 0.5), probe.negated)
        probe.fit(model)
        model.layers[0].trainable = True
        model.compile(optimizer, probe.negated)
        self.assertRaisesRegex(ValueError, r"build\(model.weights\)", probe.fit, model)

    def test_the_advice_for_a_pattern_works_on_the_same_optimizer(self):
        weights = [keras.Variable(0.0, name=name) for name in ("frozen", "head")]
        optimizer = build_optimizer("sgd", 1.0, 9, lr_multipliers={"frozen": 0.5})
        self.assertRaisesRegex(ValueError, "matches none", optimizer.build, weights[1:])
        optimizer.apply([-keras.ops.ones(())] * 2, weights)
        assert_rates(list(map(probe.number, weights)), [0.5, 1])

    def test_layer_decay_of_blocks_whose_inner_names_repeat(self):
        blocks = [keras.layers.MultiHeadAttention(1, 2, name=f"block_{i}") for i in range(2)]
        x = keras.Input([3, 2])
        model = keras.Model(x, blocks[1](blocks[0](x, x), x))
        model.compile(build_optimizer("sgd", 1.0, lr_multipliers=layer_decay(blocks, 0.5)), "mse")
        model.save(self.folder / "m.keras")
        loaded = keras.saving.load_model(self.folder / "m.keras")
        loaded.optimizer.apply([-keras.ops.ones(w.shape) for w in loaded.weights], loaded.weights)
        assert_rates([loaded.get_weights()[i].mean() for i in (7, 15)], [0.5, 1])
        with self.assertRaisesRegex(ValueError, "'block_0' is not one of the model's"):
            model.optimizer.build(loaded.weights)

    def test_layer_decay_in_nested_models_with_names_alike(self):
        def block(name):
            return keras.Sequential([keras.Input([1]), probe.Probe(name="dense")], name=name)

        blocks = [block("block_1"), block("block_10"), block("block")]
        x = keras.Input([1])
        model = keras.Model(x, keras.layers.Add()([layer(x) for layer in [*blocks, probe.Probe()]]))
        multipliers = layer_decay(blocks, 0.5, top=Constant(0).then(Constant(0.5), "50%"))
        model.compile(build_optimizer("sgd", 1.0, lr_multipliers=multipliers), probe.negated)
        probe.fit(model, 2, 1, [FitToRun(verbose=False)])
        model.save(self.folder / "m.keras")
        probe.fit(loaded := keras.saving.load_model(self.folder / "m.keras"))
        assert_rates(model.get_weights(), [0.125, 0.25, 0.5, 2])
        assert_rates(loaded.get_weights(), [0.25, 0.5, 1, 3])


class SettingsTest(InFolder):
    @parameterized.named_parameters((name, name) for name in CLASSES)
    def test_every_real_setting_follows_its_schedule(self, name):
        wanted = {
            **dict.fromkeys(["momentum", "beta_1", "rho", "boost"], Linear(0.9, 0.5, 3)),
            **dict.fromkeys(["beta_2", "adam_beta_2"], Linear(0.6, 0.9, 3)),
            **dict.fromkeys(["weight_decay", "adam_weight_decay"], Linear(0.5, 0.1, 3)),
            "epsilon": Linear(0.01, 0.1, 3),
        }
        settings = {key: s for key, s in wanted.items() if hasattr(CLASSES[name](), key)}
        first = {key: schedule(0) for key, schedule in settings.items()}
        extra = {"exclude_layers": ["rest"]} if name == "Muon" else {}
        plain = by_hand(CLASSES[name](0.1, **first, **extra), **settings)
        ours = updates(build_optimizer(CLASSES[name], 0.1, **settings, **extra))
        np.testing.assert_allclose(ours, plain, rtol=0, atol=3e-6)

    def test_the_largest_norm(self):
        norm = Linear(4.0, 0.5, 3)
        plain = by_hand(keras.optimizers.SGD(0.1, global_clipnorm=1), global_clipnorm=norm)
        assert_rates(updates(build_optimizer("sgd", 0.1, norm)), plain)
        own = ScheduledOptimizer(keras.optimizers.SGD(), 0.1, max_grad_norm=norm)
        assert_rates(updates(own), plain)

    def test_the_moving_averages_momentum(self):
        model = probe.model(build_optimizer("sgd", 1.0, use_ema=True, ema_momentum=Linear(1, 0, 4)))
        probe.fit(model, 3)
        assert_rates(model.get_weights(), [0.5 * (0.75 * 1 + 0.25 * 2) + 0.5 * 3])

    def test_a_momentum_that_starts_at_0_is_the_same_in_every_mode(self):
        for eager in (False, True):
            optimizer = ScheduledOptimizer(keras.optimizers.SGD(), 1.0, momentum=Linear(0, 1, 2))
            assert_rates(probe.fit(probe.model(optimizer, run_eagerly=eager), 3), [1, 1.5, 2.5])

    @parameterized.parameters(
        ("adagrad", "initial_accumulator_value", "does not read it afresh"),
        ("sgd", "nesterov", "not a real number"),
        ("muon", "ns_steps", "not a real number"),
        ("sgd", "clipnorm", "max_grad_norm instead"),
        ("sgd", "ema_momentum", "use_ema"),
        ("sgd", "beta_1", "has no such setting"),
    )
    def test_what_cannot_be_scheduled_is_refused_by_name(self, name, setting, reason):
        inner = nest_of(build_optimizer(name))[-1]
        with self.assertRaisesRegex(ValueError, f"{setting} cannot be scheduled: .*{reason}"):
            ScheduledOptimizer(inner, 0.1, **{setting: RATE})
        self.assertRaisesRegex(ValueError, setting, build_optimizer, name, **{setting: RATE})

    def test_one_file_holds_every_schedule(self):
        (path := self.folder / "optimizer.yaml").write_text(
            "name: sign_descent\nlearning_rate: 0.5\n"
            "boost: {type: linear, start: 1, end: 0, steps: 100%}\n"
            "lr_multipliers: {weight: {type: linear, start: 2, end: 0, steps: 2ep}}"
        )
        model = probe.model(load_optimizer(path))
        assert_rates(
            probe.fit(model, 2, 2, [FitToRun(verbose=False)]), np.square([1, 0.75, 0.5, 0.25])
        )


class DecayTest(absltest.TestCase):
    def setUp(self):
        x = keras.Input([3, 4])
        attended = keras.layers.MultiHeadAttention(2, 2, name="attention")(x, x)
        normed = keras.layers.RMSNormalization(name="norm")(attended)
        self.model = keras.Model(x, keras.layers.Dense(5, name="head")(normed))

    def test_biases_and_norms_are_spared_without_naming_them(self):
        optimizer = build_optimizer("sgd", 1.0, None, 0.25, l2=0.25, decay_biases_and_norms=False)
        weights = self.model.weights
        self.model.set_weights([np.ones(weight.shape) for weight in weights])
        optimizer.apply([keras.ops.zeros(weight.shape) for weight in weights], weights)
        for weight, value in zip(weights, self.model.get_weights()):
            np.testing.assert_array_equal(value, 0.5 if weight.name == "kernel" else 1)

    def test_exclusions_that_match_nothing_are_a_mistake(self):
        optimizer = build_optimizer("adamw", exclude_from_weight_decay=["LayerNorm.weight"])
        with self.assertRaisesRegex(ValueError, "'LayerNorm.weight' matches none of attention"):
            optimizer.build(self.model.weights)

    def test_the_summary_shows_each_group(self):
        multipliers = layer_decay(self.model.layers[1:3], 0.5, 0.2) | {"head/bias": THAW}
        optimizer = build_optimizer(
            "adamw", RATE, lr_multipliers=multipliers, decay_biases_and_norms=False
        )
        optimizer.summary(self.model, (printed := []).append)
        self.assertFalse(optimizer.built)
        for row in [
            "attention +4 +64 +0.1 +0.004 +query/kernel, key/kernel",
            "attention +4 +16 +0.1 +none +query/bias",
            "norm +1 +4 +0.2 +none",
            r"\(the rest\) +1 +20 +1 +0.004 +head/kernel",
            "head/bias +1 +5 +scheduled +none",
        ]:
            self.assertRegex(printed[0], row)


if __name__ == "__main__":
    absltest.main()
