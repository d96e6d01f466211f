"""Text in which each span that needs special care is one control character, its mark.

Rows are cleared of control characters first, so a mark can be nothing else. Later patterns see the
marks, and none of what they stand for.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.cuts import STRINGS, Parts, cut_around, join, positions

KEPT = "\x0e"  # The model reads a placeholder, and the span comes through as it is.
TERM = "\x0f"  # A glossary's term.
FOLDED_TERM = "\x10"  # One that matches only if case is ignored.
NUMBER = "\x11"  # The model reads it, and must keep its value.
OPEN, CLOSE = "\x12", "\x13"  # The two tags of a pair. The model reads no tag.
POINT = "\x14"  # A tag that stands alone.
SPACER = "\x15"  # One that stands for a space.
BREAK = "\x16"  # Markup that ends a sentence.
WORDS = KEPT + TERM + FOLDED_TERM + NUMBER
TAGS = OPEN + CLOSE + POINT + SPACER
MARKS = WORDS + TAGS + BREAK

# A number between these two refers to a text that is put in last, out of reach of all changes.
REFERENCE_START, REFERENCE_END = "\x17", "\x18"
REFERENCE = rf"{REFERENCE_START}\d{{1,9}}{REFERENCE_END}"
# A step may use these while it runs, or inside a span.
SPARE = "\x19\x1a\x1b"


class MaskedText(NamedTuple):
    text: tf.Tensor  # [texts]
    spans: tf.Tensor  # [marks], what each mark stands for, in order

    @classmethod
    def plain(cls, text: tf.Tensor) -> "MaskedText":
        return cls(text, tf.zeros([0], tf.string))

    def marks(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Each span's mark, and the text that it is in."""
        parts = cut_around(self.text, f"[{MARKS}]")
        odd = positions(parts.is_odd())
        return tf.gather(parts.text, odd), tf.gather(parts.owner, odd)

    def filled(self, values: tf.Tensor) -> tf.Tensor:
        """The texts, with one of `values` in the place of each mark."""
        parts = cut_around(self.text, f"[{MARKS}]")
        text = tf.tensor_scatter_nd_update(parts.text, tf.where(parts.is_odd()), values)
        return join(text, parts.owner, tf.size(self.text))

    def take(self, wanted: tf.Tensor) -> "MaskedText":
        """The texts for which `wanted` is true."""
        spans = tf.gather(self.spans, positions(tf.gather(wanted, self.marks()[1])))
        return MaskedText(tf.gather(self.text, positions(wanted)), spans)

    def hide(self, pattern: str, mark: str) -> "MaskedText":
        parts = cut_around(self.text, pattern)
        return self.hide_parts(parts, tf.where(parts.is_odd(), mark, ""))

    def hide_parts(self, parts: Parts, marks: tf.Tensor) -> "MaskedText":
        """Makes a span of each part that has one of `marks`. It takes in the spans inside it."""
        hidden = (marks != "") & (parts.text != "")
        pieces = cut_around(parts.text, f"[{MARKS}]")
        is_mark = pieces.is_odd()
        restored = tf.tensor_scatter_nd_update(pieces.text, tf.where(is_mark), self.spans)
        wholes = join(restored, pieces.owner, tf.size(hidden))
        # A hidden part's first piece speaks for all of it.
        inside = tf.gather(hidden, pieces.owner)
        index = tf.where(inside, tf.size(restored) + pieces.owner, tf.range(tf.size(restored)))
        index = tf.gather(index, positions(tf.where(inside, pieces.place == 0, is_mark)))
        return MaskedText(
            join(tf.where(hidden, marks, parts.text), parts.owner, tf.size(self.text)),
            tf.gather(tf.concat([restored, wholes], 0), index),
        )


MASKED = MaskedText(STRINGS, STRINGS)  # For the signature of a subgraph.


def is_one_of(marks: tf.Tensor, kinds: str) -> tf.Tensor:
    return tf.strings.regex_full_match(marks, f"[{kinds}]")


def references(count: tf.Tensor) -> tf.Tensor:
    """One to each of `count` texts."""
    return tf.strings.join([REFERENCE_START, tf.strings.as_string(tf.range(count)), REFERENCE_END])


def find_references(text: tf.Tensor) -> tuple[Parts, tf.Tensor, tf.Tensor]:
    """The parts of the texts, which of them are references, and the number in each of those."""
    parts = cut_around(text, REFERENCE)
    odd = positions(parts.is_odd())
    digits = tf.strings.regex_replace(tf.gather(parts.text, odd), r"\D", "")
    return parts, odd, tf.strings.to_number(digits, tf.int32)


def resolve(text: tf.Tensor, referred: tf.Tensor) -> tf.Tensor:
    parts, odd, numbers = find_references(text)
    # A user's pattern could cut a reference apart, and that must not fail the whole batch.
    texts = tf.gather(tf.concat([referred, [""]], 0), tf.minimum(numbers, tf.size(referred)))
    filled = tf.tensor_scatter_nd_update(parts.text, odd[:, None], texts)
    return join(filled, parts.owner, tf.size(text))
