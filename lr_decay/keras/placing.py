"""Where one call of `fit` stands in its run, and how long that run is."""

from typing import Any, NamedTuple, TypeAlias

from lr_decay.keras.batching import Batching

Run: TypeAlias = dict[str, Any]
"""What checkpoints keep of a run.

- `sizes`: the arguments of `Schedule.bind`.
- `start`, `epochs`: the step and the epoch at which it began, and the epoch at which it ends.
- `fit`, `fit_end`: the shape of the latest `fit`, and the step at which that was to end.
- `epoch_end`: the latest epoch that has ended, counted from 1, and the step after it.
"""


class Fit(NamedTuple):
    batches: int
    """In each epoch."""
    batching: Batching
    first_epoch: int
    last_epoch: int
    run_epochs: int | None
    """The epochs of the whole run, if the user has said so."""
    tokens_per_batch: float | None

    @property
    def updates(self) -> int:
        return self._updates_in(self.last_epoch - self.first_epoch)

    def resume(self, saved: Run, step: int, has_offset: bool) -> tuple[Run, int]:
        """The run and the next step, for a `fit` with an `initial_epoch` or a restored backup."""
        if saved.get("fit") == self._shape:
            run, planned = saved, saved["fit_end"] - self.updates  # Keras may replay an epoch.
        elif has_offset and not saved:
            run, planned = self._new_run([step, self.first_epoch], self._epochs), step
        else:
            run = self._new_run(saved.get("start", [0, 0]), self._epochs)
            planned = self._step_before(run, self._epochs - self.first_epoch)
        is_unchanged = run["sizes"] == saved.get("sizes")
        if is_unchanged and saved.get("epoch_end") == [self.first_epoch, step]:
            return self._begun(run, step)  # With any updates that were skipped.
        return self._begun(run, max(planned, 0))

    def go_on(self, saved: Run, step: int) -> tuple[Run, int]:
        """The same for any other `fit`. It defines the run, unless that has made an update."""
        if not saved or step == saved["start"][0]:
            return self._begun(self._new_run([step, 0], self._epochs), step)
        if self.run_epochs and saved["fit"][:2] != self._shape[:2]:
            # A later stage with another batch size: the epochs that are left stay the same.
            left = (saved["sizes"]["total_steps"] - step) / saved["sizes"]["steps_per_epoch"]
            run = self._new_run(saved["start"], saved["epochs"])
            return self._begun(run, self._step_before(run, left))
        return self._begun(saved, step)

    def extends_by_one_epoch(self, saved: Run) -> bool:
        is_next = saved.get("epochs") == self.first_epoch == self.last_epoch - 1
        return is_next and not self.run_epochs

    def describe(self, run: Run) -> str:
        total, size = run["sizes"]["total_steps"], self.batching.per_update
        if total != self.batches * self._epochs // size:
            return f"the run has {total:,} updates"
        merged = f", {size} to an update," if size > 1 else ""
        return f"{self._epochs:,} epochs of {self.batches:,} batches{merged} make {total:,} updates"

    @property
    def _epochs(self) -> int:
        return self.run_epochs or self.last_epoch

    @property
    def _shape(self) -> list[Any]:
        sizes = [self.batches, self.batching.per_update, self.tokens_per_batch]
        return [*sizes, self.last_epoch, self.run_epochs]

    def _updates_in(self, epochs: float) -> int:
        return self.batching.updates_in(round(self.batches * epochs))

    def _step_before(self, run: Run, epochs: float) -> int:
        """The step from which `epochs` more bring the run to its end."""
        return run["sizes"]["total_steps"] - self._updates_in(epochs)

    def _new_run(self, start: list[int], epochs: int) -> Run:
        first_step, first_epoch = start
        batches, size = self.batches * (epochs - first_epoch), self.batching.per_update
        if batches < size:
            raise ValueError(
                f"The run has {batches} batches and an update takes {size}, so it would make no "
                "update."
            )
        # An epoch's share of the whole updates, so that all the epochs make exactly 100%.
        per_epoch = batches // size / (epochs - first_epoch)
        sizes = {"total_steps": first_step + batches // size, "steps_per_epoch": per_epoch}
        if self.tokens_per_batch:
            sizes["tokens_per_step"] = self.tokens_per_batch * size
        return {"sizes": sizes, "start": start, "epochs": epochs}

    def _begun(self, run: Run, step: int) -> tuple[Run, int]:
        lasting = {key: run[key] for key in ("sizes", "start", "epochs")}
        return lasting | {"fit": self._shape, "fit_end": step + self.updates}, step
