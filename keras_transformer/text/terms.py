"""Finds a glossary's terms in rows: those of the model's own glossary, and each row's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.casing import capitalize, lower
from keras_transformer.text.cuts import (
    CUT,
    Parts,
    any_of,
    contains,
    cut,
    join,
    positions,
    strip,
    words_and_signs,
)
from keras_transformer.text.masking import FOLDED_TERM, SPARE, TERM, MaskedText, is_one_of
from keras_transformer.text.noise import without_noise

MAX_TERM_CHARACTERS = 100  # Of a request's terms. The search for terms grows with their length.
TERMS_ERROR = (
    "each line of the terms must have a source term, a tab and its target term, "
    f"of at most {MAX_TERM_CHARACTERS} characters each"
)
_TO = SPARE[0]  # A term's span is what the row has, this, and the target term.
_SHORT_WORD = 4  # Up to this many letters, a word is too likely to turn up inside another.


class _Table(NamedTuple):
    """An earlier entry wins over a later one."""

    keys: tf.Tensor  # The row if it is a row's own, "=" or "~" for any case, and the words.
    lengths: tf.Tensor  # In words and signs.
    targets: tf.Tensor


class Terms:
    """A term matches whole words. The longest wins, and then the row's own.

    Case counts, but a lowercase term also matches with a capital, which its target then gets too.
    """

    def __init__(self, glossary: Mapping[str, str]) -> None:
        sources, targets = (
            tf.constant([*side], tf.string) for side in (glossary, glossary.values())
        )
        table = _table(tf.fill(tf.shape(sources), ""), sources, targets)
        self._own = _Table(*(column.numpy() for column in table))

    def hide(self, masked: MaskedText, terms: tf.Tensor, rows: tf.Tensor) -> MaskedText:
        """`rows` has the row of each text, and `terms` each row's lines of terms."""
        lines = _lines(terms)
        source, target = (
            strip(tf.strings.regex_replace(lines.text, other, "")) for other in (r"\t.*", r".*\t")
        )
        of_rows = _table(tf.strings.as_string(lines.owner), source, target)
        table = _Table(*(tf.concat(columns, 0) for columns in zip(of_rows, self._own, strict=True)))
        return MaskedText(
            *tf.cond(
                tf.size(table.keys) > 0, lambda: _hide_terms(masked, rows, table), lambda: masked
            )
        )

    def find(self, texts: Sequence[str]) -> list[list[str]]:
        """The target terms that the model's own glossary demands for each text."""
        text = without_noise(tf.strings.regex_replace(tf.constant(texts, tf.string), r"\pC", " "))
        masked = self.hide(
            MaskedText.plain(text), tf.fill(tf.shape(text), ""), tf.range(len(texts))
        )
        found: list[list[str]] = [[] for _ in texts]
        columns = *masked.marks(), term_sides(masked.spans)[1]
        for mark, row, target in zip(*(column.numpy() for column in columns), strict=True):
            found[row] += [target.decode()] if mark == TERM.encode() else []
        return found


def are_malformed(terms: tf.Tensor) -> tf.Tensor:
    lines = _lines(terms)
    sides = tf.strings.regex_replace(lines.text, " *\t *", "\t")
    side = r"[^\x00-\x1f\x7f-\x{9f}\x{2028}\x{2029}]+"
    too_long = contains(sides, rf"[^\t]{{{MAX_TERM_CHARACTERS + 1}}}")
    bad = ~tf.strings.regex_full_match(sides, rf"{side}\t{side}") | too_long
    return any_of(bad, lines.owner, tf.size(terms))


def term_sides(spans: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """What the row has, and what it is to become. For a span that is no term, they are equal."""
    return (
        tf.strings.regex_replace(spans, f"(?s){_TO}.*", ""),
        tf.strings.regex_replace(spans, f"(?s).*{_TO}", ""),
    )


def with_sources(spans: tf.Tensor, marks: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """The spans, with `sources` as what the row has for each term."""
    return tf.where(is_one_of(marks, TERM), sources + _TO + term_sides(spans)[1], spans)


def term_pattern(targets: tf.Tensor) -> tf.Tensor:
    """Finds a target term as a translation may have it: with endings, or in a compound.

    Case counts, but for the first letter.
    """
    quoted = tf.strings.regex_replace(targets, r"[!-/:-@\[-`{-~]", r"\\\0")
    pattern = tf.strings.regex_replace(quoted, r"^\pL", r"(?i:\0)")
    pattern = tf.strings.regex_replace(pattern, r"\pZ+", r"\\S{0,3}[ \\x{a0}\\x{202f}-]")
    is_short = tf.strings.regex_full_match(
        targets, rf"[\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\d]{{1,{_SHORT_WORD}}}"
    )
    return tf.where(is_short, r"(?:^|[^\w\x{c0}-\x{52f}])" + pattern, pattern)


def _lines(terms: tf.Tensor) -> Parts:
    parts = cut(tf.strings.regex_replace(terms, r"\r?\n", CUT))
    parts = parts._replace(text=strip(parts.text))
    return Parts(*(tf.gather(column, positions(parts.text != "")) for column in parts))


def _table(scopes: tf.Tensor, sources: tf.Tensor, targets: tf.Tensor) -> _Table:
    parts, count = (
        words_and_signs(_with_plain_apostrophes(without_noise(sources))),
        tf.size(sources),
    )
    words = join(tf.where(parts.is_odd(), parts.text + " ", ""), parts.owner, count)
    lengths = tf.math.unsorted_segment_sum(parts.place % 2, parts.owner, count)
    # A name like iPhone gets no capital.
    capitals = [
        tf.where(contains(side, r"^\S*\p{Lu}"), side, capitalize(side)) for side in (words, targets)
    ]
    keys = "=" + words, "=" + capitals[0], "~" + lower(words)
    return _Table(
        tf.concat([scopes + key for key in keys], 0),
        tf.tile(lengths, [3]),
        tf.concat([targets, capitals[1], targets], 0),
    )


def _hide_terms(masked: MaskedText, rows: tf.Tensor, table: _Table) -> MaskedText:
    parts = words_and_signs(masked.text)
    odd = positions(parts.is_odd())
    entries = _match(
        _with_plain_apostrophes(tf.gather(parts.text, odd)),
        tf.gather(parts.owner, odd),
        rows,
        table,
    )
    starts = positions(entries >= 0)
    entries = tf.gather(entries, starts)
    first, last = (
        tf.gather(odd, starts),
        tf.gather(odd, starts + tf.gather(table.lengths, entries) - 1),
    )

    def added(places: tf.Tensor, text: tf.Tensor) -> tf.Tensor:
        return tf.tensor_scatter_nd_update(tf.fill(tf.shape(parts.text), ""), places[:, None], text)

    before = added(first, tf.fill(tf.shape(first), CUT))
    after = added(last, _TO + tf.gather(table.targets, entries) + CUT)
    terms = cut(join(before + parts.text + after, parts.owner, tf.size(masked.text)))
    marks = tf.where(_is_folded(tf.gather(table.keys, entries)), FOLDED_TERM, TERM)
    nothing = tf.fill(tf.shape(terms.text), "")
    return masked.hide_parts(
        terms, tf.tensor_scatter_nd_update(nothing, tf.where(terms.is_odd()), marks)
    )


def _match(words: tf.Tensor, texts: tf.Tensor, rows: tf.Tensor, table: _Table) -> tf.Tensor:
    """For each word, the entry of the term that starts there, or -1."""
    lengths = tf.sort(tf.unique(tf.gather(table.lengths, positions(table.lengths > 0))).y)
    places, count = tf.range(tf.size(words)), tf.size(words)

    def sums(mask: tf.Tensor, start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        total = tf.concat([[0], tf.cumsum(tf.cast(mask, tf.int32))], 0)
        start, stop = (tf.clip_by_value(edge, 0, count) for edge in (start, stop))
        return tf.gather(total, stop) - tf.gather(total, start)

    def match_next(step: tf.Tensor, entries: tf.Tensor, taken: tf.Tensor) -> tuple[tf.Tensor, ...]:
        length = lengths[-1 - step]
        grid = tf.minimum(places[:, None] + tf.range(length), count - 1)
        phrases = tf.strings.reduce_join(tf.gather(words + " ", grid), axis=1)
        found = _look_up(phrases, tf.strings.as_string(tf.gather(rows, texts)), table, length)
        in_text = (places + length <= count) & (tf.gather(texts, grid[:, -1]) == texts)
        fits = (found >= 0) & in_text & (sums(taken, places, places + length) == 0)
        fits &= sums(fits, places - length + 1, places) == 0  # Of two that overlap, the first.
        taken |= sums(fits, places - length + 1, places + 1) > 0
        return step + 1, tf.where(fits, found, entries), taken

    _, entries, _ = tf.while_loop(
        lambda step, *_: step < tf.size(lengths),
        match_next,
        (0, tf.fill([count], -1), tf.zeros([count], tf.bool)),
        parallel_iterations=1,
    )
    return entries


def _look_up(phrases: tf.Tensor, rows: tf.Tensor, table: _Table, length: tf.Tensor) -> tf.Tensor:
    """A lookup table would be one more resource for a server to initialize."""
    entries, none = positions(table.lengths == length), tf.size(table.keys)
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


def _is_folded(keys: tf.Tensor) -> tf.Tensor:
    return contains(keys, r"^\d*~")
