"""Masks glossary terms in rows, from the model's own glossary and from each row's `terms`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.casing import capitalize, lower
from keras_transformer.text.invisible_characters import remove_invisible_characters
from keras_transformer.text.masking import CASELESS_TERM, SPARE_MARKS, TERM, MaskedText, is_one_of
from keras_transformer.text.string_ops import (
    SEPARATOR,
    Parts,
    contains,
    join_parts,
    segment_any,
    split_marked,
    split_words,
    strip,
    true_indices,
)

MAX_TERM_CHARACTERS = 100  # For terms sent in a request. Matching costs more for longer terms.
TERMS_ERROR = (
    "each line of the terms must have a source term, a tab and its target term, "
    f"of at most {MAX_TERM_CHARACTERS} characters each"
)
_TERM_SEPARATOR = SPARE_MARKS[
    0
]  # A term's span is the source text, this separator, and the target term.
# A target term up to this length must start a word, or it would match by chance.
_SHORT_WORD = 4


class _TermTable(NamedTuple):
    """Glossary entries. An earlier entry wins over a later one."""

    # The row number for a row's own term, then "=" (exact case) or "~" (any case), then the words.
    keys: tf.Tensor
    lengths: tf.Tensor  # In words and punctuation marks.
    targets: tf.Tensor


class TermMatcher:
    """Matches terms as whole words. The longest wins, and at equal length a row's own term.

    Matching is case-sensitive, except that a lowercase term also matches when capitalized. Its
    target is then capitalized too.
    """

    def __init__(self, glossary: Mapping[str, str]) -> None:
        sources, targets = (
            tf.constant([*side], tf.string) for side in (glossary, glossary.values())
        )
        table = _build_table(tf.fill(tf.shape(sources), ""), sources, targets)
        self._model_table = _TermTable(*(column.numpy() for column in table))

    def mask(self, masked: MaskedText, terms: tf.Tensor, rows: tf.Tensor) -> MaskedText:
        """`rows` has the row of each text, and `terms` each row's lines of terms."""
        lines = _term_lines(terms)
        source, target = (
            strip(tf.strings.regex_replace(lines.text, other, "")) for other in (r"\t.*", r".*\t")
        )
        row_table = _build_table(tf.strings.as_string(lines.text_index), source, target)
        table = _TermTable(
            *(tf.concat(columns, 0) for columns in zip(row_table, self._model_table, strict=True))
        )
        return MaskedText(
            *tf.cond(
                tf.size(table.keys) > 0, lambda: _mask_terms(masked, rows, table), lambda: masked
            )
        )

    def find(self, texts: Sequence[str]) -> list[list[str]]:
        """The target terms that the model's own glossary demands for each text."""
        text = remove_invisible_characters(
            tf.strings.regex_replace(tf.constant(texts, tf.string), r"\pC", " ")
        )
        masked = self.mask(
            MaskedText.plain(text), tf.fill(tf.shape(text), ""), tf.range(len(texts))
        )
        found: list[list[str]] = [[] for _ in texts]
        columns = *masked.marks(), term_sides(masked.spans)[1]
        for mark, row, target in zip(*(column.numpy() for column in columns), strict=True):
            found[row] += [target.decode()] if mark == TERM.encode() else []
        return found


def are_malformed(terms: tf.Tensor) -> tf.Tensor:
    lines = _term_lines(terms)
    sides = tf.strings.regex_replace(lines.text, " *\t *", "\t")
    side = r"[^\x00-\x1f\x7f-\x{9f}\x{2028}\x{2029}]+"
    too_long = contains(sides, rf"[^\t]{{{MAX_TERM_CHARACTERS + 1}}}")
    bad = ~tf.strings.regex_full_match(sides, rf"{side}\t{side}") | too_long
    return segment_any(bad, lines.text_index, tf.size(terms))


def term_sides(spans: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each span's source text and target text. They are equal unless the span has two sides."""
    return (
        tf.strings.regex_replace(spans, f"(?s){_TERM_SEPARATOR}.*", ""),
        tf.strings.regex_replace(spans, f"(?s).*{_TERM_SEPARATOR}", ""),
    )


def with_targets(sources: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Spans with two sides, which `term_sides` takes apart."""
    return sources + _TERM_SEPARATOR + targets


def with_sources(spans: tf.Tensor, marks: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """The spans, with the source text of each term replaced by its entry in `sources`."""
    return tf.where(is_one_of(marks, TERM), with_targets(sources, term_sides(spans)[1]), spans)


def term_pattern(targets: tf.Tensor) -> tf.Tensor:
    """A regex that finds each target term in a translation, also inflected or in a compound.

    It is case-sensitive, except for the first letter.
    """
    quoted = tf.strings.regex_replace(targets, r"[!-/:-@\[-`{-~]", r"\\\0")
    pattern = tf.strings.regex_replace(quoted, r"^\pL", r"(?i:\0)")
    pattern = tf.strings.regex_replace(pattern, r"\pZ+", r"\\S{0,3}[ \\x{a0}\\x{202f}-]")
    is_short = tf.strings.regex_full_match(
        targets, rf"[\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\d]{{1,{_SHORT_WORD}}}"
    )
    return tf.where(is_short, r"(?:^|[^\w\x{c0}-\x{52f}])" + pattern, pattern)


def _term_lines(terms: tf.Tensor) -> Parts:
    parts = split_marked(tf.strings.regex_replace(terms, r"\r?\n", SEPARATOR))
    parts = parts._replace(text=strip(parts.text))
    return Parts(*(tf.gather(column, true_indices(parts.text != "")) for column in parts))


def _build_table(scopes: tf.Tensor, sources: tf.Tensor, targets: tf.Tensor) -> _TermTable:
    parts, count = (
        split_words(_with_plain_apostrophes(remove_invisible_characters(sources))),
        tf.size(sources),
    )
    words = join_parts(tf.where(parts.is_match(), parts.text + " ", ""), parts.text_index, count)
    lengths = tf.math.unsorted_segment_sum(parts.part_index % 2, parts.text_index, count)
    # A name like iPhone is not capitalized.
    capitals = [
        tf.where(contains(side, r"^\S*\p{Lu}"), side, capitalize(side)) for side in (words, targets)
    ]
    keys = "=" + words, "=" + capitals[0], "~" + lower(words)
    return _TermTable(
        tf.concat([scopes + key for key in keys], 0),
        tf.tile(lengths, [3]),
        tf.concat([targets, capitals[1], targets], 0),
    )


def _mask_terms(masked: MaskedText, rows: tf.Tensor, table: _TermTable) -> MaskedText:
    parts = split_words(masked.text)
    odd = true_indices(parts.is_match())
    entries = _match(
        _with_plain_apostrophes(tf.gather(parts.text, odd)),
        tf.gather(parts.text_index, odd),
        rows,
        table,
    )
    starts = true_indices(entries >= 0)
    entries = tf.gather(entries, starts)
    first, last = (
        tf.gather(odd, starts),
        tf.gather(odd, starts + tf.gather(table.lengths, entries) - 1),
    )

    def added(places: tf.Tensor, text: tf.Tensor) -> tf.Tensor:
        return tf.tensor_scatter_nd_update(tf.fill(tf.shape(parts.text), ""), places[:, None], text)

    before = added(first, tf.fill(tf.shape(first), SEPARATOR))
    after = added(last, _TERM_SEPARATOR + tf.gather(table.targets, entries) + SEPARATOR)
    terms = split_marked(
        join_parts(before + parts.text + after, parts.text_index, tf.size(masked.text))
    )
    marks = tf.where(_is_caseless(tf.gather(table.keys, entries)), CASELESS_TERM, TERM)
    nothing = tf.fill(tf.shape(terms.text), "")
    return masked.mask_parts(
        terms, tf.tensor_scatter_nd_update(nothing, tf.where(terms.is_match()), marks)
    )


def _match(words: tf.Tensor, texts: tf.Tensor, rows: tf.Tensor, table: _TermTable) -> tf.Tensor:
    """For each word, the table index of the term that starts there, or -1."""
    lengths = tf.sort(tf.unique(tf.gather(table.lengths, true_indices(table.lengths > 0))).y)
    places, count = tf.range(tf.size(words)), tf.size(words)

    def count_between(mask: tf.Tensor, start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        total = tf.concat([[0], tf.cumsum(tf.cast(mask, tf.int32))], 0)
        start, stop = (tf.clip_by_value(edge, 0, count) for edge in (start, stop))
        return tf.gather(total, stop) - tf.gather(total, start)

    def match_next(step: tf.Tensor, entries: tf.Tensor, taken: tf.Tensor) -> tuple[tf.Tensor, ...]:
        length = lengths[-1 - step]
        grid = tf.minimum(places[:, None] + tf.range(length), count - 1)
        phrases = tf.strings.reduce_join(tf.gather(words + " ", grid), axis=1)
        found = _look_up(phrases, tf.strings.as_string(tf.gather(rows, texts)), table, length)
        in_text = (places + length <= count) & (tf.gather(texts, grid[:, -1]) == texts)
        fits = (found >= 0) & in_text & (count_between(taken, places, places + length) == 0)
        # Of two overlapping matches, keeps the first.
        fits &= count_between(fits, places - length + 1, places) == 0
        taken |= count_between(fits, places - length + 1, places + 1) > 0
        return step + 1, tf.where(fits, found, entries), taken

    _, entries, _ = tf.while_loop(
        lambda step, *_: step < tf.size(lengths),
        match_next,
        (0, tf.fill([count], -1), tf.zeros([count], tf.bool)),
        parallel_iterations=1,
    )
    return entries


def _look_up(
    phrases: tf.Tensor, rows: tf.Tensor, table: _TermTable, length: tf.Tensor
) -> tf.Tensor:
    """Each phrase's table index, or -1. A `tf.lookup` table would need an initializer."""
    entries, none = true_indices(table.lengths == length), tf.size(table.keys)
    exact, folded = "=" + phrases, "~" + lower(phrases)
    keys = tf.unique(
        tf.concat([tf.gather(table.keys, entries), rows + exact, exact, rows + folded, folded], 0)
    )
    first = tf.math.unsorted_segment_min(entries, keys.idx[: tf.size(entries)], tf.size(keys.y))
    found = tf.reshape(tf.gather(first, keys.idx[tf.size(entries) :]), [2, 2, tf.size(phrases)])
    as_written, in_any_case = tf.unstack(tf.reduce_min(found, axis=1), 2)
    return tf.where(as_written < none, as_written, tf.where(in_any_case < none, in_any_case, -1))


def _with_plain_apostrophes(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(text, "’", "'")


def _is_caseless(keys: tf.Tensor) -> tf.Tensor:
    return contains(keys, r"^\d*~")
