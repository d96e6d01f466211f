"""Truecasing: rewrites upper-case and Title Case sentences in the case that models train on."""

import tensorflow as tf

from keras_transformer.text.masking import WORD_MARKS
from keras_transformer.text.string_ops import (
    Parts,
    contains,
    index_among,
    join_parts,
    keyed,
    split_around,
)
from keras_transformer.text.tokenizer import SideTokenizer

_WORD = r"\pL[\pL\pM]*(?:['’]\pL+)*"
# A code, a file name or a path: its case is a part of it.
_CODE = r"[\pL\pN]*(?:(?:\pL\pN|\pN\pL|[\pL\pN][._\\][\pL\pN])[\pL\pN]*)+(?:[._\\/][\pL\pN]+)*"
# Words that stay lowercase in Title Case.
_MINOR_WORD = r"\b(?:an?|and|as|at|but|by|for|from|in|of|on|or|the|to|vs|with)\b"
# A penalty on capitalized spellings. A shared vocabulary also has the other language's words, such
# as the German "Ball".
CAPITAL_COST = 3.0


def lower(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(text, "utf-8")


def upper(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.upper(text, "utf-8")


def capitalize(text: tf.Tensor) -> tf.Tensor:
    first = tf.strings.regex_replace(text, r"(?s)^(.).*", r"\1")
    return upper(first) + tf.strings.regex_replace(text, r"(?s)^.", "")


def is_upper_case(sentences: tf.Tensor) -> tf.Tensor:
    """False for a sentence in a script without case, even if it has acronyms."""
    return contains(sentences, r"\p{Lu}{2}") & ~contains(sentences, r"[^\P{Ll}ß]|\p{Lo}")


def is_title_case(sentences: tf.Tensor) -> tf.Tensor:
    """Needs three capitalized words, since two are more often a name."""
    major = tf.strings.regex_replace(sentences, _MINOR_WORD, "")
    three_words = contains(major, r"(?:\p{Lu}.* ){2}\PL*\p{Lu}")
    return three_words & ~contains(major, r"(?:^|\s)\p{Ll}|\p{Lo}")


def truecase(
    texts: tf.Tensor, starts_sentence: tf.Tensor, is_upper: tf.Tensor, side: SideTokenizer
) -> tf.Tensor:
    """Writes each word in the case that the vocabulary finds likeliest, so it needs no training."""
    parts = split_around(texts, f"{_CODE}|{_WORD}")
    words = tf.where(parts.is_match(), parts.text, "")
    spellings = tf.stack([lower(words), capitalize(lower(words)), words], axis=1)
    costs = tf.reshape(side.rarity(tf.reshape(spellings, [-1])), [-1, 3])
    costs += tf.constant([0, CAPITAL_COST, CAPITAL_COST])
    best = tf.argmin(costs, axis=1, output_type=tf.int32)
    chosen = tf.gather(spellings, best, batch_dims=1)
    # An unreadable word is copied to the output, so it keeps its case.
    is_kept = side.is_unreadable(chosen) | ~tf.strings.regex_full_match(words, _WORD)
    # Title Case gives a word one capital. Any other is the word's own, as in JFK or iPhone.
    is_kept |= contains(words, r".\p{Lu}") & ~tf.gather(is_upper, parts.text_index)

    after_span = tf.roll(contains(parts.text, f"[{WORD_MARKS}]"), 1, 0)
    is_first = (parts.part_index == 1) & tf.gather(starts_sentence, parts.text_index) & ~after_span
    chosen = tf.where(is_kept, words, tf.where(is_first, capitalize(chosen), chosen))
    return join_parts(
        tf.where(parts.is_match(), chosen, parts.text), parts.text_index, tf.size(texts)
    )


def capitalized_words(titles: tf.Tensor) -> Parts:
    """The words of Title Case sentences, for `restore_capitals`. Any other part is empty."""
    parts = split_around(titles, _WORD)
    # A short word in a translation is more often the target's own, such as the German "in".
    is_major = contains(parts.text, r"^\p{Lu}\pL{2}") & ~contains(lower(parts.text), _MINOR_WORD)
    return parts._replace(text=tf.where(is_major, parts.text, ""))


def restore_capitals(translations: tf.Tensor, sentences: tf.Tensor, words: Parts) -> tf.Tensor:
    """Gives back the capital of each word that the model only copied.

    `translations` is [segments, n], and `sentences` has the index of each segment's sentence.
    """
    parts = split_around(tf.reshape(translations, [-1]), _WORD)
    sentence = tf.gather(sentences, parts.text_index // tf.shape(translations)[1])
    index = index_among(keyed(sentence, parts.text), keyed(words.text_index, lower(words.text)))
    text = tf.where(index >= 0, tf.gather(words.text, tf.maximum(index, 0)), parts.text)
    joined = join_parts(text, parts.text_index, tf.size(translations))
    return tf.reshape(joined, tf.shape(translations))
