"""`convert` on every `lr_scheduler_type`, beside the scheduler that `Trainer` would build."""

import torch
import transformers
from absl.testing import absltest, parameterized

from lr_decay import convert, schedules
from lr_decay_test.converting import assert_reproduces

STEPS = 103
KINDS = [
    ("constant", {}),
    ("constant_with_warmup", {}),
    ("cosine", {}),
    ("cosine", {"num_cycles": 1.3}),
    ("cosine_warmup_with_min_lr", {"min_lr_rate": 0.1}),
    ("cosine_warmup_with_min_lr", {"min_lr": 1e-5, "warmup_lr_rate": 0.2, "num_cycles": 0.4}),
    ("cosine_with_min_lr", {"min_lr": 1e-5}),
    ("cosine_with_restarts", {"num_cycles": 3}),
    ("inverse_sqrt", {}),
    ("inverse_sqrt", {"timescale": 30}),
    ("linear", {}),
    ("polynomial", {"power": 2.0}),
    ("warmup_stable_decay", {"num_decay_steps": 20}),
    ("warmup_stable_decay", {"num_decay_steps": 99, "warmup_type": "cosine", "num_cycles": 1}),
    (
        "warmup_stable_decay",
        {
            "num_decay_steps": 20,
            "num_stable_steps": 30,
            "warmup_type": "1-sqrt",
            "decay_type": "1-sqrt",
            "min_lr_ratio": 0.1,
        },
    ),
]
WITHOUT_CURVE = {"reduce_lr_on_plateau", "greedy"}


def arguments(kind, **more):
    return transformers.TrainingArguments(
        "unused", learning_rate=3e-4, lr_scheduler_type=kind, use_cpu=True, **more
    )


class TransformersTest(parameterized.TestCase):
    def test_every_type_is_covered(self):
        kinds = {kind.value for kind in transformers.SchedulerType}
        self.assertEqual(kinds - {kind for kind, _ in KINDS}, WITHOUT_CURVE)

    @parameterized.parameters(KINDS)
    def test_reproduces(self, kind, extra):
        for warmup in (0, 1, 10, 0.07, 150):
            given = arguments(kind, lr_scheduler_kwargs=extra, warmup_steps=warmup)
            optimizer = torch.optim.SGD([torch.zeros(1)], given.learning_rate)
            scheduler = transformers.get_scheduler(
                kind, optimizer, given.get_warmup_steps(STEPS), STEPS, extra
            )
            rates = [3e-4 * scheduler.lr_lambdas[0](step) for step in range(STEPS)]
            assert_reproduces(convert(given, STEPS), rates)
            self.assertEqual(convert(given.to_dict() | {"max_steps": STEPS}), convert(given, STEPS))

    def test_without_a_length(self):
        unbound = convert(arguments("linear", warmup_steps=10))
        self.assertEqual(unbound, schedules.warmup_linear(3e-4, warmup_steps=10))
        with self.assertRaisesRegex(ValueError, "steps=N"):
            convert(arguments("linear", warmup_steps=0.1))

    @parameterized.parameters(*sorted(WITHOUT_CURVE))
    def test_a_metric_has_no_curve(self, kind):
        with self.assertRaisesRegex(ValueError, "no curve"):
            convert({"lr_scheduler_type": kind}, STEPS)


if __name__ == "__main__":
    absltest.main()
