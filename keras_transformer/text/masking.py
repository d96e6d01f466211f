"""Masking: each span that needs protection, such as a URL or a tag, becomes one character.

That character, the span's mark, is a control character that says what kind of span it replaces.
Input rows are cleared of control characters first, so marks are unambiguous. Later patterns see
only the marks, and so cannot change the spans.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.string_ops import (
    Parts,
    join_parts,
    split_around,
    true_indices,
)

VERBATIM = "\x0e"  # The model sees a placeholder, and the span is copied to the output.
TERM = "\x0f"  # A glossary's term.
CASELESS_TERM = "\x10"  # A glossary term that matches only if case is ignored.
NUMBER = "\x11"  # The model sees the number, and must keep its value.
OPEN, CLOSE = "\x12", "\x13"  # The two tags of a pair. The model never sees tags.
LONE_TAG = "\x14"  # A tag without a partner.
SPACER = "\x15"  # A tag or entity that acts as a space.
BREAK = "\x16"  # Markup that ends a sentence.
COUNT = "\x1f"  # A placeholder for a number. The model sees a number in its place.
WORD_MARKS = VERBATIM + TERM + CASELESS_TERM + NUMBER + COUNT
TAG_MARKS = OPEN + CLOSE + LONE_TAG + SPACER
MARKS = WORD_MARKS + TAG_MARKS + BREAK

# A reference is an index between these two characters. It stands for a text that is inserted at the
# very end, so that no step can change that text.
REFERENCE_START, REFERENCE_END = "\x17", "\x18"
REFERENCE = rf"{REFERENCE_START}\d{{1,9}}{REFERENCE_END}"
# Unassigned control characters, for temporary use within one step or inside a span.
SPARE_MARKS = "\x19\x1a\x1b"


class MaskedText(NamedTuple):
    text: tf.Tensor  # [texts]
    spans: tf.Tensor  # [marks], the text that each mark replaces, in order

    @classmethod
    def plain(cls, text: tf.Tensor) -> "MaskedText":
        return cls(text, tf.zeros([0], tf.string))

    def marks(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Each span's mark, and the index of the text that contains it."""
        parts = split_around(self.text, f"[{MARKS}]")
        odd = true_indices(parts.is_match())
        return tf.gather(parts.text, odd), tf.gather(parts.text_index, odd)

    def fill(self, values: tf.Tensor) -> tf.Tensor:
        """The texts, with each mark replaced by its entry in `values`."""
        parts = split_around(self.text, f"[{MARKS}]")
        text = tf.tensor_scatter_nd_update(parts.text, tf.where(parts.is_match()), values)
        return join_parts(text, parts.text_index, tf.size(self.text))

    def take(self, wanted: tf.Tensor) -> "MaskedText":
        """The texts for which `wanted` is true."""
        spans = tf.gather(self.spans, true_indices(tf.gather(wanted, self.marks()[1])))
        return MaskedText(tf.gather(self.text, true_indices(wanted)), spans)

    def mask(self, pattern: str, mark: str) -> "MaskedText":
        parts = split_around(self.text, pattern)
        return self.mask_parts(parts, tf.where(parts.is_match(), mark, ""))

    def mask_parts(self, parts: Parts, marks: tf.Tensor) -> "MaskedText":
        """Masks each part whose entry in `marks` is not empty. Spans inside such a part join it."""
        hidden = (marks != "") & (parts.text != "")
        pieces = split_around(parts.text, f"[{MARKS}]")
        is_mark = pieces.is_match()
        restored = tf.tensor_scatter_nd_update(pieces.text, tf.where(is_mark), self.spans)
        wholes = join_parts(restored, pieces.text_index, tf.size(hidden))
        # A masked part yields one span, at the position of its first piece.
        inside = tf.gather(hidden, pieces.text_index)
        index = tf.where(inside, tf.size(restored) + pieces.text_index, tf.range(tf.size(restored)))
        index = tf.gather(index, true_indices(tf.where(inside, pieces.part_index == 0, is_mark)))
        return MaskedText(
            join_parts(tf.where(hidden, marks, parts.text), parts.text_index, tf.size(self.text)),
            tf.gather(tf.concat([restored, wholes], 0), index),
        )


def is_one_of(marks: tf.Tensor, kinds: str) -> tf.Tensor:
    return tf.strings.regex_full_match(marks, f"[{kinds}]")


def make_references(count: tf.Tensor) -> tf.Tensor:
    """The references to texts 0 to `count - 1`."""
    return tf.strings.join([REFERENCE_START, tf.strings.as_string(tf.range(count)), REFERENCE_END])


def find_references(text: tf.Tensor) -> tuple[Parts, tf.Tensor, tf.Tensor]:
    """The parts of the texts, the indices of those that are references, and their numbers."""
    parts = split_around(text, REFERENCE)
    odd = true_indices(parts.is_match())
    digits = tf.strings.regex_replace(tf.gather(parts.text, odd), r"\D", "")
    return parts, odd, tf.strings.to_number(digits, tf.int32)


def resolve_references(text: tf.Tensor, referred: tf.Tensor) -> tf.Tensor:
    """Replaces each reference with its text from `referred`."""
    parts, odd, numbers = find_references(text)
    # A user's pattern could corrupt a reference, and that must not fail the whole batch.
    texts = tf.gather(tf.concat([referred, [""]], 0), tf.minimum(numbers, tf.size(referred)))
    fill = tf.tensor_scatter_nd_update(parts.text, odd[:, None], texts)
    return join_parts(fill, parts.text_index, tf.size(text))
