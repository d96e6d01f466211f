"""Spans, as TFX calls the numbered batches in which a corpus arrives."""

import re
from collections.abc import Iterable

from more_itertools import consecutive_groups

from keras_transformer.config.settings import SPAN

# Added to a corpus's name, for the spans that the base model has learned. Users' names have no dot.
LEARNED_SUFFIX = ".learned"


def as_wildcard(pattern: str) -> str:
    return re.sub(r"\*+", "*", SPAN.sub("*", pattern))


def span_of(path: str, pattern: str) -> int | None:
    """None if `path` has no number where `pattern`, which may be a stem, has its {SPAN}."""
    before, width, after = SPAN.split(pattern)
    before, after = ("[^/]*?".join(map(re.escape, each.split("*"))) for each in (before, after))
    found = re.fullmatch(rf"{before}([0-9]{{{width or '1,18'}}}){after}(?:\.[^/]*)?", path)
    return int(found[1]) if found else None


def describe_spans(numbers: Iterable[int]) -> str:
    """As in "spans 1–4, 6"."""
    runs = [list(run) for run in consecutive_groups(sorted(numbers))]
    listed = ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"span{'s' * (not listed.isdigit())} {listed}" if runs else "no span"
