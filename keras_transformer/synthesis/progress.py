"""Shows how many shards are translated, from their files: the workers may be on other machines."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator, Set
from pathlib import Path
from typing import NamedTuple

from keras_transformer.errors import StoreError
from keras_transformer.storage import mirror
from keras_transformer.training.reporter import time_left

logger = logging.getLogger(__name__)

REPORT_SECONDS = 2
MAX_COUNTING_SHARE = 0.02  # Of the time, since a bucket lists many files slowly.


class TranslationProgress(NamedTuple):
    step: int
    max_steps: int
    seconds_left: float

    def __str__(self) -> str:
        return f"shard {self.step:,}/{self.max_steps:,}  {time_left(self.seconds_left)}"


@contextlib.contextmanager
def reporting_progress(folder: Path, names: Set[str]) -> Iterator[None]:
    """A shard is done once `folder` has a file of its name."""
    ended, before = threading.Event(), len(names & mirror.file_names(folder))
    if before:
        message = f"{before:,} of {len(names):,} shards were translated before"
        logger.info(message, extra={"shown": True})

    def report() -> None:
        began, reported, pause = time.monotonic(), before, 0.0
        while not ended.wait(max(REPORT_SECONDS, pause)):
            asked = time.monotonic()
            with contextlib.suppress(StoreError, OSError):  # The workers will meet it too.
                if (done := len(names & mirror.file_names(folder))) > reported:
                    reported, pace = done, (asked - began) / (done - before)
                    progress = TranslationProgress(done, len(names), pace * (len(names) - done))
                    logger.info("%s", progress, extra={"progress": progress})
            pause = (time.monotonic() - asked) / MAX_COUNTING_SHARE

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
