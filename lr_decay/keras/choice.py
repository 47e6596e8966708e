"""Which of a model's optimizers a callback or a call acts on."""

import keras

from lr_decay.optimizers import MetaOptimizer, ScheduledOptimizer, find, nest_of
from lr_decay.optimizers.internals import backend, keras_private
from lr_decay.optimizers.internals.keras_private import Optimizer
from lr_decay.optimizers.scheduled import NO_ONE_RATE
from lr_decay.schedules.arguments import check


def optimizer_of(model: keras.Model, given: Optimizer | None = None) -> Optimizer:
    """`given`, or else the optimizer that `model` was compiled with, if it trains with that."""
    if backend.NAME == "jax":
        model.jax_state_sync()
    optimizer = check("optimizer", given, Optimizer | None) or getattr(model, "optimizer", None)
    if optimizer is None:
        raise ValueError("The model has no optimizer. Call model.compile first.")
    if hasattr(optimizer, "optimizers"):
        raise ValueError(f"This cannot work: {NO_ONE_RATE}")
    if given is None and _is_an_idle_default(optimizer) and (others := _other_optimizers(model)):
        raise ValueError(
            f"The model keeps optimizers of its own ({', '.join(others)}), and model.optimizer is "
            f"only Keras's default. Say which one you mean, as in optimizer=model.{others[0]}."
        )
    return optimizer


def scheduled_in(optimizer: Optimizer, user: str) -> ScheduledOptimizer:
    """The member of the nest that applies a Schedule, which `user` cannot do without."""
    scheduled = find(optimizer, ScheduledOptimizer)
    if scheduled is None:
        raise TypeError(
            f"{user} needs an optimizer that keeps its schedule in checkpoints. Compile with "
            "lr_decay.optimizers.build_optimizer(name, schedule), or with "
            "ScheduledOptimizer(optimizer, schedule). The schedule may be a plain number."
        )
    return scheduled


def _is_an_idle_default(optimizer: Optimizer) -> bool:
    base = nest_of(optimizer)[-1]
    is_plain = not find(optimizer, MetaOptimizer) and isinstance(base, keras.optimizers.RMSprop)
    return is_plain and not backend.to_numpy(keras_private.call_counter(base))


def _other_optimizers(model: keras.Model) -> list[str]:
    """The attributes that hold optimizers, unless one of them is `model.optimizer`."""
    held = {
        name: [item for item in keras.tree.flatten(value) if isinstance(item, keras.Optimizer)]
        for name, value in vars(model).items()
        if name != "optimizer" and not name.startswith("_")
    }
    if any(item in nest_of(model.optimizer) for items in held.values() for item in items):
        return []
    return [name for name, items in held.items() if items]
