"""A real Lightning `Trainer` follows a schedule to its end."""

import tempfile

import lightning
import numpy as np
import torch
from absl.testing import absltest, parameterized
from lightning.pytorch import callbacks

from lr_decay.adapters.lightning import with_schedule
from lr_decay.schedules import Linear
from lr_decay_test import recipe_file


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(range(22))


class Model(lightning.LightningModule):
    """Reads each applied rate from the move of weights whose gradients it sets to -1."""

    def __init__(self, schedule):
        super().__init__()
        self.save_hyperparameters()
        self.head, self.backbone = (torch.nn.Linear(1, 1, bias=False) for _ in range(2))
        self.rates = []

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.head.parameters(), lr=1e-3)
        return with_schedule(self.trainer, optimizer, self.hparams.schedule)

    def training_step(self, batch):
        return self.head.weight.sum()

    def on_before_optimizer_step(self, optimizer):
        for weight in self.parameters():
            weight.data.zero_()
            weight.grad = -torch.ones_like(weight)

    def optimizer_step(self, *arguments):
        super().optimizer_step(*arguments)
        self.rates.append([weight.item() for weight in self.parameters()])


class Thaw(callbacks.BaseFinetuning):
    def freeze_before_training(self, module):
        self.freeze(module.backbone)

    def finetune_function(self, module, epoch, optimizer):
        if epoch == 1:
            self.unfreeze_and_add_param_group(module.backbone, optimizer)


class LightningTest(parameterized.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())

    def fit(self, schedule, data=range(22), checkpoint=None, **arguments):
        model = Model(schedule)
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(
            accelerator="cpu", default_root_dir=self.folder, **quiet, **arguments
        )
        trainer.fit(model, torch.utils.data.DataLoader(data, batch_size=2), ckpt_path=checkpoint)
        return np.array(model.rates)

    @parameterized.parameters(
        (44, {"max_epochs": 4}),
        (12, {"max_epochs": 3, "accumulate_grad_batches": 3}),
        (9, {"max_steps": 9, "data": Stream()}),
    )
    def test_the_recipe_file_trains_to_the_end_of_its_curve(self, updates, arguments):
        rates = self.fit(str(recipe_file.PATH), **arguments)
        np.testing.assert_allclose(rates[:, 0], recipe_file.rates(updates), rtol=1e-6)

    def test_a_thawed_backbone_and_a_resume(self):
        schedule, line = Linear(1, 0, "3ep"), 1 - np.arange(12) / 12
        wanted = np.c_[line, np.where(np.arange(12) < 4, 0, line / 10)]
        for checkpoint, start in ((None, 0), (f"{self.folder}/epoch=1.ckpt", 8)):
            saver = callbacks.ModelCheckpoint(self.folder, "{epoch}", save_top_k=-1)
            rates = self.fit(
                schedule,
                checkpoint=checkpoint,
                max_steps=12,
                accumulate_grad_batches=3,
                callbacks=[Thaw(), saver],
            )
            np.testing.assert_allclose(rates, wanted[start:], rtol=1e-6)
        stored = torch.load(checkpoint, weights_only=True)
        self.assertEqual(stored["hyper_parameters"]["schedule"], schedule)

    def test_a_run_of_unknown_length_asks_for_the_size(self):
        with self.assertRaisesRegex(ValueError, "Pass total_steps="):
            self.fit(Linear(1, 0, "100%"), Stream(), max_epochs=2)


if __name__ == "__main__":
    absltest.main()
