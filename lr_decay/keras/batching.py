"""How batches become updates."""

from typing import NamedTuple

from lr_decay.ops import Value
from lr_decay.optimizers import GradientMerge, nest_of
from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.keras_private import Optimizer


class Batching(NamedTuple):
    """Under gradient merge and Keras's accumulation, `per_update` batches make one update."""

    per_update: int
    waiting: int
    """The batches that have been taken towards the next update."""

    @classmethod
    def of(cls, optimizer: Optimizer) -> "Batching":
        *wrappers, base = nest_of(optimizer)
        per_update = base.gradient_accumulation_steps or 1
        waiting = backend.to_number(keras_private.call_counter(base)) % per_update
        for merge in reversed([w for w in wrappers if isinstance(w, GradientMerge)]):
            # A window that a run with more steps has overfilled ends with the next batch.
            waiting = waiting * merge.steps + min(merge.batches_in_window, merge.steps - 1)
            per_update *= merge.steps
        return cls(per_update, waiting)

    def updates_in(self, batches: Value) -> Value:
        """How many updates the next `batches` bring."""
        return (self.waiting + batches) // self.per_update
