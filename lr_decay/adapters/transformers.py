"""A Schedule in transformers' `Trainer`."""

import math
from typing import Any

from lr_decay.adapters.inputs import Source, schedule_from
from lr_decay.adapters.torch import TorchScheduler


def set_schedule(trainer: Any, schedule: Source, **options: Any) -> None:
    """Makes a `Trainer` follow `schedule`, fitted to its run. Call it before `train`.

    The schedule takes the place of the arguments `learning_rate`, `lr_scheduler_type` and
    `warmup_steps`. It moves on once for each update, and `resume_from_checkpoint` resumes it.

    Args:
        trainer: A `Trainer`, or one of its subclasses.
        schedule: A Schedule, a config dict or a file's path.
        **options: For `TorchScheduler`: `tokens_per_step`, `reference_group`, or schedules for
            settings such as `weight_decay`. A size given here wins over the trainer's.

    >>> import tempfile, torch
    >>> from transformers import Trainer, TrainingArguments
    >>> from lr_decay.schedules import warmup_cosine
    >>> trainer = Trainer(torch.nn.Linear(1, 1), TrainingArguments(tempfile.gettempdir()))
    >>> set_schedule(trainer, warmup_cosine(3e-4, warmup_steps="5%"))
    >>> trainer.create_scheduler(1000, trainer.create_optimizer()).schedule
    warmup_cosine(peak=0.0003, total_steps=1000, warmup_steps=50)
    """
    schedule = schedule_from("schedule", schedule)

    def create_scheduler(num_training_steps: int, optimizer: Any = None) -> TorchScheduler:
        sizes: dict[str, Any] = {
            "total_steps": num_training_steps,
            "steps_per_epoch": _updates_per_epoch(trainer),
        }
        trainer.lr_scheduler = TorchScheduler(
            optimizer or trainer.optimizer, schedule, **sizes | options
        )
        return trainer.lr_scheduler

    # Only here is the run's length known. It is the method that transformers has users override.
    trainer.create_scheduler = create_scheduler


def _updates_per_epoch(trainer: Any) -> int | None:
    if not hasattr(trainer.train_dataset, "__len__"):
        return None
    batches = len(trainer.get_train_dataloader())
    return math.ceil(batches / trainer.args.gradient_accumulation_steps)
