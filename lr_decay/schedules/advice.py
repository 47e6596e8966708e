"""Where to go with an argument that other libraries have and this schedule does not."""

from collections.abc import Callable
from typing import Any

from lr_decay.ops import is_number
from lr_decay.schedules import arguments, registry

_OUR_NAMES = {
    **dict.fromkeys(["learning_rate", "lr", "max_lr", "peak_lr"], "peak"),
    **dict.fromkeys(["min_lr", "final_lr", "end_lr", "eta_min"], "end"),
    **dict.fromkeys(["max_steps", "num_training_steps"], "total_steps"),
}
_WARMUPS = {"warmup", "warmup_steps", "warmup_ratio", "warmup_epochs", "num_warmup_steps"}


def advice_for(builder: Callable[..., Any], key: Any, value: Any) -> str | None:
    """A message for `key`, if `builder` does not take it and we know what was meant."""
    if key not in _WARMUPS and key not in _OUR_NAMES:
        return None
    taken, name = arguments.hints_of(builder), registry.short_name(builder)
    if key in taken:
        return None
    if key in _OUR_NAMES:
        ours = _OUR_NAMES[key]
        return f"{name} has no {key}. It is called {ours} here." if ours in taken else None
    length = value
    if is_number(value) and key == "warmup_epochs":
        length = f"{value}ep"
    elif is_number(value) and (key == "warmup_ratio" or 0 < value < 1):
        length = f"{100 * value:.6g}%"
    if "warmup_steps" in taken:
        return f"{name} has no {key}. Give warmup_steps={length!r} instead."
    recipes = f"warmup_{name}"
    if not registry.find(recipes):
        recipes = "warmup_cosine, warmup_linear or warmup_stable_decay"
    return (
        f"{name} has no {key}. Use the recipe {recipes} with warmup_steps={length!r}, or put a "
        f"warmup before this schedule: .warmup({length!r}), or 'type: warmup' in a file."
    )
