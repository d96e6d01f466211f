"""Gives a sentence in upper case or Title Case the ordinary case that models were trained on."""

import tensorflow as tf

from keras_transformer.text.cuts import contains, cut_around, join
from keras_transformer.text.masking import WORDS
from keras_transformer.text.tokenizer import SideTokenizer

_WORD = r"\pL[\pL\pM]*(?:['’]\pL+)*"
# Title Case leaves these alone.
_MINOR_WORD = r"\b(?:an?|and|as|at|but|by|for|from|in|of|on|or|the|to|vs|with)\b"
# A vocabulary for two languages has the other's words too, such as the German "Ball".
CAPITAL_COST = 3.0


def lower(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(text, "utf-8")


def upper(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.upper(text, "utf-8")


def capitalize(text: tf.Tensor) -> tf.Tensor:
    first = tf.strings.regex_replace(text, r"(?s)^(.).*", r"\1")
    return upper(first) + tf.strings.regex_replace(text, r"(?s)^.", "")


def is_upper_case(sentences: tf.Tensor) -> tf.Tensor:
    """A sentence in a script without case is not, whatever acronyms it has."""
    return contains(sentences, r"\p{Lu}{2}") & ~contains(sentences, r"[^\P{Ll}ß]|\p{Lo}")


def is_title_case(sentences: tf.Tensor) -> tf.Tensor:
    """Two words with capitals are more often a name."""
    major = tf.strings.regex_replace(sentences, _MINOR_WORD, "")
    three_words = contains(major, r"(?:\p{Lu}.* ){2}\PL*\p{Lu}")
    return three_words & ~contains(major, r"(?:^|\s)\p{Ll}|\p{Lo}")


def truecase(texts: tf.Tensor, starts_sentence: tf.Tensor, side: SideTokenizer) -> tf.Tensor:
    """Writes each word in the case that is likeliest by the vocabulary, which needs no training."""
    parts = cut_around(texts, _WORD)
    words = tf.where(parts.is_odd(), parts.text, "")
    spellings = tf.stack([lower(words), capitalize(lower(words)), words], axis=1)
    costs = tf.reshape(side.rarity(tf.reshape(spellings, [-1])), [-1, 3])
    costs += tf.constant([0, CAPITAL_COST, CAPITAL_COST])
    best = tf.argmin(costs, axis=1, output_type=tf.int32)
    chosen = tf.gather(spellings, best, batch_dims=1)
    chosen = tf.where(side.is_unreadable(chosen), words, chosen)  # It will be copied.

    after_span = tf.roll(contains(parts.text, f"[{WORDS}]"), 1, 0)
    is_first = (parts.place == 1) & tf.gather(starts_sentence, parts.owner) & ~after_span
    chosen = tf.where(is_first, capitalize(chosen), chosen)
    return join(tf.where(parts.is_odd(), chosen, parts.text), parts.owner, tf.size(texts))
