"""ICU's plurals and selects, such as `{n, plural, one {# file} other {# files}}`.

Each is taken out of its row, and translated as a row of its own. So the sentence around it is
translated whole, with one placeholder for it.
"""

import tensorflow as tf

from keras_transformer.text.masking import (
    BREAK,
    VERBATIM,
    MaskedText,
    make_references,
    resolve_references,
)
from keras_transformer.text.string_ops import contains, join_parts, split_around, true_indices

MAX_DEPTH = 8  # Of braces inside a case.

_HEAD = r"\{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\s*\d+)?"
_SELECTOR = r"\s*=?[\w-]+\s*"
_MESSAGE = r"(?:[^{}]|\{" * MAX_DEPTH + r"[^{}]*" + r"\})*" * MAX_DEPTH
_ARGUMENT = rf"{_HEAD}(?:{_SELECTOR}\{{{_MESSAGE}\}})+\s*\}}"
_SYNTAX = rf"{_HEAD}{_SELECTOR}\{{|\}}{_SELECTOR}\{{|\}}\s*\}}"


def is_malformed(text: tf.Tensor) -> tf.Tensor:
    return contains(tf.strings.regex_replace(text, _ARGUMENT, ""), _HEAD)


def extract(text: tf.Tensor) -> tuple[MaskedText, tf.Tensor]:
    """Replaces each ICU argument with a reference, and appends the arguments as further texts.

    Also returns the row of each text. An argument's syntax is masked, and separates its cases as a
    line break would.
    """
    rows, parts = tf.size(text), split_around(text, _ARGUMENT)
    odd = true_indices(parts.is_match())
    outer = tf.tensor_scatter_nd_update(parts.text, odd[:, None], make_references(tf.size(odd)))
    arguments = tf.gather(parts.text, odd)
    # A simple argument is matched too, so that its closing brace is not taken for syntax.
    pieces = split_around(arguments, rf"{_SYNTAX}|\{{[^{{}}]*\}}|&#|#")
    marks = tf.where(tf.strings.regex_full_match(pieces.text, _SYNTAX), BREAK, VERBATIM)
    marks = tf.where(pieces.is_match() & (pieces.text != "&#"), marks, "")
    inner = MaskedText.plain(arguments).mask_parts(pieces, marks)
    return (
        MaskedText(
            tf.concat([join_parts(outer, parts.text_index, rows), inner.text], 0), inner.spans
        ),
        tf.concat([tf.range(rows), tf.gather(parts.text_index, odd)], 0),
    )


def reinsert(translations: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Undoes `extract`: from translations [texts, n] to those of the first `rows` texts."""
    columns = tf.map_fn(
        lambda each: resolve_references(each[:rows], each[rows:]), tf.transpose(translations)
    )
    return tf.transpose(columns)
