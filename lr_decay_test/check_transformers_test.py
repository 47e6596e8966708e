"""`check` on the `trainer_state.json` of real `Trainer` runs, sound and broken."""

import tempfile
from pathlib import Path

import torch
import transformers
from absl.testing import absltest, parameterized

from lr_decay import convert
from lr_decay.analysis import check, identify, read_log
from lr_decay_test.broken_runs import DIAGNOSES, PLAN, assert_verdict

ROWS = [{"input_ids": [row, 1, 2], "labels": [row, 1, 2]} for row in range(6)]


class Meddler(transformers.TrainerCallback):
    def __init__(self, fault):
        self.fault = fault

    def on_step_end(self, args, state, control, lr_scheduler, **_):
        if self.fault == "fast":
            lr_scheduler.step()
        if self.fault == "slow" and state.global_step % 3:
            lr_scheduler.last_epoch -= 2
            lr_scheduler.step()
        if self.fault == "cut" and state.global_step == 30:
            lr_scheduler.base_lrs = [rate / 2 for rate in lr_scheduler.base_lrs]
        if self.fault in ("restarted", "resumed") and state.global_step == 30:
            control.should_save = control.should_training_stop = True


class TrainerTest(parameterized.TestCase):
    def trainer(self, fault):
        model = transformers.GPT2Config(vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1)
        arguments = transformers.TrainingArguments(
            self.folder,
            learning_rate=0.102 if fault == "scaled" else 0.1,
            lr_scheduler_type="constant" if fault == "still" else "cosine",
            warmup_steps=12,
            max_steps={"short": 40, "long": 90}.get(fault, 60),
            logging_steps=2,
            eval_strategy="steps",
            eval_steps=20,
            optim="sgd",
            use_cpu=True,
            disable_tqdm=True,
        )
        return transformers.Trainer(
            transformers.GPT2LMHeadModel(model),
            arguments,
            train_dataset=ROWS,
            eval_dataset=ROWS,
            callbacks=[Meddler(fault)],
        )

    @parameterized.parameters("sound", "resumed", *DIAGNOSES)
    def test_runs(self, fault):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        torch.manual_seed(0)
        (trainer := self.trainer(fault)).train()
        if fault in ("restarted", "resumed"):
            if fault == "restarted":
                (self.folder / "checkpoint-30/scheduler.pt").unlink()
            (trainer := self.trainer("sound")).train(resume_from_checkpoint=True)
        trainer.save_state()
        assert_verdict(self, check(PLAN, self.folder / "trainer_state.json"), fault)
        if fault == "sound":
            self.assertEqual([identify(self.folder), convert(trainer.args)], [PLAN] * 2)
            self.assertRegex(repr(read_log(trainer.state)), "30 rates and 3 validation losses")


if __name__ == "__main__":
    absltest.main()
