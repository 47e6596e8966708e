"""Schedules drive real torch optimizers."""

import copy
import dataclasses
import io
import subprocess
import sys

import numpy as np
import torch
from absl.testing import absltest, parameterized
from torch.optim import lr_scheduler

from lr_decay import schedules
from lr_decay.adapters.torch import TorchScheduler
from lr_decay.schedules import Constant, Cosine, Linear, OneCycle
from lr_decay.stateful import LinearWarmup, ReduceOnPlateau
from lr_decay_test import gallery

SCHEDULE = Cosine(0.5, 10).warmup(3)
RATES = SCHEDULE(np.arange(10))
ORDERS = [["scheduler"], ["scheduler", "optimizer"], ["optimizer", "scheduler"]]


def add_group(optimizer, **settings):
    optimizer.add_param_group({"params": [torch.zeros((), dtype=torch.float64)], **settings})


def torch_sgd(*rates):
    groups = [{"params": [torch.zeros((), dtype=torch.float64)], "lr": rate} for rate in rates]
    return torch.optim.SGD(groups)


def torch_moves(optimizer, scheduler, count):
    weights, moves = [group["params"][0] for group in optimizer.param_groups], []
    for _ in range(count):
        for weight in weights:
            weight.zero_().grad = -torch.ones_like(weight)
        optimizer.step()
        scheduler.step()
        moves.append([weight.item() for weight in weights])
    return np.array(moves)


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


class TorchTest(parameterized.TestCase):
    def test_groups_keep_their_ratios(self):
        optimizer = torch_sgd(0.01, torch.tensor(0.001, dtype=torch.float64), 0.0)
        scheduler = TorchScheduler(optimizer, SCHEDULE)
        np.testing.assert_allclose(
            torch_moves(optimizer, scheduler, 5), np.outer(RATES[:5], [1, 0.1, 0])
        )

    @parameterized.parameters([order] for order in ORDERS)
    def test_state_loads_in_any_order(self, order):
        def pair():
            optimizer = torch_sgd(1.0, 0.5)
            return {"optimizer": optimizer, "scheduler": TorchScheduler(optimizer, SCHEDULE)}

        saved, fresh = pair(), pair()
        stale = through_a_file(saved["optimizer"].state_dict())
        torch_moves(*saved.values(), 5)
        states = {"optimizer": stale, "scheduler": through_a_file(saved["scheduler"].state_dict())}
        for name in order:
            fresh[name].load_state_dict(states[name])
        np.testing.assert_allclose(torch_moves(*fresh.values(), 5), np.outer(RATES[5:], [1, 0.5]))

    def test_last_epoch_needs_no_initial_lr(self):
        optimizer = torch_sgd(1.0)
        scheduler = TorchScheduler(optimizer, SCHEDULE, last_epoch=3)
        np.testing.assert_allclose(torch_moves(optimizer, scheduler, 2)[:, 0], RATES[4:6])

    @parameterized.product(order=ORDERS[1:], format_1=[False, True])
    def test_resumes_inside_sequential_lr_after_its_turn(self, order, format_1):
        def pair():
            optimizer = torch_sgd(1.0)
            parts = [
                TorchScheduler(optimizer, SCHEDULE),
                lr_scheduler.ExponentialLR(optimizer, 0.5),
            ]
            return optimizer, lr_scheduler.SequentialLR(optimizer, parts, [4])

        saved, fresh = pair(), pair()
        np.testing.assert_allclose(torch_moves(*saved, 6)[:, 0], [*RATES[:4], 1, 0.5])
        states = [through_a_file(part.state_dict()) for part in saved]
        if format_1:
            states[1]["_schedulers"][0] = {"last_epoch": 3, "in_force": False}
        for index in map(["optimizer", "scheduler"].index, order):
            fresh[index].load_state_dict(states[index])
        np.testing.assert_allclose(torch_moves(*fresh, 2)[:, 0], [0.25, 0.125])

    def test_takes_its_turn_in_sequential_lr_with_its_settings(self):
        optimizer = torch_sgd(1.0, 0.5)
        ours = TorchScheduler(optimizer, Linear(4, 0, 4), dampening=Linear(0, 1, 4))
        parts = [lr_scheduler.ExponentialLR(optimizer, 0.5), ours]
        both = lr_scheduler.SequentialLR(optimizer, parts, [2])
        optimizer.load_state_dict(optimizer.state_dict())
        self.assertEqual(torch_moves(optimizer, both, 4)[:, 1].tolist(), [0.5, 0.25, 2, 1.5])
        self.assertEqual(optimizer.param_groups[1]["dampening"], 0.5)

    def test_a_format_1_state(self):
        optimizer = torch_sgd(1.0, 0.5)
        scheduler = TorchScheduler(optimizer, SCHEDULE)
        scheduler.load_state_dict({"last_epoch": 5, "in_force": True})
        moves = torch_moves(optimizer, scheduler, 3)
        np.testing.assert_allclose(moves, np.outer(RATES[5:8], [1, 0.5]))

    def test_a_copy_is_linked_to_the_copy_of_its_optimizer(self):
        optimizer = torch_sgd(1.0)
        twin, scheduler = copy.deepcopy((optimizer, TorchScheduler(optimizer, Constant(0.5))))
        add_group(twin)
        self.assertEqual(torch_moves(twin, scheduler, 1).tolist(), [[0.5, 0.5]])

    def test_sizes_are_keywords(self):
        optimizer, unbound = torch_sgd(1.0), Cosine(0.5, "2ep").warmup("10%")
        scheduler = TorchScheduler(optimizer, unbound, total_steps=30, steps_per_epoch=5)
        np.testing.assert_allclose(torch_moves(optimizer, scheduler, 10)[:, 0], RATES)
        with self.assertRaisesRegex(ValueError, "decay_steps='2ep' .* Pass steps_per_epoch="):
            TorchScheduler(optimizer, unbound, total_steps=30)

    def test_warns_of_a_step_before_the_first_update(self):
        with self.assertWarnsRegex(UserWarning, "before `optimizer.step"):
            TorchScheduler(torch_sgd(1.0), SCHEDULE).step()

    @absltest.skipIf(torch.__version__ < "2.4", "needs torch 2.4, to allow our classes")
    def test_a_checkpoint_with_schedules_in_it_loads_safely(self):
        @dataclasses.dataclass(frozen=True)
        class Late(schedules.Linear):
            pass

        Late.__qualname__, globals()["Late"] = "Late", Late
        values = [*gallery.SCHEDULES.values(), Late(1, 0, "5%"), schedules.warmup_cosine(1)]
        self.assertEqual(through_a_file(values), values)

    def test_does_not_import_tensorflow(self):
        code = "import sys, lr_decay; lr_decay.adapters.torch; print('tensorflow' in sys.modules)"
        output = subprocess.check_output([sys.executable, "-c", code])
        self.assertEqual(output.split()[-1], b"False")

    def test_a_missing_extra_is_named(self):
        code = "import sys; sys.modules['torch'] = None; import lr_decay.adapters.torch"
        result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        self.assertIn("lr_decay's 'torch' extra", result.stderr)


class GroupsTest(parameterized.TestCase):
    def test_added_groups_keep_their_ratio_to_the_current_rate_across_a_resume(self):
        def pair():
            optimizer = torch_sgd(1e-3)
            return optimizer, TorchScheduler(optimizer, SCHEDULE)

        saved, fresh = pair(), pair()
        torch_moves(*saved, 2)
        add_group(saved[0], lr=saved[0].param_groups[0]["lr"] / 10)
        add_group(saved[0])
        np.testing.assert_allclose(torch_moves(*saved, 3), np.outer(RATES[2:5], [1, 0.1, 1]))
        add_group(fresh[0], lr=0.0)
        add_group(fresh[0])
        for old, new in zip(saved, fresh):
            new.load_state_dict(through_a_file(old.state_dict()))
        np.testing.assert_allclose(torch_moves(*fresh, 3), np.outer(RATES[5:8], [1, 0.1, 1]))

    def test_groups_added_while_the_rate_is_0(self):
        optimizer = torch_sgd(2.0)
        scheduler = TorchScheduler(optimizer, SCHEDULE)
        add_group(optimizer)
        add_group(optimizer, lr=0.0, initial_lr=0.2)
        moves = torch_moves(optimizer, scheduler, 3)
        np.testing.assert_allclose(moves, np.outer(RATES[:3], [1, 1, 0.1]))
        scheduler.step(100)
        add_group(optimizer, lr=0.0)
        self.assertRaisesRegex(ValueError, "ratio to the others is unknown", optimizer.step)

    def test_the_reference_group(self):
        optimizer = torch_sgd(1e-5, 1e-3)
        with self.assertRaisesRegex(ValueError, "reference_group=1"):
            TorchScheduler(optimizer, SCHEDULE)
        with self.assertRaisesRegex(ValueError, "there are 2 groups"):
            TorchScheduler(optimizer, SCHEDULE, reference_group=2)
        scheduler = TorchScheduler(optimizer, SCHEDULE, reference_group=1)
        add_group(optimizer)
        moves = torch_moves(optimizer, scheduler, 5)
        np.testing.assert_allclose(moves, np.outer(RATES[:5], [0.01, 1, 1]))

    @parameterized.product(order=ORDERS, as_tensor=[False, True])
    def test_a_cut_by_torchs_plateau_stays_even_if_saved_at_once(self, order, as_tensor):
        def pair():
            optimizer = torch_sgd(torch.tensor(1.0) if as_tensor else 1.0)
            return {"optimizer": optimizer, "scheduler": TorchScheduler(optimizer, SCHEDULE)}

        saved, fresh = pair(), pair()
        plateau = lr_scheduler.ReduceLROnPlateau(saved["optimizer"], factor=0.5, patience=0)
        plateau.step(1.0)
        torch_moves(*saved.values(), 2)
        plateau.step(1.0)
        np.testing.assert_allclose(torch_moves(*saved.values(), 3)[:, 0], RATES[2:5] / 2, 1e-6)
        plateau.step(1.0)
        for name in order:
            fresh[name].load_state_dict(through_a_file(saved[name].state_dict()))
        np.testing.assert_allclose(torch_moves(*fresh.values(), 3)[:, 0], RATES[5:8] / 4, 1e-6)

    def test_a_new_scheduler_takes_the_ratios_of_now(self):
        optimizer = torch_sgd(1.0, 0.1)
        TorchScheduler(optimizer, SCHEDULE)
        after_a_rate_of_0 = TorchScheduler(optimizer, Constant(2))
        self.assertEqual(torch_moves(optimizer, after_a_rate_of_0, 1).tolist(), [[2, 0.2]])
        for group in optimizer.param_groups:
            group["lr"] = 0.5
        scheduler = TorchScheduler(optimizer, Constant(0.5))
        self.assertEqual(torch_moves(optimizer, scheduler, 2).tolist(), [[0.5, 0.5]] * 2)

    def test_a_replaced_scheduler_writes_no_more(self):
        optimizer = torch_sgd(1.0)
        old = TorchScheduler(optimizer, SCHEDULE, last_epoch=3)
        state = optimizer.state_dict()
        new = TorchScheduler(optimizer, Constant(0.125))
        optimizer.load_state_dict(state)
        self.assertEqual(torch_moves(optimizer, new, 2).tolist(), [[0.125]] * 2)
        self.assertEqual(old.last_epoch, 4)


class DrivenTest(parameterized.TestCase):
    @parameterized.parameters(False, True)
    def test_a_plateau_scheduler_drives_it_across_a_resume(self, direct):
        moves, state = [], None
        for _ in range(2):
            optimizer = torch_sgd(1.0, 0.5)
            driver = LinearWarmup(ReduceOnPlateau(1.0, factor=0.5, patience=1), 2, 0.0, 1.0)
            TorchScheduler(optimizer, driver)
            scheduler = TorchScheduler(optimizer, driver)  # As when a notebook's cell runs again.
            if state:
                scheduler.load_state_dict(state)
            for _ in range(6):
                moves.append(optimizer.param_groups[1]["lr"])
                (driver if direct else scheduler).step(1.0)
            state = through_a_file(scheduler.state_dict())
        alone = LinearWarmup(ReduceOnPlateau(1.0, factor=0.5, patience=1), 2, 0.0, 1.0)
        for move in moves:
            self.assertEqual(move, alone() / 2)
            alone.step(1.0)
        self.assertLess(moves[-1], 0.1)


class SettingsTest(parameterized.TestCase):
    @parameterized.parameters(
        (torch.optim.SGD, {"momentum": 0.9}), (torch.optim.AdamW, {}), (torch.optim.RMSprop, {})
    )
    def test_one_cycle_with_momentum_is_torchs_across_a_resume(self, kind, options):
        def train(schedule_for, resume_at=None):
            weight = torch.ones(3, dtype=torch.float64)
            optimizer = kind([weight], 1.0, **options)
            scheduler, history = schedule_for(optimizer), []
            for step in range(20):
                if step == resume_at:
                    states = through_a_file([optimizer.state_dict(), scheduler.state_dict()])
                    optimizer = kind([weight], 1.0, **options)
                    scheduler = schedule_for(optimizer)
                    optimizer.load_state_dict(states[0])
                    scheduler.load_state_dict(states[1])
                group = optimizer.param_groups[0]
                weight.grad = torch.sin(weight * torch.arange(3))
                optimizer.step()
                momentum = group["betas"][0] if "betas" in group else group["momentum"]
                history.append([group["lr"], momentum, *weight.tolist()])
                scheduler.step()
            return history

        def ours(optimizer):
            momentum = OneCycle(0.85, warmup_steps="1ep", start=0.95, end=0.95)
            rate = OneCycle(0.1, warmup_steps="1ep")
            return TorchScheduler(
                optimizer, rate, momentum=momentum, total_steps=19, steps_per_epoch=5
            )

        theirs = train(lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 0.1, 20))
        np.testing.assert_allclose(train(ours), theirs, rtol=1e-9)
        self.assertEqual(train(ours, resume_at=9), train(ours))

    def test_weight_decay_spares_the_groups_that_have_none(self):
        weights = [torch.ones((), dtype=torch.float64) for _ in range(4)]
        groups = [{"params": [weights[0]]}, {"params": [weights[1]], "weight_decay": 0}]
        optimizer = torch.optim.AdamW(groups)
        decay = {"type": "linear", "start": 0.5, "end": 0, "steps": 2}
        scheduler = TorchScheduler(optimizer, Constant(1), weight_decay=decay)
        optimizer.add_param_group({"params": [weights[2]]})
        optimizer.add_param_group({"params": [weights[3]], "weight_decay": 0})
        for _ in range(3):
            for weight in weights:
                weight.grad = torch.zeros_like(weight)
            optimizer.step()
            scheduler.step()
        self.assertEqual([weight.item() for weight in weights], [0.375, 1, 0.375, 1])

    def test_keras_names_reach_torchs_settings(self):
        optimizer = torch.optim.Adam([torch.zeros(1)])
        beta_2 = Linear(0.5, 1, 4)
        TorchScheduler(optimizer, SCHEDULE, 1, beta_2=beta_2, epsilon=Constant(1e-3))
        group = optimizer.param_groups[0]
        self.assertEqual((group["betas"], group["eps"]), ((0.9, 0.75), 1e-3))

    @parameterized.parameters("momentun", "nesterov", "beta_1", "lr")
    def test_a_setting_that_the_optimizer_lacks_is_refused(self, name):
        with self.assertRaisesRegex(ValueError, f"unknown setting .*'{name}'.*weight_decay"):
            TorchScheduler(torch_sgd(1.0), SCHEDULE, **{name: Constant(0.5)})


if __name__ == "__main__":
    absltest.main()
