"""Schedules in YAML and JSON files."""

import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from lr_decay.config.data import from_dict, to_dict
from lr_decay.config.errors import ConfigError, located
from lr_decay.schedules import Schedule


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys and values in a YAML or JSON file."""
    from lr_decay.config import yaml_text  # Slow to import, and only files need it.

    with open(path, "rb") as file, located(path):
        data = yaml_text.parse(file.read(yaml_text.MAX_BYTES + 1))
        if not isinstance(data, dict):
            found = "an empty file" if data is None else f"{data!r:.60}"
            raise ConfigError(f"expected keys and values such as 'type: cosine', got {found}.")
    return data


def load(path: str | os.PathLike[str], /, **overrides: Any) -> Schedule:
    """The schedule in a YAML or JSON file. `overrides` add or replace its top-level keys."""
    data = read(path)
    with located(path):
        return from_dict(data, **overrides)


def save(schedule: Schedule, path: str | os.PathLike[str]) -> None:
    """Writes JSON if the name ends in `.json`, else YAML. A failure leaves the old file whole."""
    from lr_decay.config import yaml_text

    data = to_dict(schedule)
    as_json = Path(path).suffix.lower() == ".json"
    text = (json.dumps(data, indent=2) + "\n" if as_json else yaml_text.dump(data)).encode()
    with located(f"{path} would not load again"):
        yaml_text.parse(text)
    _replace(Path(path).resolve(), text)


def _replace(target: Path, content: bytes) -> None:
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
