"""One row of TensorBoard's HParams view. It runs no TensorFlow op, so the sweep may still fork."""

import contextlib
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter


def log_hparams(folder: Path, settings: Mapping[str, object], figures: Mapping[str, float]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    plain = {
        key: value if isinstance(value, int | float) else str(value)
        for key, value in settings.items()
    }
    summaries = [hparams_pb(plain), *(scalar_pb(f"sweep/{n}", figures[n]) for n in figures)]
    with contextlib.closing(EventFileWriter(str(folder))) as writer:
        for summary in summaries:
            writer.add_event(Event(wall_time=time.time(), summary=summary))
