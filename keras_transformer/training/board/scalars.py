"""Reads a training's scalars back."""

from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util.tensor_util import make_ndarray

Curve = dict[int, float]  # By step, in order.


def read_scalars(folder: Path) -> dict[str, Curve]:
    """By tag. Where a resumed training repeated a step, the later value counts."""
    curves: dict[str, Curve] = {}
    for path in sorted(folder.glob("events.out.tfevents.*")):
        for event in EventFileLoader(str(path)).Load():
            for value in event.summary.value:
                if value.metadata.plugin_data.plugin_name == "scalars":
                    curves.setdefault(value.tag, {})[event.step] = float(make_ndarray(value.tensor))
    return {tag: dict(sorted(curve.items())) for tag, curve in curves.items()}
