"""A real `Trainer` on a tiny GPT-2 follows a schedule to its end."""

import tempfile

import numpy as np
import torch
import transformers
from absl.testing import absltest, parameterized

from lr_decay.adapters.transformers import set_schedule
from lr_decay.schedules import Linear
from lr_decay_test import recipe_file

ROWS = [{"input_ids": [row % 7, 1, 2], "labels": [row % 7, 1, 2]} for row in range(22)]


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(ROWS)


class Probe(transformers.TrainerCallback):
    """Reads each applied rate from the move of a weight whose gradient it sets to -1."""

    def __init__(self):
        self.rates = []

    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.bias = model.transformer.ln_f.bias
        self.bias.data.zero_()
        self.bias.grad.fill_(-1)

    def on_optimizer_step(self, *_, **__):
        self.rates.append(self.bias[0].item())


class TrainerTest(parameterized.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())

    def trainer(self, schedule, data=ROWS, **arguments):
        model = transformers.GPT2Config(vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1)
        arguments = {"per_device_train_batch_size": 2, "save_strategy": "no", **arguments}
        trainer = transformers.Trainer(
            transformers.GPT2LMHeadModel(model),
            transformers.TrainingArguments(
                self.folder, optim="sgd", use_cpu=True, disable_tqdm=True, **arguments
            ),
            train_dataset=data,
            callbacks=[probe := Probe()],
        )
        set_schedule(trainer, schedule)
        return trainer, probe.rates

    @parameterized.parameters(
        (44, {"num_train_epochs": 4}),
        (12, {"num_train_epochs": 3, "gradient_accumulation_steps": 3}),
        (9, {"max_steps": 9, "data": Stream()}),
    )
    def test_the_recipe_file_trains_to_the_end_of_its_curve(self, updates, arguments):
        trainer, rates = self.trainer(recipe_file.PATH, **arguments)
        trainer.train()
        np.testing.assert_allclose(rates, recipe_file.rates(updates), rtol=1e-6)

    def test_epochs_count_updates_and_a_resume_goes_on(self):
        arguments = {"gradient_accumulation_steps": 3, "num_train_epochs": 2, "save_steps": 3}
        for checkpoint, start in ((None, 0), (f"{self.folder}/checkpoint-3", 3)):
            trainer, rates = self.trainer(
                Linear(1e-2, 0, "2ep"), save_strategy="steps", **arguments
            )
            trainer.train(checkpoint)
            np.testing.assert_allclose(rates, 1e-2 * (1 - np.arange(start, 8) / 8), rtol=1e-6)

    def test_a_second_run_is_fitted_again(self):
        trainer, rates = self.trainer(Linear(1e-2, 0, "100%"), max_steps=2)
        trainer.train()
        trainer.args.max_steps = 4
        trainer.train()
        np.testing.assert_allclose(rates, [1e-2, 5e-3, 1e-2, 7.5e-3, 5e-3, 2.5e-3], rtol=1e-6)

    def test_epochs_of_unknown_length_ask_for_the_size(self):
        trainer, _ = self.trainer(Linear(1, 0, "2ep"), Stream(), max_steps=5)
        self.assertRaisesRegex(ValueError, "Pass steps_per_epoch=", trainer.train)


if __name__ == "__main__":
    absltest.main()
