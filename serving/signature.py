"""What a translation model answers, whether it is called directly or through a server."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

DEFAULT_SIGNATURE = "serving_default"
BEAM_SIGNATURE = "beam"
# Rows to send at once when there are many. The graph sorts them, so more means less padding.
BATCH_ROWS = 1024


class Translation(NamedTuple):
    text: str
    score: float  # Log-probability over the length penalty.
    error: str  # Why this row was not translated. Empty if it was.


class TranslatesRows(Protocol):
    def translate(
        self, texts: Sequence[str] | Sequence[bytes], beam_size: int | None = None
    ) -> list[Translation]: ...


def to_translations(outputs: Mapping[str, Iterable[Any]]) -> list[Translation]:
    rows = zip(outputs["translation"], outputs["score"], outputs["error"], strict=True)
    return [Translation(text.decode(), float(score), error.decode()) for text, score, error in rows]
