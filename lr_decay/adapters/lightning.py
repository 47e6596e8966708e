"""A Schedule in Lightning."""

import math
from typing import Any

from lr_decay.adapters.inputs import Source, schedule_from
from lr_decay.adapters.torch import TorchScheduler


def with_schedule(trainer: Any, optimizer: Any, schedule: Source, **options: Any) -> dict[str, Any]:
    """What `configure_optimizers` returns for `optimizer` to follow `schedule`, fitted to the run.

    The schedule moves on once for each update, and `fit(ckpt_path=...)` resumes it.

    Args:
        trainer: The module's `self.trainer`.
        optimizer: A torch optimizer. Its own rate only sets the ratios between its groups.
        schedule: A Schedule, a config dict or a file's path.
        **options: For `TorchScheduler`: `tokens_per_step`, `reference_group`, or schedules for
            settings such as `momentum`. A size given here wins over the trainer's.

    >>> import lightning, torch
    >>> from lr_decay.schedules import warmup_cosine
    >>> class Model(lightning.LightningModule):
    ...     def configure_optimizers(self):
    ...         optimizer = torch.optim.AdamW(self.parameters())
    ...         return with_schedule(self.trainer, optimizer, warmup_cosine(3e-4, "100%", "5%"))
    """
    if trainer.train_dataloader is None:
        trainer.fit_loop.setup_data()
    updates, batches = trainer.estimated_stepping_batches, trainer.num_training_batches
    sizes: dict[str, Any] = {}
    # Lightning reports a size that it does not know as -1 or infinity.
    if 0 < updates < math.inf:
        sizes["total_steps"] = updates
    if 0 < batches < math.inf:
        sizes["steps_per_epoch"] = math.ceil(batches / trainer.accumulate_grad_batches)
    scheduler = TorchScheduler(optimizer, schedule_from("schedule", schedule), **sizes | options)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
