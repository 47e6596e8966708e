"""Schedules as data and in files."""

import dataclasses
import json
import os
import resource
import tempfile
from pathlib import Path

import tensorflow as tf
from absl.testing import absltest, parameterized

from lr_decay import config, schedules
from lr_decay_test import gallery

RECIPE = (
    "type: warmup_cosine\npeak: 3e-4\nsteps_per_epoch: 625\ntotal_steps: 90ep\nwarmup_steps: 5%\n"
)
EXPECTED = schedules.warmup_cosine(3e-4, 56_250, 2812)
ALIAS_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(30)
)


class ConfigTest(parameterized.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def load(self, content, **overrides):
        path = self.folder / "recipe.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return config.load(path, **overrides)

    @parameterized.named_parameters(gallery.SCHEDULES.items())
    def test_round_trip(self, schedule):
        self.assertEqual(config.from_dict(config.to_dict(schedule)), schedule)
        for name in ("s.yaml", "s.json"):
            config.save(schedule, self.folder / name)
            self.assertEqual(config.load(self.folder / name), schedule)
        self.assertEqual(json.loads((self.folder / "s.json").read_text()), config.to_dict(schedule))

    def test_the_stored_format(self):
        stored = {
            "format_version": 1,
            "type": "warmup",
            "schedule": {"type": "cosine", "learning_rate": 0.1, "decay_steps": 90, "alpha": 0.0},
            "steps": 10,
            "start": 0.0,
        }
        self.assertEqual(config.to_dict(schedules.Cosine(0.1, 90).warmup(10)), stored)

    @parameterized.parameters(
        RECIPE,
        RECIPE.replace("\n", "\r\n"),
        RECIPE.encode("utf-8-sig"),
        RECIPE.encode("utf-16"),
        RECIPE.replace("\n", "\t\n\t\n").replace(": ", ":\t"),
        RECIPE.replace("\n", "\t# why\n").encode("utf-16"),
        RECIPE.replace("3e-4", '"3e-4"').replace("90ep", "90 Epochs").replace("5%", "5 %"),
        RECIPE.replace("90ep", "56_250").replace("5%", "2812 steps"),
        '{\n\t"type": "warmup_cosine",\n\t"peak": 3e-4,'
        '"total_steps": 5.625e4, "warmup_steps": 2812}',
    )
    def test_files_as_people_write_them(self, content):
        self.assertEqual(self.load(content), EXPECTED)

    @parameterized.parameters(
        ("2.5 epochs", 250), ("0.07ep", 7), ("29%", 290), ("0.001%", 1), ("0%", 0)
    )
    def test_lengths_reach_nested_schedules(self, length, steps):
        inner = {
            "type": "warmup",
            "steps": length,
            "schedule": {"type": "constant", "learning_rate": 1},
        }
        data = {"type": "clip", "schedule": inner, "total_steps": "10ep"}
        self.assertEqual(config.from_dict(data, steps_per_epoch=100).schedule.steps, steps)

    def test_missing_sizes_leave_the_schedule_unbound(self):
        loaded = self.load(RECIPE.replace("steps_per_epoch: 625", ""))
        self.assertEqual(loaded, schedules.warmup_cosine(3e-4, "90ep", "5%"))
        self.assertEqual(loaded.bind(steps_per_epoch=625), EXPECTED)

    @parameterized.parameters(
        schedules.warmup_cosine(0.1, warmup_steps="5%"),
        schedules.warmup_cosine(0.1, warmup_steps="5%").bind(total_steps=1000),
        schedules.warmup_cosine(0.1, 1000, "5%"),
        schedules.warmup_cosine(0.1, "90ep", "5%"),
    )
    def test_a_saved_recipe_in_shares_takes_another_length(self, recipe):
        path = self.folder / "s.yaml"
        config.save(recipe, path)
        self.assertIn("type: warmup_cosine", path.read_text())
        self.assertEqual(config.load(path), recipe)
        self.assertEqual(config.load(path, total_steps=200), schedules.warmup_cosine(0.1, 200, 10))

    def test_a_recipe_for_part_of_the_run_stays_a_part(self):
        data = config.to_dict(schedules.warmup_linear(0.1, "50%", "10%"))
        wanted = schedules.warmup_linear(0.1, 100, 10)
        self.assertEqual(config.from_dict(data, total_steps=200), wanted)

    @parameterized.parameters("total_steps", "steps_per_epoch", "tokens_per_step")
    def test_a_size_that_changes_nothing_is_refused(self, key):
        with self.assertRaisesRegex(config.ConfigError, f"{key} would change nothing"):
            config.from_dict(config.to_dict(schedules.Cosine(0.1, 90).warmup(10)), **{key: 200})

    def test_a_program_may_give_every_size_that_it_knows(self):
        loaded = self.load("{type: rex, learning_rate: 1}", total_steps=20, steps_per_epoch=5)
        self.assertEqual(loaded, schedules.Rex(1, 20))

    def test_a_recipe_that_was_saved_as_a_composition(self):
        ramp = {"type": "ramp", "start": 3e-4, "end": 0.0, "steps": 53438, "shape": "cosine"}
        stored = {"format_version": 1, "type": "warmup", "schedule": ramp, "steps": 2812}
        self.assertEqual(config.from_dict(stored), EXPECTED)

    def test_shares_that_make_up_the_whole_fit(self):
        data = {
            "type": "warmup_stable_decay",
            "peak": 1,
            "warmup_steps": "50%",
            "decay_steps": "50%",
        }
        for total in range(2, 12):
            self.assertEqual(config.from_dict(data, total_steps=total)(total), 0)

    @parameterized.parameters(
        (RECIPE.replace("warmup_cosine", "warmup_cosin"), "Did you mean 'warmup_cosine'"),
        (RECIPE.replace("peak", "peek"), "key 'peek'. Did you mean 'peak'"),
        ("type: constant\nlr: 1", "Did you mean 'learning_rate'"),
        (
            "type: warmup\nsteps: 1\nschedule: {type: cosine}",
            "schedule: cosine needs learning_rate",
        ),
        (RECIPE.replace("3e-4", "0,0003"), "peak must be .* got '0,0003'"),
        (RECIPE.replace("90ep", "10,000"), "total_steps must be a length"),
        (RECIPE.replace("5%", "120%"), "must fit in total_steps"),
        (RECIPE + "peak: 1\n", "line 6: .*duplicate key"),
        (RECIPE + "format_version: 2\n", "format_version is 2"),
        ("type: !!bool x", "a tag, .* not valid .KeyError: 'x'"),
        ("%YAML 1.3\n---\n" + RECIPE, "%YAML line is not valid"),
        ('type: "\\UFFFFFFFF"', "an escape, .* not valid"),
        ("type: clip\nschedule:\n\ttype: constant", "line 3"),
        (RECIPE.replace("warmup_steps: 5%", "warmup_ratio: 0.05"), "Give warmup_steps='5%'"),
        (RECIPE.replace("peak", "learning_rate"), "It is called peak"),
        ("{type: cosine, warmup_steps: 10}", "recipe warmup_cosine with warmup_steps=10"),
        ("{type: rex, warmup_epochs: 2}", r"\.warmup\('2ep'\)"),
        ("peak: 1", "'type' is missing"),
        ("", "an empty file"),
        ("type: [", "line 1"),
        (RECIPE.replace("type: ", "type:\xa0"), r"line 2: .* near 'type:\\xa0warmup"),
        ("type: !!python/name:os.getcwd ''", "could not determine a constructor"),
        (b"type: \xe9\n", "not UTF-8"),
        ("#" * 2**20 + "\n" + RECIPE, "limit of 1,048,576 bytes"),
        ("a: " + "[" * 100_000, "more than 100 levels"),
        ("a: &a [*a]", "more than 50,000 values"),
        (ALIAS_BOMB, "more than 50,000 values"),
        (
            "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
            "100 levels",
        ),
    )
    def test_mistakes_name_the_file_and_the_cause(self, content, message):
        with self.assertRaisesRegex(config.ConfigError, f"recipe.yaml: .*{message}"):
            self.load(content)

    @parameterized.parameters(
        ("Cosine", schedules.Cosine),
        ("cosine_decay", schedules.Cosine),
        ("polynomial-decay", schedules.Polynomial),
        ("LinearCosine", schedules.LinearCosine),
        ("noisy_linear_cosine_decay", schedules.NoisyLinearCosine),
    )
    def test_a_type_may_be_the_name_of_the_class_or_of_the_function(self, name, kind):
        loaded = self.load(f"{{type: {name}, learning_rate: 1, decay_steps: 5}}")
        self.assertEqual(loaded, kind(1, 5))

    def test_save_leaves_alone_what_it_may_not_write(self):
        locked, fifo = self.folder / "locked.yaml", self.folder / "fifo.yaml"
        locked.write_text("kept")
        locked.chmod(0o444)
        os.mkfifo(fifo)
        for path in (locked, fifo, self.folder, self.folder / "nowhere/s.yaml"):
            with self.assertRaises(OSError) as raised:
                config.save(EXPECTED, path)
            self.assertEqual(raised.exception.filename, str(path))
        self.assertEqual((locked.read_text(), fifo.is_fifo()), ("kept", True))

    def test_a_dict_that_holds_itself(self):
        data = {"type": "clip"}
        data["schedule"] = data
        with self.assertRaisesRegex(config.ConfigError, "100 levels"):
            config.from_dict(data)

    def test_constant_tensors_are_stored_and_variables_refused(self):
        stored = config.to_dict(schedules.Cosine(tf.constant(0.5), tf.constant(10)))
        self.assertEqual(config.from_dict(stored), schedules.Cosine(0.5, 10))
        with self.assertRaisesRegex(TypeError, "learning_rate cannot be stored"):
            config.to_dict(schedules.Cosine(tf.Variable(0.5), 10).warmup(1))

    def test_a_users_namesake_does_not_replace_ours(self):
        @dataclasses.dataclass(frozen=True)
        class Linear(schedules.Linear):
            pass

        for schedule in (Linear(1, 0, 5), schedules.Linear(1, 0, 5)):
            self.assertIs(type(config.from_dict(config.to_dict(schedule))), type(schedule))

    def test_a_failed_save_leaves_the_old_file(self):
        path = self.folder / "s.yaml"
        config.save(EXPECTED, path)
        too_deep = schedules.Constant(1)
        for _ in range(120):
            too_deep = too_deep.shift(1)
        with self.assertRaisesRegex(config.ConfigError, "would not load again"):
            config.save(too_deep, path)

        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
        try:
            self.assertRaises(OSError, config.save, schedules.Cosine(1, 2), path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        self.assertEqual(config.load(path), EXPECTED)
        self.assertEqual(list(self.folder.iterdir()), [path])


if __name__ == "__main__":
    absltest.main()
