"""Trees as tokens, and a search that can only write a tree over the source's words.

Each opening bracket with its label is one token, and so is a run of closing ones.
`(NP (DT the) (NN dog))` becomes `▁(NP`, `▁(DT`, `▁the`, `)`, `▁(NN`, `▁dog`, `))`. They are pieces
of the one vocabulary, so joining them gives the tree back. No word has a bracket in it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf
from keras import ops

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.data.reading.treebank import ROOT
from keras_transformer.decoding.beam_search import SearchState
from keras_transformer.errors import InputError
from keras_transformer.runtime.tensors import Tensor
from keras_transformer.text import string_ops
from keras_transformer.text.segments import (
    DecodeFn,
    RowOutputs,
    Segmenter,
    TokenLimits,
    add_error,
    blank_failed_rows,
    pad_to_match,
)
from keras_transformer.text.tokenizer import Tokenizer

WORD_START = "▁"
OPENING = f"{WORD_START}("
ROOT_SYMBOL = f"{OPENING}{ROOT}"
LONGEST_RUN = 8


def tree_symbols(trees: Iterable[str]) -> list[str]:
    """Phrase labels, closing brackets, and then tags. That order is how a vocabulary tells them."""
    lead: Counter[str] = Counter()  # How much more often a label is a phrase's than a word's.
    for tree in trees:
        for label, over_bracket in re.findall(r"\((\S+) (?=(\(?))", tree):
            lead[f"{OPENING}{label}"] += 1 if over_bracket else -1
    runs = (")" * length for length in range(1, LONGEST_RUN + 1))
    labels = sorted(lead)
    return [*(x for x in labels if lead[x] > 0), *runs, *(x for x in labels if lead[x] <= 0)]


class SentenceSegmenter(Segmenter):
    def __init__(self, tokenizer: Tokenizer, settings: DecodeSettings, limits: TokenLimits) -> None:
        self._tokenizer = tokenizer
        self._extra_tokens = settings.max_extra_tokens
        self._limits = limits

    def check(self, text: tf.Tensor, terms: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        errors = add_error(errors, terms != "", "a parser takes no terms")
        sentences = _as_in_treebank(blank_failed_rows(text, errors))
        tokens = tf.cast(self._tokenizer.source.encode_tensor(sentences).row_lengths(), tf.int32)
        most = self._limits.input
        errors = add_error(errors, tokens > most, f"the sentence is longer than {most:,} tokens")
        extra = fewest_extra_tokens(string_ops.count_characters(sentences, " ") + 1)
        room = tf.minimum(self._extra_tokens, self._limits.output - tokens)
        message = "the sentence has too many words for a tree within decode.max_extra_tokens"
        return add_error(errors, (sentences != "") & (extra > room), message)

    def translate(
        self, text: tf.Tensor, terms: tf.Tensor, counts: tf.Tensor, decode: DecodeFn
    ) -> RowOutputs:
        text = _as_in_treebank(text)
        wanted = string_ops.true_indices(text != "")
        trees, scores = decode(tf.gather(text, wanted), wanted)
        # NLTK would read a word's last backslash as escaping the bracket.
        trees = tf.strings.regex_replace(trees, r"\\\)", r"\\ )")
        shape = [tf.size(counts), tf.maximum(tf.reduce_max(counts), 1)]
        trees, scores = (
            tf.tensor_scatter_nd_update(blank, wanted[:, None], pad_to_match(found, blank))
            for blank, found in ((tf.fill(shape, ""), trees), (tf.zeros(shape), scores))
        )
        return RowOutputs(trees, scores, warnings=tf.fill(tf.shape(text), ""))


def _as_in_treebank(text: tf.Tensor) -> tf.Tensor:
    """U+2581 is a space to SentencePiece, and U+001F to NLTK."""
    for pattern, replacement in ((r"\(", "-LRB-"), (r"\)", "-RRB-"), (r"[\x{2581}\x1f]", " ")):
        text = tf.strings.regex_replace(text, pattern, replacement)
    return string_ops.collapse_whitespace(text)


def fewest_extra_tokens(words: Tensor) -> Tensor:
    """What the flattest tree has beyond its source: two brackets a word, and the root's."""
    return 2 * words + 2


class TreeConstraint:
    """Works from a hypothesis's ids alone. It opens no bracket that the limit has no room for."""

    def __init__(self, pieces: Sequence[str], special_ids: SpecialIds) -> None:
        if ROOT_SYMBOL not in pieces:
            raise InputError("This vocabulary has no brackets, so it was not learned from trees.")
        self._ids = np.arange(len(pieces), dtype="int32")
        self._root = self._ids == pieces.index(ROOT_SYMBOL)
        self._opens = np.array([piece.startswith(OPENING) for piece in pieces])
        self._tags = self._opens & (self._ids > pieces.index(")"))
        self._closes = np.array(
            [0 if piece.strip(")") else len(piece) for piece in pieces], "int32"
        )
        self._end = self._ids == special_ids.end
        is_special = np.isin(self._ids, [*special_ids.model_dump().values()])
        self._in_words = ~is_special & ~self._opens & (self._closes == 0)
        self._starts_word = self._in_words & np.char.startswith(pieces, WORD_START)

    def __call__(self, state: SearchState) -> Tensor:
        """[batch, beam, vocabulary]. Each quantity here is [batch, beam, 1]."""

        def of(table: Tensor, ids: Tensor) -> Tensor:
            return ops.take(table, ids, axis=0)

        def total(values: Tensor) -> Tensor:
            return ops.sum(ops.cast(values, "int32"), axis=-1, keepdims=True)

        depth = total(of(self._opens - self._closes, state.ids))
        source, copied = state.source[:, None, :], total(of(self._in_words, state.ids))
        places = ops.arange(ops.shape(source)[2], dtype="int32")
        next_piece = total(ops.where(ops.equal(places, copied), source, 0))
        pieces_left = total(of(self._in_words, source)) - copied
        words_left = total(of(self._starts_word, source) & (places >= copied))

        last = state.last_ids[:, :, None]
        after_tag, after_closing = of(self._tags, last), of(self._closes, last) > 0
        after_label = of(self._opens, last) & ~after_tag
        mid_word = of(self._in_words, last) & of(self._in_words & ~self._starts_word, next_piece)
        after_word = of(self._in_words, last) & ~mid_word
        # Between words: those to come, each in its two brackets, the open brackets, and the end.
        needed = pieces_left + 2 * words_left + depth + 1
        has_room = state.position + needed + 2 <= state.limits[:, None, None]

        may_open = (words_left > 0) & (after_closing | after_label)
        may_copy = mid_word | after_tag
        # Only a full run is followed by another, so that a tree has one spelling.
        may_close = after_word | ops.equal(of(self._closes, last), LONGEST_RUN)
        most = ops.where(may_close, depth - ops.minimum(words_left, 1), 0)
        least = ops.where(words_left > 0, 1, ops.clip(depth, 1, LONGEST_RUN))
        return (
            (ops.equal(state.position, 0) & self._root)
            | (may_open & self._tags)
            | (may_open & has_room & (self._opens & ~self._tags & ~self._root))
            | (may_copy & ops.equal(self._ids, next_piece))
            | ((least <= self._closes) & (most >= self._closes))
            | (after_closing & ops.equal(depth, 0) & self._end)
        )
