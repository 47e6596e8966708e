"""Schedules on torch: eager, compiled, without float64, and beside its own schedulers."""

import io
import random

import array_api_compat.torch
import numpy as np
import torch
from absl.testing import absltest, parameterized
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode

from lr_decay import schedules, stateful
from lr_decay.ops.torch import NarrowTorchOps
from lr_decay_test import cases, gallery, oracle

EVERY_SCHEDULE, STEPS = list(gallery.SCHEDULES.items()), gallery.STEPS


class AgreementTest(parameterized.TestCase):
    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_torch(self, schedule):
        steps, wanted = torch.tensor(STEPS), schedule(np.array(STEPS))
        self.assertEqual(schedule(steps[3]).dtype, torch.float32)
        oracle.assert_float32_accurate(schedule(steps).numpy(), wanted)
        oracle.assert_float32_accurate([schedule(step).item() for step in steps], wanted)
        np.testing.assert_allclose(schedule(steps, torch.float64), wanted, rtol=0, atol=1e-13)

    @parameterized.parameters(
        (schedules.Cyclic(0.01, 0.1, 7, 12), "CyclicLR", (0.01, 0.1, 7, 12)),
        (
            schedules.Cyclic(0.01, 0.1, 7, mode="halving"),
            "CyclicLR",
            (0.01, 0.1, 7, 7, "triangular2"),
        ),
        (
            schedules.Cyclic(0.01, 0.1, 7, mode="exponential", gamma=0.9),
            "CyclicLR",
            (0.01, 0.1, 7, 7, "exp_range", 0.9),
        ),
        # torch's phases each end a step before their nominal length.
        (schedules.OneCycle(0.1, 99, 29), "OneCycleLR", (0.1, 100)),
        (schedules.CosineRestarts(0.1, 7), "CosineAnnealingWarmRestarts", (7, 2)),
    )
    def test_torch_has_the_same_shape(self, ours, name, arguments):
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.1, momentum=0.9)
        scheduler, theirs = getattr(torch.optim.lr_scheduler, name)(optimizer, *arguments), []
        for _ in range(100):
            theirs.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            scheduler.step()
        np.testing.assert_allclose(ours(np.arange(100)), theirs, rtol=0, atol=1e-13)

    def test_a_step_that_is_no_number(self):
        self.assertRaisesRegex(TypeError, "step must", schedules.Constant(0.1), torch.tensor(True))


class Dtypes(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.seen.add(result.dtype)
        return result


class WithoutFloat64Test(parameterized.TestCase):
    ops = NarrowTorchOps(array_api_compat.torch, "cpu")

    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_on_a_stand_in_for_apples_gpu(self, schedule):
        if torch.__version__ < "2.13":
            self.skipTest("needs torch 2.13, to fake a device that it was built without")
        for dtype in (torch.int32, torch.int64, torch.float32):
            with FakeTensorMode(allow_non_fake_inputs=True), Dtypes() as dtypes:
                rate = schedule(torch.empty((), dtype=dtype, device="mps"))
            self.assertEqual((rate.device.type, rate.dtype), ("mps", torch.float32))
            self.assertNotIn(torch.float64, dtypes.seen)

    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_values(self, schedule):
        wanted = schedule(np.array(STEPS))
        with Dtypes() as dtypes:
            rates = self.ops.evaluate(schedule, torch.tensor(STEPS), None)
        self.assertNotIn(torch.float64, dtypes.seen)
        np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-6 * wanted.max())

    @parameterized.parameters(list(cases.SCHEDULES))
    def test_exact_at_boundaries_up_to_2_to_the_31(self, function):
        rng = random.Random(function)
        for _ in range(10):
            arguments, steps = cases.draw(function, rng, 2**31 - 1)
            schedule = cases.SCHEDULES[function](**arguments)
            rates = self.ops.evaluate(schedule, torch.tensor(steps), None)
            wanted, peak = oracle.rates(function, steps, arguments), cases.peak(arguments)
            np.testing.assert_allclose(rates, wanted, rtol=0, atol=1e-6 * peak, err_msg=arguments)

    def test_a_step_past_int32_holds_and_does_not_wrap(self):
        rates = self.ops.evaluate(schedules.Linear(1, 0.5, 10), torch.tensor([2**32 + 1]), None)
        self.assertEqual(rates.item(), 0.5)


class CompileTest(parameterized.TestCase):
    # Older releases break the graph at a schedule, and must still give its rate.
    whole = torch.__version__ >= "2.13"

    def setUp(self):
        torch.compiler.reset()

    @parameterized.named_parameters(EVERY_SCHEDULE)
    def test_in_one_graph(self, schedule):
        doubled = torch.compile(
            lambda s: 2 * schedule(s), fullgraph=self.whole, backend="aot_eager"
        )
        rates = [doubled(torch.tensor(step)).item() / 2 for step in STEPS]
        oracle.assert_float32_accurate(rates, schedule(np.array(STEPS)))

    def test_each_schedule_gets_its_own_rates(self):
        call = torch.compile(lambda s, step: s(step), fullgraph=self.whole, backend="aot_eager")
        for rate in (1.0, 2.0, 3.0):
            self.assertEqual(call(schedules.Constant(rate), torch.tensor(0)), rate)

    def test_a_schedule_that_the_compiled_function_builds(self):
        call = torch.compile(lambda step: schedules.Cosine(1.0, 10)(step), backend="aot_eager")
        self.assertEqual(call(torch.tensor(5)), 0.5)


class SchedulerTest(absltest.TestCase):
    def test_takes_a_tensor_and_its_state_loads_as_weights_only(self):
        scheduler, saved = stateful.ReduceOnPlateau(1.0), io.BytesIO()
        scheduler.step(torch.tensor([0.5], requires_grad=True))
        self.assertRaisesRegex(TypeError, "one number", scheduler.step, torch.ones(2))
        scheduler.cool_down(5)
        torch.save(scheduler.state_dict(), saved)
        state = torch.load(io.BytesIO(saved.getvalue()), weights_only=True)
        self.assertEqual((state, state["best"]), (scheduler.state_dict(), 0.5))


if __name__ == "__main__":
    absltest.main()
