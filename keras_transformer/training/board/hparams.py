"""One row of TensorBoard's HParams view. It runs no TensorFlow op, so a sweep may still fork."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter


def log_hparams(
    folder: Path, name: str, settings: Mapping[str, object], figures: Mapping[str, float]
) -> None:
    """The row also shows the scalars of the folders inside `folder`. Rows of one name merge."""
    plain = {
        key: value if isinstance(value, int | float) else str(value)
        for key, value in settings.items()
        if value is not None
    }
    row = hparams_pb(plain, trial_id=name)
    with contextlib.closing(EventFileWriter(str(folder))) as writer:
        for summary in (row, *map(scalar_pb, figures, figures.values())):
            writer.add_event(Event(wall_time=time.time(), summary=summary))
