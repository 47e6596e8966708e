"""`check` on the `metrics.csv` of real Lightning runs, sound and broken."""

import tempfile
from pathlib import Path

import lightning
import pandas
import torch
from absl.testing import absltest, parameterized
from lightning.pytorch import callbacks, loggers

from lr_decay.analysis import check, read_log
from lr_decay_test.broken_runs import DIAGNOSES, PLAN, assert_verdict


class Module(lightning.LightningModule):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.layer = fault, torch.nn.Linear(1, 1)

    def training_step(self, batch):
        scheduler = self.lr_schedulers()
        if self.fault == "fast":  # Lightning steps it too.
            scheduler.step()
        if self.global_step == 29 and self.fault == "restarted":
            scheduler.last_epoch = -1
        if self.global_step == 29 and self.fault == "cut":
            scheduler.base_lrs = [0.5]
        self.log("train_loss", loss := self.layer(batch).square().mean())
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), 1.02 if self.fault == "scaled" else 1.0)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: PLAN(step))
        interval = "epoch" if self.fault == "slow" else "step"
        frequency = 1000 if self.fault == "still" else 1
        return [optimizer], [{"scheduler": scheduler, "interval": interval, "frequency": frequency}]


class LightningTest(parameterized.TestCase):
    @parameterized.parameters("sound", *DIAGNOSES)
    def test_runs(self, fault):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        trainer = lightning.Trainer(
            max_epochs={"short": 6, "long": 15}.get(fault, 10),
            logger=[loggers.CSVLogger(folder, "csv"), loggers.TensorBoardLogger(folder, "board")],
            callbacks=[callbacks.LearningRateMonitor("step", log_momentum=True)],
            log_every_n_steps=2,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(Module(fault), torch.utils.data.DataLoader(torch.ones(6, 1)))
        csv = Path(folder, "csv/version_0/metrics.csv")
        for log in (csv, pandas.read_csv(csv), Path(folder, "board")):
            report = check(PLAN, log, total_steps=trainer.estimated_stepping_batches)
            assert_verdict(self, report, fault)
            self.assertRegex(repr(read_log(log)), r"(\d+) rates and \1 losses")


if __name__ == "__main__":
    absltest.main()
