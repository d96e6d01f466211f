"""A pair's destination is a split or a reason to drop it. These rules judge each pair alone."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_transformer.config.settings import CleanSettings
from keras_transformer.data.cleaning.filters import FILTER_REASONS
from keras_transformer.data.cleaning.overlap import sentence_hash
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.formats import ALIGNED
from keras_transformer.data.reading.rows import LeftOutRow, Row
from keras_transformer.errors import InputError

SPLITS = ("train", "validation", "test")
REASONS = (
    *("malformed", "draft", "not_prose", "empty", "too_long", "length_ratio", "copy"),
    *FILTER_REASONS,
    *("duplicate", "overlap", "near_duplicate", "replaced"),
)
DESTINATIONS = SPLITS + REASONS
# Added to both lengths, so that "Yes." may be "Selbstverständlich."
RATIO_SLACK_BYTES = 10
_MAX_TERM_BYTES, _MAX_TERM_WORDS, _MAX_NAME_WORDS = 40, 3, 5

Assignments: TypeAlias = NDArray[np.uint8]  # For each row of an input, an index into DESTINATIONS.


def destination_by_rules(row: Row, text: Input, cut: Sequence[str], settings: CleanSettings) -> str:
    """Validation and test files lose only empty pairs, so BLEU stays comparable."""
    source, target, _ = row
    if not (source and target):
        return row.reason if isinstance(row, LeftOutRow) else "empty"
    if text.split != "train":
        return text.split
    reason = reason_to_drop(source, target, settings)
    # Aligned text is mostly crawled, where a copy is a line that nobody translated.
    if reason and not (reason == "copy" and text.format is not ALIGNED and _is_term(source)):
        return reason
    if text.span is not None:  # The gate must see some corrections, and a test would waste as many.
        cut = ("validation",)
    if cut and text.gives_splits:
        # By the source alone, so that its other translations go with it.
        band = int(text.settings.held_out_share * 2**64)
        if (source_hash := sentence_hash(source)) < band * len(cut):
            return cut[source_hash // band]
    return "train"


def assigned_rows(text: Input, assignments: Assignments) -> Iterator[tuple[Row, str]]:
    """The second pass: each row, with its destination."""
    for index, row in itertools.zip_longest(assignments.tobytes(), text.rows()):
        if index is None or row is None:
            raise InputError(f"{text.paths[0]} changed while it was being read. Run again.")
        yield row, DESTINATIONS[index]


def count_assignments(assignments: Sequence[Assignments]) -> Counter[str]:
    counts = np.bincount(np.concatenate(assignments), minlength=len(DESTINATIONS))
    return +Counter(dict(zip(DESTINATIONS, counts.tolist(), strict=True)))


def count_by_corpus(inputs: Iterable[tuple[Input, Assignments]]) -> dict[str, Counter[str]]:
    """Of the training inputs, by their names in `data.corpora`. Those of `data.dir` have none."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, assignments in inputs:
        if text.split == "train":
            counts[text.mixed_as] += count_assignments([assignments])
    return dict(counts)


def ratio_length(text: str) -> int:
    """In bytes, scripts of few, dense characters come out about as long as the others."""
    return len(text.encode()) + RATIO_SLACK_BYTES


def reason_to_drop(source: str, target: str, settings: CleanSettings) -> str | None:
    if max(len(source), len(target)) > settings.max_characters:
        return "too_long"
    if "length_ratio" in settings.drop:
        one, other = ratio_length(source), ratio_length(target)
        if one > other * settings.max_length_ratio or other > one * settings.max_length_ratio:
            return "length_ratio"
    if "copy" in settings.drop and source.lower() == target.lower():
        return "copy"
    return None


def _is_term(text: str) -> bool:
    """Whether it is a term or a name, as "Pull Request" is, which a team may mean to keep."""
    words = text.split()
    is_name = not any(word[0].islower() for word in words)
    is_sentence = text.endswith((".", "!", "?")) and not text.endswith("...")
    return (
        len(text.encode()) <= _MAX_TERM_BYTES
        and len(words) <= (_MAX_NAME_WORDS if is_name else _MAX_TERM_WORDS)
        and not is_sentence
    )
