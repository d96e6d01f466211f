"""Each input is checked by itself, so that a wrong one cannot hide in a large, good corpus."""

import heapq
import random
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from keras_transformer.data.cleaning.language import is_foreign_side, known_language, other_language
from keras_transformer.data.cleaning.line_offsets import LineAlignment
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.lines import UnequalLinesError
from keras_transformer.data.reading.rows import Row
from keras_transformer.errors import InputError

SAMPLE_ROWS = 1000
# The share of a side that may be in other languages: as it is, and if a filter will drop those.
MAX_FOREIGN_SHARE, MAX_FILTERED_SHARE = 0.25, 0.6
_MIN_FOREIGN_PASSAGES = 3
_PASSAGE_BYTES = 60  # Shorter texts are joined, since their language cannot be told one by one.
# The share of an input that may be out of step. The large public corpora have a few such stretches.
_MAX_OFFSET_SHARE = 0.01


def check_input(text: Input, task: str, drop: Collection[str] = ()) -> list[str]:
    """Reads it to the end, and refuses what is not the text that it is named as. Gives warnings.

    `drop` is `clean.drop`, whose filters mend a noisy training input.
    """
    lengths, draw = array("I"), random.Random(0).random

    def measured() -> Iterator[Row]:
        for row in text.checked_rows(task):
            lengths.extend((len(row.source), len(row.target)))
            yield row

    try:
        sample = heapq.nlargest(SAMPLE_ROWS, measured(), key=lambda _: draw())
    except UnequalLinesError as error:
        offset = LineAlignment.of(text).describe_first_offset()
        raise InputError(f"{error} {offset}".strip()) from None
    sample.sort(key=lambda row: row.line)
    drop = drop if text.split == "train" else ()
    text.require_plausible_text(sample)
    if task != "translation":
        return []
    pairs = [row[:2] for row in sample if "copy" not in drop or row.source != row.target]
    limit = MAX_FILTERED_SHARE if "language" in drop else MAX_FOREIGN_SHARE
    for side, (what, language) in enumerate(text.sides()):
        own = [(pair[side], pair[1 - side]) for pair in pairs]
        if problem := language_problem(own, language, limit):
            advice = "Check its name and columns, and data.source and data.target."
            if text.split == "train" and not language_problem(own, language, MAX_FILTERED_SHARE):
                advice += ' If it is only noisy, add "language" to clean.drop.'
            raise InputError(f"{what} must be in {language}, and {problem}. {advice}")
    if len(text.sides()) == 1:
        return []
    return _check_alignment(LineAlignment(text, np.asarray(lengths)), text, drop)


def language_problem(texts: Iterable[tuple[str, str]], language: str, limit: float) -> str:
    """Empty unless over that share is in other languages. Each text comes with its other side.

    A name that CLD2 knows as no language, such as `src`, is not checked.
    """
    if not (code := known_language(language)):
        return ""
    passages = list(_passages(texts))
    foreign = Counter(
        other_language(text, code) for text, other in passages if is_foreign_side(text, other, code)
    )
    if foreign.total() < _MIN_FOREIGN_PASSAGES or foreign.total() <= limit * len(passages):
        return ""
    ((commonest, _),) = foreign.most_common(1)
    return f"{foreign.total() / len(passages):.0%} of a sample is not, but mostly in {commonest}"


def _passages(texts: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    passage = other_side = ""
    for text, other in texts:
        passage, other_side = f"{passage} {text}", f"{other_side} {other}"
        if len(passage.encode()) >= _PASSAGE_BYTES:
            yield passage, other_side
            passage = other_side = ""


def _check_alignment(alignment: LineAlignment, text: Input, drop: Collection[str]) -> list[str]:
    is_filtered = "misaligned" in drop
    advice = ' To drop such pairs, add "misaligned" to clean.drop.' * (text.split == "train")
    if offset := alignment.describe_first_offset():
        if alignment.never_meets_again:
            raise InputError(offset)
        if not is_filtered and alignment.misaligned_share() > _MAX_OFFSET_SHARE:
            raise InputError(offset + advice)
    is_translation = all(known_language(language) for _, language in text.sides())
    if is_translation and not is_filtered and (unrelated := alignment.describe_unrelated_lines()):
        raise InputError(unrelated + advice)
    return [offset] if offset else []
