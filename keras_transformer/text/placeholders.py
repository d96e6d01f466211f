"""The placeholders that a model reads for hidden spans, and writes where those belong."""

import re
from collections.abc import Sequence

import tensorflow as tf

from keras_transformer.text.cuts import cut_around, join, repeats, strip
from keras_transformer.text.masking import REFERENCE
from keras_transformer.text.tokenizer import PLACEHOLDERS

# Every span of a sentence is first hidden behind this one.
UNNUMBERED = PLACEHOLDERS[-1]
_GLUED = rf"\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\d{PLACEHOLDERS}"


def number_placeholders(sentences: tf.Tensor, stand_ins: Sequence[str] = ()) -> tf.Tensor:
    """As the model reads them: as `PLACEHOLDERS`, or as its vocabulary's `stand_ins`."""
    for placeholder in stand_ins or PLACEHOLDERS[:-1]:
        sentences = tf.strings.regex_replace(sentences, UNNUMBERED, placeholder, False)
    return sentences


def without_stand_ins(translations: tf.Tensor, stand_ins: Sequence[str]) -> tf.Tensor:
    for stand_in, placeholder in zip(stand_ins, PLACEHOLDERS, strict=False):
        translations = tf.strings.regex_replace(translations, re.escape(stand_in), placeholder)
    return translations


def apart_from_words(text: tf.Tensor) -> tf.Tensor:
    """A letter that touched a placeholder would become part of the URL or number that fills it."""
    # Matches cannot overlap, so a run of placeholders takes two passes.
    for before, after in [(_GLUED, PLACEHOLDERS), *[(PLACEHOLDERS, _GLUED)] * 2]:
        text = tf.strings.regex_replace(text, f"([{before}])([{after}])", r"\1 \2")
    return text


def fill_placeholders(
    outputs: tf.Tensor, spans: tf.Tensor, first: tf.Tensor, counts: tf.Tensor
) -> tf.Tensor:
    """Puts each of an output's spans into it, exactly once.

    They are the `counts` spans from `first` on. One that the model left out goes at the end, before
    the closing punctuation and tags.
    """
    # With the space before it, which goes too if the model has repeated or invented a placeholder.
    parts = cut_around(outputs, f" ?[{PLACEHOLDERS}]")
    spaced = tf.strings.length(parts.text) > 1
    start = tf.cast(tf.io.decode_raw(parts.text, tf.uint8, fixed_length=2), tf.int32)
    number = tf.where(spaced, start[:, 1], start[:, 0]) - ord(PLACEHOLDERS[0])
    known = parts.is_odd() & (number < tf.gather(counts, parts.owner))

    # One slot for each span of each output.
    slot_owner, slot_number = repeats(counts)
    slot_text = tf.gather(spans, tf.gather(first, slot_owner) + slot_number)
    starts, slots = tf.cumsum(counts, exclusive=True), tf.size(slot_owner)
    slot = tf.where(known, tf.gather(starts, parts.owner) + number, slots)
    here = tf.range(tf.size(slot))
    first_use = tf.math.unsorted_segment_min(here, slot, slots + 1)

    used = known & (tf.gather(first_use, slot) == here)
    span = tf.where(spaced, " ", "") + tf.gather(tf.concat([slot_text, [""]], 0), slot)
    filled = tf.where(used, span, "")
    text = join(tf.where(parts.is_odd(), filled, parts.text), parts.owner, tf.size(outputs))
    left_out = tf.where(first_use[:-1] >= tf.size(here), " " + slot_text, "")
    ending = tf.strings.regex_replace(outputs, rf"(?s)^.*?((?:[.!?…。]|{REFERENCE})*)$", r"\1")
    body = tf.strings.substr(
        text, tf.zeros_like(counts), tf.strings.length(text) - tf.strings.length(ending)
    )
    return strip(tf.strings.join([body, join(left_out, slot_owner, tf.size(outputs)), ending]))
