"""Turns what each kind of MetaOptimizer declares into an order of wrapping."""

from collections.abc import Sequence

from lr_decay.optimizers.meta import MetaOptimizer

Kind = type[MetaOptimizer]


def _names(outer: Kind, inner: Kind) -> bool:
    return any(issubclass(inner, kind) for kind in outer.white_list if kind is not MetaOptimizer)


def may_wrap(outer: Kind, inner: Kind) -> bool:
    """A kind that is named on a white list outranks one that is covered by `MetaOptimizer`."""
    return _names(outer, inner) or (MetaOptimizer in outer.white_list and not _names(inner, outer))


def nesting(kinds: Sequence[Kind]) -> list[Kind]:
    """`kinds`, outermost first, so that each may wrap all after it. Ties keep their order."""
    for kind in kinds:
        for other in kinds:
            if other is not kind and issubclass(other, kind.black_list):
                raise ValueError(f"{kind.__name__} excludes {other.__name__}.")
    ordered, left = [], list(kinds)
    while left:
        fitting = [a for a in left if all(may_wrap(a, b) for b in left if b is not a)]
        if not fitting:
            names = ", ".join(kind.__name__ for kind in left)
            raise ValueError(f"none of {names} has all the others on its white_list.")
        ordered.append(fitting[0])
        left.remove(fitting[0])
    return ordered
