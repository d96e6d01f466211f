"""ICU's plurals and selects, such as `{n, plural, one {# file} other {# files}}`.

Each is taken out of its row, and translated as a row of its own. So the sentence around it is
translated whole, with one placeholder for it.
"""

import tensorflow as tf

from keras_transformer.text.cuts import contains, cut_around, join, positions
from keras_transformer.text.masking import BREAK, KEPT, MaskedText, references, resolve

MAX_DEPTH = 8  # Of braces inside a case.

_HEAD = r"\{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\s*\d+)?"
_SELECTOR = r"\s*=?[\w-]+\s*"
_MESSAGE = r"(?:[^{}]|\{" * MAX_DEPTH + r"[^{}]*" + r"\})*" * MAX_DEPTH
_ARGUMENT = rf"{_HEAD}(?:{_SELECTOR}\{{{_MESSAGE}\}})+\s*\}}"
_SYNTAX = rf"{_HEAD}{_SELECTOR}\{{|\}}{_SELECTOR}\{{|\}}\s*\}}"


def is_malformed(text: tf.Tensor) -> tf.Tensor:
    return contains(tf.strings.regex_replace(text, _ARGUMENT, ""), _HEAD)


def take_out(text: tf.Tensor) -> tuple[MaskedText, tf.Tensor]:
    """The rows, each with references to its arguments, then the arguments, and the row of each.

    The arguments' syntax is hidden, and parts their cases as a line break would.
    """
    rows, parts = tf.size(text), cut_around(text, _ARGUMENT)
    odd = positions(parts.is_odd())
    outer = tf.tensor_scatter_nd_update(parts.text, odd[:, None], references(tf.size(odd)))
    arguments = tf.gather(parts.text, odd)
    # A simple argument is matched too, so that its closing brace is not taken for syntax.
    pieces = cut_around(arguments, rf"{_SYNTAX}|\{{[^{{}}]*\}}|&#|#")
    marks = tf.where(tf.strings.regex_full_match(pieces.text, _SYNTAX), BREAK, KEPT)
    marks = tf.where(pieces.is_odd() & (pieces.text != "&#"), marks, "")
    inner = MaskedText.plain(arguments).hide_parts(pieces, marks)
    return (
        MaskedText(tf.concat([join(outer, parts.owner, rows), inner.text], 0), inner.spans),
        tf.concat([tf.range(rows), tf.gather(parts.owner, odd)], 0),
    )


def put_back(translations: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """From the translations of what `take_out` gave, [texts, n], to those of the rows."""
    columns = tf.map_fn(lambda each: resolve(each[:rows], each[rows:]), tf.transpose(translations))
    return tf.transpose(columns)
