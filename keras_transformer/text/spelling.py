"""Restores the letters that a pretrained vocabulary lacks.

T5 has no piece for `Ö`, `ë` or `œ`, and writes its unknown piece instead, as in `No⁇l`. That is
called a gap here. The letters around a gap, its context, decide which letter fills it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import re2
import tensorflow as tf
import tensorflow_text

from keras_transformer.text import string_ops

GAP = "⁇"
# Context sizes, in characters on each side of a gap. The widest known context wins. The first size
# covers the whole word, and the others handle compounds and inflections.
CONTEXT_RADII = (30, 6, 4, 3, 2)
MIN_AGREEMENT = 0.9  # The share of a context's occurrences that must have the same letter.
# A partial context must occur in this many words, or one name would decide for many.
MIN_WORDS = 3
_HASH_BUCKETS = 2**62


def learn_spellings(words: Mapping[str, float], missing: Mapping[str, str]) -> dict[str, str]:
    """Maps each context, such as `^no⁇l$`, to the letters that fill its gap.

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
            if left or right or len(gap) == 1:  # Skips words that are wholly in another script.
                # An upper-case word may lack other letters, so it gets separate contexts.
                fold = str if (left + right).isupper() else str.casefold
                left, right = f"^{fold(left)}", f"{fold(right)}$"
                for context in {f"{left[-n:]}{GAP}{right[:n]}" for n in CONTEXT_RADII}:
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
        self._gap_pattern = "|".join(map(re2.escape, [GAP, *symbols]))

    def __call__(self, outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
        """`outputs` is [sentences, n], and `sources` [sentences]."""
        # This model cannot write the unknown piece, so any ⁇ came from bytes.
        if not self._spellings:
            return tf.strings.regex_replace(outputs, GAP, "")
        flat, repeated = tf.reshape(outputs, [-1]), tf.repeat(sources, tf.shape(outputs)[1])
        fill = tf.cond(
            tf.reduce_any(string_ops.contains(flat, self._gap_pattern)),
            lambda: self._fill(flat, repeated),
            lambda: flat,
        )
        return tf.reshape(fill, tf.shape(outputs))

    def _fill(self, outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
        parts = string_ops.split_around(
            tf.strings.regex_replace(outputs, string_ops.SEPARATOR, ""), self._gap_pattern
        )
        at = string_ops.true_indices(parts.is_match())
        before, written, after = (tf.gather(parts.text, at + step) for step in (-1, 0, 1))
        left = tf.strings.regex_replace(before, r"(?s)^.*\PL", "")
        right = tf.strings.regex_replace(after, r"(?s)\PL.*$", "")
        in_capitals = tf.strings.regex_full_match(left + right, r"\p{Lu}+")
        fold = tensorflow_text.case_fold_utf8
        letters = self._look_up(
            *(tf.where(in_capitals, each, fold(each)) for each in (left, right))
        )

        text_indices, copied = tf.gather(parts.text_index, at), self._symbols_of(sources)
        is_first = (tf.gather(parts.part_index, at) == 1) & ~string_ops.contains(
            before, r"[\pL\pN]"
        )
        letters = tf.where(is_first | in_capitals, tf.strings.upper(letters, "utf-8"), letters)
        # A gap by itself counts as a word only at the start of a sentence, as `À` does.
        is_word = (written == GAP) & (is_first | string_ops.contains(before, r"[.:!?]\pZ$"))
        in_source = string_ops.keyed(copied.text_index, copied.text)
        is_copied = string_ops.index_among(string_ops.keyed(text_indices, written), in_source) >= 0
        is_letter = ((left != "") | (right != "") | is_word) & ~is_copied & (letters != "")
        symbols = _copy_source_symbols(written, text_indices, ~is_letter, copied, tf.size(outputs))
        chosen = tf.where(is_letter, letters, symbols)
        text = tf.tensor_scatter_nd_update(parts.text, at[:, None], chosen)
        return string_ops.join_parts(text, parts.text_index, tf.size(outputs))

    def _symbols_of(self, sources: tf.Tensor) -> string_ops.Parts:
        parts = string_ops.split_around(sources, self._gap_pattern)
        at = string_ops.true_indices(parts.is_match() & (parts.text != GAP))
        return string_ops.Parts(*(tf.gather(each, at) for each in parts))

    def _look_up(self, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        """The letters for each context, or "". Unlike a table, hashes need no initializer."""
        with tf.init_scope():
            hashes = _hash(tf.constant(list(self._spellings))).numpy()
        order = hashes.argsort()
        known = tf.constant(hashes[order])
        values = tf.constant([*map(list(self._spellings.values()).__getitem__, order)])
        left, right = "^" + left, right + "$"
        letters = tf.fill(tf.shape(left), "")
        for radius in sorted(CONTEXT_RADII):
            context = _hash(
                tf.strings.regex_replace(left, rf"^.*(.{{{radius}}})$", r"\1")
                + GAP
                + tf.strings.regex_replace(right, rf"^(.{{{radius}}}).*$", r"\1")
            )
            part_index = tf.minimum(tf.searchsorted(known, context), len(order) - 1)
            letters = tf.where(
                tf.gather(known, part_index) == context, tf.gather(values, part_index), letters
            )
        return letters


def _copy_source_symbols(
    written: tf.Tensor,
    text_indices: tf.Tensor,
    is_unfilled: tf.Tensor,
    copied: string_ops.Parts,
    count: tf.Tensor,
) -> tf.Tensor:
    """Fills gaps with the source's symbols, in order, where the two counts are equal.

    A model keeps writing a gap for a newly added symbol until it has learned the symbol.
    """
    unfilled = tf.cast(is_unfilled, tf.int32)
    in_output = tf.math.unsorted_segment_sum(unfilled, text_indices, count)
    in_source = tf.math.unsorted_segment_sum(
        tf.ones_like(copied.text_index), copied.text_index, count
    )
    shift = tf.gather(tf.cumsum(in_source - in_output, exclusive=True), text_indices)
    fits = is_unfilled & (written == GAP) & tf.gather(in_output == in_source, text_indices)
    part_index = tf.where(fits, tf.cumsum(unfilled, exclusive=True) + shift, tf.size(copied.text))
    return tf.where(fits, tf.gather(tf.concat([copied.text, [""]], 0), part_index), written)


def _hash(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(texts, _HASH_BUCKETS)
