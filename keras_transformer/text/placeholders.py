"""Placeholders replace masked spans in the model's input, and the model copies them over."""

import re
from collections.abc import Sequence

import tensorflow as tf

from keras_transformer.text.masking import REFERENCE
from keras_transformer.text.string_ops import join_parts, repeat_indices, split_around, strip
from keras_transformer.text.tokenizer import PLACEHOLDERS

# Every span gets this placeholder first, and `number_placeholders` then makes them distinct.
UNNUMBERED = PLACEHOLDERS[-1]
_WORD_CHARS = rf"\p{{Latin}}\p{{Cyrillic}}\p{{Greek}}\d{PLACEHOLDERS}"


def number_placeholders(sentences: tf.Tensor, stand_ins: Sequence[str] = ()) -> tf.Tensor:
    """Makes each sentence's placeholders distinct.

    A pretrained model has never seen `PLACEHOLDERS`, so it gets its `stand_ins`: ordinary words.
    """
    for placeholder in stand_ins or PLACEHOLDERS[:-1]:
        sentences = tf.strings.regex_replace(sentences, UNNUMBERED, placeholder, False)
    return sentences


def stand_ins_to_placeholders(translations: tf.Tensor, stand_ins: Sequence[str]) -> tf.Tensor:
    for stand_in, placeholder in zip(stand_ins, PLACEHOLDERS, strict=False):
        translations = tf.strings.regex_replace(translations, re.escape(stand_in), placeholder)
    return translations


def space_out_placeholders(text: tf.Tensor) -> tf.Tensor:
    """Adds a space where a placeholder touches a word, which would else join its URL or number."""
    # Matches cannot overlap, so a run of placeholders takes two passes.
    for before, after in [(_WORD_CHARS, PLACEHOLDERS), *[(PLACEHOLDERS, _WORD_CHARS)] * 2]:
        text = tf.strings.regex_replace(text, f"([{before}])([{after}])", r"\1 \2")
    return text


def fill_placeholders(
    outputs: tf.Tensor, spans: tf.Tensor, first: tf.Tensor, counts: tf.Tensor
) -> tf.Tensor:
    """Replaces the placeholders in each output, so that each of its spans appears exactly once.

    Output i owns `counts[i]` spans, from `first[i]` on. A span that the model left out goes at the
    end, before the closing punctuation and tags.
    """
    # The match includes the space before, so a repeated or invented placeholder is removed with it.
    parts = split_around(outputs, f" ?[{PLACEHOLDERS}]")
    spaced = tf.strings.length(parts.text) > 1
    start = tf.cast(tf.io.decode_raw(parts.text, tf.uint8, fixed_length=2), tf.int32)
    number = tf.where(spaced, start[:, 1], start[:, 0]) - ord(PLACEHOLDERS[0])
    known = parts.is_match() & (number < tf.gather(counts, parts.text_index))

    # One slot for each span of each output.
    slot_output, slot_number = repeat_indices(counts)
    slot_text = tf.gather(spans, tf.gather(first, slot_output) + slot_number)
    starts, slots = tf.cumsum(counts, exclusive=True), tf.size(slot_output)
    slot = tf.where(known, tf.gather(starts, parts.text_index) + number, slots)
    here = tf.range(tf.size(slot))
    first_use = tf.math.unsorted_segment_min(here, slot, slots + 1)

    used = known & (tf.gather(first_use, slot) == here)
    span = tf.where(spaced, " ", "") + tf.gather(tf.concat([slot_text, [""]], 0), slot)
    fill = tf.where(used, span, "")
    text = join_parts(
        tf.where(parts.is_match(), fill, parts.text), parts.text_index, tf.size(outputs)
    )
    left_out = tf.where(first_use[:-1] >= tf.size(here), " " + slot_text, "")
    ending = tf.strings.regex_replace(outputs, rf"(?s)^.*?((?:[.!?…。]|{REFERENCE})*)$", r"\1")
    body = tf.strings.substr(
        text, tf.zeros_like(counts), tf.strings.length(text) - tf.strings.length(ending)
    )
    return strip(
        tf.strings.join([body, join_parts(left_out, slot_output, tf.size(outputs)), ending])
    )
