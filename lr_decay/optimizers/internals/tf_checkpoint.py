"""Shows `tf.train.Checkpoint` a nest by the names in `names`, and not as one object in another.

TensorFlow has no public way for an object to choose what it shows.
"""

from typing import Any

from lr_decay.optimizers.internals import backend, keras_private, names
from lr_decay.optimizers.internals.files import MismatchError
from lr_decay.optimizers.internals.format_1 import ROLES
from lr_decay.optimizers.internals.wrapper import Wrapper, nest_of


class NamedInCheckpoints(Wrapper):
    """On the other back ends nothing calls these methods."""

    _saves = 0
    """How often the nest has been written, by any route."""
    _may_hold_plain_state = False

    def _by_name(self) -> dict[str, Any]:
        named = names.named_variables(nest_of(self))
        own = {entry.key: entry.variable for entry in named if entry.scope != names.KERAS}
        return {**own, names.KERAS: nest_of(self)[-1]}

    def _trackable_children(self, save_type: Any = "checkpoint", **options: Any) -> dict[str, Any]:
        if save_type != "checkpoint":
            return super()._trackable_children(save_type, **options) | self._by_name()
        self._saves += 1
        return self._by_name()

    def _lookup_dependency(self, name: str, children: dict[str, Any] | None = None) -> Any:
        if not children:  # Only a restore passes them.
            return super()._lookup_dependency(name)
        if name in children:
            return children[name]
        if name == "_iterations":
            self._may_hold_plain_state = True
            self._traces.outdate()
        attributes = self._format_1_attributes(children)
        if name in attributes:
            return attributes[name]
        return super()._lookup_dependency(name)

    def _format_1_attributes(self, children: dict[str, Any]) -> dict[str, Any]:
        """Format 1 followed the attributes, and only those of a ScheduledOptimizer have changed."""
        import tensorflow as tf

        kind, (wrapper, inner, *_) = "ScheduledOptimizer", nest_of(self)
        if type(wrapper).__name__ != kind:
            return {}
        attributes = {f"_{role}": children[f"{kind}.{role}"] for role in ROLES[kind]}
        if not wrapper.plan.multipliers:
            return attributes
        # The multipliers were a wrapper of their own, around this one.
        return {"inner_optimizer": tf.train.Checkpoint(inner_optimizer=inner, **attributes)}

    def _restore_from_checkpoint(self) -> None:
        """After `build`: gives them what a checkpoint that was read earlier holds for them."""
        if getattr(self, "_self_unconditional_deferred_dependencies", None):
            for name, child in self._by_name().items():
                self._handle_deferred_dependencies(name, child)

    def _refuse_plain_state(self) -> None:
        """A plain optimizer's checkpoint lands in the counter that a wrapper never uses."""
        if self._may_hold_plain_state:
            if backend.to_numpy(keras_private.call_counter(self)):
                raise MismatchError("the checkpoint is of an optimizer with no wrapper")
            self._may_hold_plain_state = False
