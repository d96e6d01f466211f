"""The pipeline's trainer, with or without slices side by side."""

from collections.abc import Callable
from typing import Any

from benchmarks.contenders import ours
from benchmarks.contenders.protocol import compete
from keras_transformer.training import devices


def prepare(side_by_side: bool, **job: Any) -> Callable[[], float]:
    if not side_by_side:
        devices.NARROW_MODEL = 0
    return ours.prepare(precision=devices.choose_precision("auto"), **job)


if __name__ == "__main__":
    compete(prepare)
