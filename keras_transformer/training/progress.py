"""How far training has come. It travels on log records, so any front end can show it."""

import logging
from typing import NamedTuple

logger = logging.getLogger(__name__)


class TrainingProgress(NamedTuple):
    step: int
    max_steps: int
    loss: float
    tokens_per_second: float
    seconds_left: float
    metric: str
    score: float | None  # At the last checkpoint.

    def __str__(self) -> str:
        score = "" if self.score is None else f"  {self.metric} {self.score:.1f}"
        minutes = self.seconds_left / 60
        left = f"{minutes:,.0f} min" if minutes >= 1.5 else f"{self.seconds_left:.0f} s"
        return (
            f"step {self.step:,}/{self.max_steps:,}  loss {self.loss:.2f}{score}  "
            f"{self.tokens_per_second:,.0f} tokens/s  {left} left"
        )

    def report(self) -> None:
        logger.info("%s", self, extra={"progress": self})
