"""build_optimizer and the kinds of MetaOptimizer, on the Keras back end in use."""

import tempfile
from pathlib import Path

import keras
import numpy as np
from absl.testing import absltest, parameterized

from lr_decay import config, optimizers, stateful
from lr_decay.optimizers import MetaOptimizer, Strategy, build_optimizer
from lr_decay.schedules import Constant, Cosine, Linear
from lr_decay_test import probe
from lr_decay_test.probe import assert_rates

NAMES = ["adadelta", "adagrad", "adam", "adamax", "adamw", "lamb", "momentum", "rmsprop", "sgd"]
X = np.random.default_rng(0).normal(size=(48, 3)).astype("float32")
Y = X @ np.float32([[1], [-2], [3]]) + 1
DECAY = Cosine(0.05, 20).warmup(2, start=0.01)


def regression(optimizer):
    ones = {"kernel_initializer": keras.initializers.Constant(0.5), "bias_initializer": "ones"}
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(1, name="head", **ones)])
    model.compile(optimizer, "mse")
    return model


def train(model, rows=slice(None), batch_size=4):
    model.fit(**probe.batched(X[rows], Y[rows], batch_size))
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


def kinds(optimizer):
    return [type(member).__name__ for member in optimizers.nest_of(optimizer)]


def step(optimizer, weights, gradients):
    variables = [keras.Variable(np.float32(value), name=name) for name, value in weights.items()]
    optimizer.apply(
        [g if g is None else keras.ops.array(g, "float32") for g in gradients], variables
    )
    return [keras.ops.convert_to_numpy(variable) for variable in variables]


class Halve(MetaOptimizer):
    white_list = (optimizers.GradientMerge, MetaOptimizer)

    def __init__(self, inner_optimizer, times=1):
        super().__init__(inner_optimizer)
        self.times = times

    def update(self, gradients, variables):
        super().update([gradient / 2**self.times for gradient in gradients], variables)


class FactoryTest(parameterized.TestCase):
    @parameterized.parameters(NAMES)
    def test_equals_the_keras_optimizer_built_by_hand(self, name):
        def by_hand(**options):
            by_name = {key.lower(): value for key, value in vars(keras.optimizers).items()}
            kind = by_name["sgd" if name == "momentum" else name]
            return kind(**options, **({"momentum": 0.9} if name == "momentum" else {}))

        decay = keras.optimizers.schedules.CosineDecay(0.01, 20, warmup_target=0.05, warmup_steps=2)
        for ours, theirs in [
            (build_optimizer(name), by_hand()),
            (
                build_optimizer(name, DECAY, max_grad_norm=0.5, weight_decay=1e-3),
                by_hand(learning_rate=decay, global_clipnorm=0.5, weight_decay=1e-3),
            ),
        ]:
            weights = train(regression(ours))
            np.testing.assert_allclose(weights, train(regression(theirs)), rtol=0, atol=1e-6)
            self.assertLess(
                np.mean((X @ weights[:3] + weights[3] - Y.T) ** 2),
                np.mean((X.sum(1) / 2 + 1 - Y.T) ** 2),
            )

    def test_every_kind_of_rate(self):
        line = Linear(1.0, 0.0, 10)
        for rate, wanted in [
            (1, [1, 1]),
            (line, [1, 0.9]),
            (config.to_dict(line), [1, 0.9]),
            (stateful.Scheduler(line, last_epoch=4), [0.5, 0.5]),
        ]:
            assert_rates(probe.fit(probe.model(build_optimizer("SGD", rate)), 2), wanted)

    def test_l2_follows_clipping_and_both_decays_spare_the_excluded(self):
        options = {"max_grad_norm": 1, "l2": 0.25, "weight_decay": 0.5}
        optimizer = build_optimizer("sgd", 0.1, exclude_from_weight_decay=["bias"], **options)
        weights = step(optimizer, {"kernel": 2, "bias": 2}, [3, 4])
        assert_rates(weights, [2 * (1 - 0.05) - 0.1 * (0.6 + 0.5), 2 - 0.1 * 0.8])

    def test_multipliers_act_on_adaptive_updates_after_global_clipping(self):
        for name, plain in [("sgd", np.array([2, 3, 6]) / 70), ("adam", np.full(3, 0.1))]:
            multipliers = {"^frozen$": 0, "head": 10}
            optimizer = build_optimizer(name, 0.1, max_grad_norm=1, lr_multipliers=multipliers)
            weights = step(optimizer, {"frozen": 0, "body": 0, "head": 0}, [2, 3, 6])
            np.testing.assert_allclose(weights, -plain * [0, 1, 10], rtol=1e-4)

    @parameterized.parameters(
        ({"name": "adan"}, "Did you mean 'adam'.*adadelta, adafactor"),
        ({"name": "sgd", "epsilon": 1e-6}, "unknown sgd argument 'epsilon'"),
        ({"name": "adam", "beta1": 0.5}, "Did you mean 'beta_1'"),
        ({"name": "adam", "decay": 0.5}, "unknown adam argument 'decay'"),
        ({"name": "adam", "ema_momentum": 0.5}, "needs use_ema"),
        ({"name": "sgd", "nesterov": "no"}, "true or false"),
        ({"name": "sgd", "gradient_accumulation_steps": 2}, "gradient_merge_steps"),
        ({"name": "sgd", "max_grad_norm": 1, "clipvalue": 1}, "not two"),
        ({"name": "sgd", "max_grad_norm": 0}, "max_grad_norm must be"),
        ({"name": "sgd", "learning_rate": -1}, "learning_rate must be"),
        ({"name": "sgd", "exclude_from_weight_decay": ["bias"]}, "needs weight_decay"),
        ({"name": "sgd", "l2": 1, "exclude_from_weight_decay": "bias"}, "must be a list"),
        ({"name": "sgd", "lr_multipliers": {"tail": 2}}, "'tail' matches none of head"),
        ({"name": "sgd", "lr_multipliers": {"he": 2, "ad": 3}}, "different factor"),
        ({"name": "sgd", "lr_multipliers": {"(": 2}}, "not a regular expression"),
        ({"name": "sgd", "strategy": {"lars": True}}, "LARS cannot apply.*momentum"),
        ({"name": "sgd", "strategy": {"lamb": True}}, "LAMB cannot apply.*Adam"),
        ({"name": "sgd", "strategy": {"loss_scaling": True}}, "Did you mean 'loss_scale'"),
        ({"name": "momentum", "strategy": {"lars": {"coeff": 1}}}, "Did you mean 'coefficient'"),
        ({"name": "sgd", "strategy": {"gradient_merge_steps": 0}}, "gradient_merge_steps must"),
    )
    def test_refusals(self, arguments, message):
        with self.assertRaisesRegex((ValueError, TypeError), message):
            step(build_optimizer(**arguments), {"head": 0}, [1])

    def test_one_file_holds_it_all(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "optimizer.yaml"
        path.write_text(
            "name: sgd\nlearning_rate: {type: linear, start: 1, end: 0, steps: 5ep}\n"
            "strategy: {gradient_merge_steps: 2, gradient_merge_mode: sum}"
        )
        optimizer = optimizers.load_optimizer(path, steps_per_epoch=2)
        assert_rates(probe.fit(probe.model(optimizer), 4), [0, 2, 0, 1.8])
        with self.assertRaisesRegex(config.ConfigError, "optimizer.yaml: .*'max_grad_norm'"):
            optimizers.load_optimizer(path, steps_per_epoch=2, max_grad_nrom=1)
        rate = {"type": "warmup_cosine", "peak": 1, "total_steps": 5}
        with self.assertRaisesRegex(config.ConfigError, "total_steps is 9, but 5"):
            optimizers.load_optimizer(path, learning_rate=rate, total_steps=9)


class StrategyTest(parameterized.TestCase):
    @parameterized.product(
        layerwise=[None, "lamb", "lars"],
        loss_scale=[False, True],
    )
    def test_merge_equals_a_large_batch_and_resumes_from_its_middle(self, layerwise, loss_scale):
        name = "momentum" if layerwise == "lars" else "adam"
        switches = {"loss_scale": loss_scale, **({layerwise: True} if layerwise else {})}

        def build(merge):
            options = {
                "l2": 0.01,
                "exclude_from_weight_decay": ["bias"],
                "lr_multipliers": {"bias": 2},
            }
            return regression(
                build_optimizer(name, DECAY, 1.0, strategy=Strategy(merge, **switches), **options)
            )

        whole, interrupted = train(build(3)), build(3)
        np.testing.assert_allclose(whole, train(build(1), batch_size=12), rtol=0, atol=1e-6)

        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "m.keras"
        train(interrupted, slice(20))
        interrupted.save(path)
        loaded = keras.saving.load_model(path)
        self.assertEqual(loaded.optimizer.strategy, Strategy(3, **switches))
        np.testing.assert_array_equal(train(loaded, slice(20, None)), whole)

    def test_the_order_of_the_nest(self):
        strategy = Strategy(2, loss_scale=True, lamb=True)
        optimizer = build_optimizer("adamw", max_grad_norm=1, beta_1=0.8, strategy=strategy)
        wanted = "LossScale GradientMerge ClipByGlobalNorm ScheduledOptimizer LAMB Lamb"
        self.assertEqual(kinds(optimizer), wanted.split())
        self.assertEqual(optimizers.nest_of(optimizer)[-1].beta_1, 0.8)
        self.assertEqual(optimizer.weight_decay, 0.004)

    def test_an_overflow_in_a_merge_drops_only_that_micro_batch(self):
        optimizer = build_optimizer("sgd", Linear(1, 0, 10), strategy=Strategy(2, loss_scale=True))
        assert_rates(
            probe.fit(probe.model(optimizer), inputs=[1, np.inf, 3, 1, 1]), [0, 0, 2, 0, 0.9]
        )

    def test_merge_leaves_alone_what_gets_no_gradient(self):
        optimizer = build_optimizer("sgd", 1.0, weight_decay=0.5, strategy=Strategy(2))
        used, unused = keras.Variable(1.0), keras.Variable(1.0)
        for _ in range(2):
            optimizer.apply([keras.ops.ones(()), None], [used, unused])
        self.assertEqual((probe.number(used), probe.number(unused)), (-0.5, 1.0))

    def test_merge_holds_one_copy_of_the_gradients(self):
        sizes = []
        for steps in (1, 4):
            optimizer = build_optimizer("adam", strategy=Strategy(steps))
            optimizer.build([keras.Variable(np.zeros(10_000, "float32"))])
            sizes.append(sum(np.prod(variable.shape) for variable in optimizer.variables))
        self.assertBetween(sizes[1] - sizes[0], 10_000, 10_010)

    def test_without_strict_the_rest_of_the_strategy_stays(self):
        with self.assertLogs("absl", "WARNING") as logs:
            optimizer = build_optimizer(
                "adam", strategy=Strategy(2, lars=True, lamb=True), strict=False
            )
        self.assertRegex(logs.output[0], "LARS is switched off: it is for SGD with momentum")
        self.assertEqual(optimizer.strategy, Strategy(2, lamb=True))

    def test_a_users_kind_joins_by_its_declarations(self):
        strategy = Strategy(2, loss_scale=True, extra={Halve: {"times": 2}})
        optimizer = build_optimizer("sgd", Constant(1.0), strategy=strategy)
        self.assertEqual(kinds(optimizer)[:3], ["LossScale", "Halve", "GradientMerge"])
        self.assertEqual(optimizer.strategy, strategy)
        assert_rates(probe.fit(probe.model(optimizer), 2), [0, 0.25])

    def test_white_and_black_lists_are_enforced(self):
        class Innermost(Halve):
            white_list = ()

        class Unscaled(Halve):
            black_list = (optimizers.LossScale,)

        self.assertEqual(
            kinds(build_optimizer("sgd", strategy=Strategy(2, extra={Innermost: True})))[-2],
            "Innermost",
        )
        with self.assertRaisesRegex(ValueError, "none of .*Innermost.* white_list"):
            build_optimizer("adam", strategy=Strategy(lamb=True, extra={Innermost: True}))
        with self.assertRaisesRegex(ValueError, "Unscaled excludes LossScale"):
            build_optimizer("sgd", strategy=Strategy(loss_scale=True, extra={Unscaled: True}))


if __name__ == "__main__":
    absltest.main()
