"""Writes a translation in the target's own letters, where the model learned their look-alikes."""

import tensorflow as tf

from keras_transformer.text import cldr
from keras_transformer.text.string_ops import index_among, join_parts, keyed, split_around

_WORD = r"[\pL\pM]+"


class LetterCorrector:
    def __init__(self, language: str | None) -> None:
        self._corrections = cldr.letter_corrections(language)

    def __call__(self, outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
        """`outputs` is [sentences, n]. A word of the source, such as a Turkish name, stays."""
        if not self._corrections:
            return outputs
        words, read = split_around(tf.reshape(outputs, [-1]), _WORD), split_around(sources, _WORD)
        sentence = words.text_index // tf.shape(outputs)[1]
        copied = index_among(keyed(sentence, words.text), keyed(read.text_index, read.text)) >= 0
        corrected = words.text
        for wrong, right in self._corrections.items():
            corrected = tf.strings.regex_replace(corrected, wrong, right)
        text = tf.where(copied, words.text, corrected)
        return tf.reshape(join_parts(text, words.text_index, tf.size(outputs)), tf.shape(outputs))
