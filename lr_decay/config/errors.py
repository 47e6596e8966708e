"""Errors that say where in a configuration the mistake is."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class ConfigError(ValueError):
    """A mistake in a file or a dict that describes a schedule or an optimizer.

    Its message names the file, the keys that lead to the mistake, and the nearest valid word.

    >>> from lr_decay import config
    >>> try:
    ...     config.from_dict({"type": "cosine", "learning_rate": 0.1})
    ... except ConfigError as error:
    ...     print(error)
    cosine needs decay_steps.
    """


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    """Puts `place`, a file or a key, in front of any complaint about a value."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ConfigError(f"{place}: {error}" if place else str(error)) from None


def unknown(kind: str, word: object, valid: Iterable[str]) -> ConfigError:
    """The error for a misspelt word, with the nearest valid one and then all of them."""
    valid = list(valid)
    abbreviated = [name for name in valid if word == "".join(part[:1] for part in name.split("_"))]
    nearest = abbreviated or difflib.get_close_matches(str(word).lower(), valid, n=1, cutoff=0.4)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return ConfigError(f"unknown {kind} {word!r}.{guess} Choose from: {', '.join(valid)}.")
