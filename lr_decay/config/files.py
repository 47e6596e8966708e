"""Schedules in YAML and JSON files."""

import contextlib
import errno
import json
import os
import shutil
import stat
import uuid
from pathlib import Path
from typing import Any

from lr_decay.config.data import from_dict, to_dict
from lr_decay.config.errors import ConfigError, located
from lr_decay.schedules import Schedule


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys and values in a YAML or JSON file, for one that holds more than a schedule.

    Args:
        path: The file. One past the limits of size or nesting is refused.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "run.yaml").write_text("{epochs: 90, peak: 3e-4}")
    ...     read(Path(folder, "run.yaml"))
    {'epochs': 90, 'peak': 0.0003}
    """
    from lr_decay.config import yaml_text  # Slow to import, and only files need it.

    with open(path, "rb") as file, located(path):
        data = yaml_text.parse(file.read(yaml_text.MAX_BYTES + 1))
        if not isinstance(data, dict):
            found = "an empty file" if data is None else f"{data!r:.60}"
            raise ConfigError(f"expected keys and values such as 'type: cosine', got {found}.")
    return data


def load(path: str | os.PathLike[str], /, **overrides: Any) -> Schedule:
    """The schedule in a YAML or JSON file. It is unbound if it needs a size that is not given.

    Args:
        path: The file, which names a schedule or a recipe under `type`.
        **overrides: They add or replace top-level keys, as in `from_dict`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "run.yaml").write_text("{type: warmup_linear, peak: 3e-4}")
    ...     load(Path(folder, "run.yaml"), total_steps=1000)
    warmup_linear(peak=0.0003, total_steps=1000)
    """
    data = read(path)
    with located(path):
        return from_dict(data, **overrides)


def save(schedule: Schedule, path: str | os.PathLike[str]) -> None:
    """Writes a file from which `load` builds an equal schedule. A failure leaves the old one whole.

    Args:
        schedule: Any Schedule. Lengths that are not yet bound keep their units, and a recipe keeps
            its shares.
        path: The file is JSON if this ends in `.json`, else YAML.

    >>> import tempfile
    >>> from lr_decay.schedules import Cosine
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Cosine(0.1, "90ep"), Path(folder, "run.yaml"))
    ...     load(Path(folder, "run.yaml"))
    Cosine(learning_rate=0.1, decay_steps='90ep')
    """
    from lr_decay.config import yaml_text

    data = to_dict(schedule)
    as_json = Path(path).suffix.lower() == ".json"
    text = (json.dumps(data, indent=2) + "\n" if as_json else yaml_text.dump(data)).encode()
    with located(f"{path} would not load again"):
        yaml_text.parse(text)
    try:
        _replace(Path(os.path.realpath(path)), text)
    except OSError as error:
        # Its own path may be the draft's, or the far end of a link.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(target: Path, content: bytes) -> None:
    # A rename asks nothing of the file that it replaces.
    with contextlib.suppress(FileNotFoundError):
        mode = target.stat().st_mode
        if not stat.S_ISREG(mode):
            raise OSError(
                errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "Not a regular file"
            )
        if not (mode & 0o222 and os.access(target, os.W_OK)):
            raise OSError(errno.EACCES, "The file is read-only")
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}")
    try:
        with open(draft, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
