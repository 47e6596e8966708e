"""TensorBoard's event files, which TensorFlow reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lr_decay.analysis.reading import names
from lr_decay.analysis.reading.table import Table, Unit, check_size, spread

_RECORDS_PER_READ = 4096


def is_event_file(path: Path) -> bool:
    return "tfevents" in path.name and path.suffix not in (".csv", ".json", ".jsonl")


def read(path: Path, named: Sequence[str]) -> Table:
    """Each tag is a column. In a folder it has its subfolder in front: `validation/epoch_loss`."""
    files = sorted(filter(is_event_file, path.rglob("*"))) if path.is_dir() else [path]
    if not files:
        raise ValueError(
            "this folder holds no TensorBoard event file, trainer_state.json or metrics.csv."
        )
    check_size(sum(file.stat().st_size for file in files))
    scalars = []
    for file in files:
        folders = file.relative_to(path).parts[:-1]
        prefix = "".join(f"{folder}/" for folder in folders)
        scalars += [(time, prefix + tag, step, value) for time, tag, step, value in _scalars(file)]
    # By the clock, so that a resumed run replaces the rows that it repeats.
    scalars.sort(key=lambda scalar: scalar[0])
    tags, unit = _on_one_axis({scalar[1] for scalar in scalars}, named)
    scalars = [scalar for scalar in scalars if scalar[1] in tags]
    columns = {
        "global_step": np.array([scalar[2] for scalar in scalars], float),
        "value": np.array([scalar[3] for scalar in scalars], float),
    }
    table = Table(list(columns), len(scalars), columns.__getitem__, unit)
    return spread(table, [scalar[1] for scalar in scalars], "value")


def _scalars(file: Path) -> Iterator[tuple[float, str, int, float]]:
    import tensorflow as tf

    # A file that is still being written may end in half a record.
    records = tf.data.TFRecordDataset(str(file)).ignore_errors().batch(_RECORDS_PER_READ)
    for batch in records.as_numpy_iterator():
        for event in map(tf.compat.v1.Event.FromString, batch):
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    yield event.wall_time, value.tag, event.step, value.simple_value
                elif value.metadata.plugin_data.plugin_name == "scalars":
                    number = tf.make_ndarray(value.tensor).item()
                    yield event.wall_time, value.tag, event.step, number


def _on_one_axis(tags: set[str], named: Sequence[str]) -> tuple[set[str], Unit]:
    """Keras plots `epoch_*` against epochs and `batch_*` against batches. The rate's axis wins."""
    by_epoch = {tag for tag in tags if tag.rpartition("/")[2].startswith("epoch_")}
    wanted = tags.intersection(named) or {tag for tag in tags if names.has_role(tag, "rate")}
    if by_epoch and wanted <= by_epoch:
        return by_epoch, "epoch"
    by_batch = any(tag.rpartition("/")[2].startswith("batch_") for tag in wanted)
    return tags - by_epoch, "batch" if by_batch else "step"
