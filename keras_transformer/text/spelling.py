"""Restores the letters that a pretrained vocabulary lacks.

T5 has no piece for `Ö`, `ë` or `œ`. It knows where one belongs and writes its unknown piece there,
as in `No⁇l`. One piece stands for them all, so the letters around that gap must say which it is.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import re2
import tensorflow as tf
import tensorflow_text

from keras_transformer.text import cuts

GAP = "⁇"
# How many characters on each side of a gap make a context. The widest that is known counts. The
# first takes in the whole word, and the others serve for compounds and inflections.
RADII = (30, 6, 4, 3, 2)
MIN_AGREEMENT = 0.9  # Of a context's occurrences, the share that must have the same letter.
MIN_WORDS = 3  # That a part of a word must be in. One name would otherwise decide for many words.
_HASH_BUCKETS = 2**62


def learn_spellings(words: Mapping[str, float], missing: Mapping[str, str]) -> dict[str, str]:
    """From each context, such as `^no⁇l$`, to the letters of its gap.

    Args:
        words: How often each word occurs.
        missing: The letters that become a gap, each with the form in which to restore it.
    """
    if not missing:
        return {}
    gaps = re.compile(f"([{''.join(missing)}]+)")
    found: defaultdict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    found_in: defaultdict[str, set[str]] = defaultdict(set)
    for word, frequency in words.items():
        parts = gaps.split(word)
        for left, gap, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            if left or right or len(gap) == 1:  # Not a word of another script.
                # In capitals a word may lack other letters, so it has contexts of its own.
                fold = str if (left + right).isupper() else str.casefold
                left, right = f"^{fold(left)}", f"{fold(right)}$"
                for context in {f"{left[-n:]}{GAP}{right[:n]}" for n in RADII}:
                    found[context]["".join(map(missing.__getitem__, gap))] += frequency
                    found_in[context].add(word.casefold())
    return {
        context: letters
        for context, options in sorted(found.items())
        if is_whole_word(context) or len(found_in[context]) >= MIN_WORDS
        for letters, frequency in options.items()
        if frequency >= MIN_AGREEMENT * sum(options.values())
    }


def is_whole_word(context: str) -> bool:
    return context.startswith("^") and context.endswith("$")


class Speller:
    """Fills the gaps in a model's output, in TensorFlow ops. A gap that it cannot fill stays.

    Args:
        spellings: What `learn_spellings` gave.
        symbols: Those that were added to the vocabulary. The model learned them where it used to
            write a gap, so it may write one for a letter, as in `{ffnen`.
    """

    def __init__(self, spellings: Mapping[str, str], symbols: Collection[str]) -> None:
        self._spellings = spellings
        self._suspect = "|".join(map(re2.escape, [GAP, *symbols]))

    def __call__(self, outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
        """`outputs` is [sentences, n], and `sources` [sentences]."""
        if not self._spellings:  # The model cannot write a gap, so this one was spelled in bytes.
            return tf.strings.regex_replace(outputs, GAP, "")
        flat, repeated = tf.reshape(outputs, [-1]), tf.repeat(sources, tf.shape(outputs)[1])
        filled = tf.cond(
            tf.reduce_any(cuts.contains(flat, self._suspect)),
            lambda: self._fill(flat, repeated),
            lambda: flat,
        )
        return tf.reshape(filled, tf.shape(outputs))

    def _fill(self, outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
        parts = cuts.cut_around(tf.strings.regex_replace(outputs, cuts.CUT, ""), self._suspect)
        at = cuts.positions(parts.is_odd())
        before, written, after = (tf.gather(parts.text, at + step) for step in (-1, 0, 1))
        left = tf.strings.regex_replace(before, r"(?s)^.*\PL", "")
        right = tf.strings.regex_replace(after, r"(?s)\PL.*$", "")
        in_capitals = tf.strings.regex_full_match(left + right, r"\p{Lu}+")
        fold = tensorflow_text.case_fold_utf8
        letters = self._look_up(
            *(tf.where(in_capitals, each, fold(each)) for each in (left, right))
        )

        owners, copied = tf.gather(parts.owner, at), self._symbols_of(sources)
        is_first = (tf.gather(parts.place, at) == 1) & ~cuts.contains(before, r"[\pL\pN]")
        letters = tf.where(is_first | in_capitals, tf.strings.upper(letters, "utf-8"), letters)
        # Alone, a gap is a word only where a capital may stand, as `À` does.
        is_word = (written == GAP) & (is_first | cuts.contains(before, r"[.:!?]\pZ$"))
        is_copied = _is_among(_numbered(owners, written), _numbered(copied.owner, copied.text))
        is_letter = ((left != "") | (right != "") | is_word) & ~is_copied & (letters != "")
        symbols = _in_source_order(written, owners, ~is_letter, copied, tf.size(outputs))
        chosen = tf.where(is_letter, letters, symbols)
        text = tf.tensor_scatter_nd_update(parts.text, at[:, None], chosen)
        return cuts.join(text, parts.owner, tf.size(outputs))

    def _symbols_of(self, sources: tf.Tensor) -> cuts.Parts:
        parts = cuts.cut_around(sources, self._suspect)
        at = cuts.positions(parts.is_odd() & (parts.text != GAP))
        return cuts.Parts(*(tf.gather(each, at) for each in parts))

    def _look_up(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        """Empty where no context is known. Sorted hashes need no table to be initialized."""
        with tf.init_scope():
            hashes = _hash(tf.constant(list(self._spellings))).numpy()
        order = hashes.argsort()
        known = tf.constant(hashes[order])
        values = tf.constant([*map(list(self._spellings.values()).__getitem__, order)])
        left, right = "^" + left, right + "$"
        letters = tf.fill(tf.shape(left), "")
        for radius in sorted(RADII):
            context = _hash(
                tf.strings.regex_replace(left, rf"^.*(.{{{radius}}})$", r"\1")
                + GAP
                + tf.strings.regex_replace(right, rf"^(.{{{radius}}}).*$", r"\1")
            )
            place = tf.minimum(tf.searchsorted(known, context), len(order) - 1)
            letters = tf.where(
                tf.gather(known, place) == context, tf.gather(values, place), letters
            )
        return letters


def _in_source_order(
    written: tf.Tensor, owners: tf.Tensor, is_open: tf.Tensor, copied: cuts.Parts, count: tf.Tensor
) -> tf.Tensor:
    """Where an output has as many open places as its source has symbols, each gap gets its own.

    Until a model has learned an added symbol, it goes on writing a gap for it.
    """
    opened = tf.cast(is_open, tf.int32)
    in_output = tf.math.unsorted_segment_sum(opened, owners, count)
    in_source = tf.math.unsorted_segment_sum(tf.ones_like(copied.owner), copied.owner, count)
    shift = tf.gather(tf.cumsum(in_source - in_output, exclusive=True), owners)
    fits = is_open & (written == GAP) & tf.gather(in_output == in_source, owners)
    place = tf.where(fits, tf.cumsum(opened, exclusive=True) + shift, tf.size(copied.text))
    return tf.where(fits, tf.gather(tf.concat([copied.text, [""]], 0), place), written)


def _hash(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(texts, _HASH_BUCKETS)


def _numbered(owners: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.as_string(owners) + " " + texts


def _is_among(texts: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """`unique` numbers texts as they first occur, so those of `others` have the lowest numbers."""
    numbers = tf.unique(tf.concat([others, texts], 0)).idx
    return numbers[tf.size(others) :] < tf.size(tf.unique(others).y)
