"""Trees as tokens, and a constraint that only allows a valid tree over the source's words.

Each opening bracket with its label is one token, and so is a run of closing brackets. `(NP (DT the)
(NN dog))` becomes `▁(NP`, `▁(DT`, `▁the`, `)`, `▁(NN`, `▁dog`, `))`. These are pieces of the shared
vocabulary, so decoding them gives the tree back. No word contains a bracket.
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
MAX_CLOSING_RUN = 8


def tree_symbols(trees: Iterable[str]) -> list[str]:
    """Phrase labels, then closing brackets, then part-of-speech tags.

    `TreeConstraint` relies on this order to tell labels from tags.
    """
    phrase_margin: Counter[str] = Counter()  # Uses as a phrase label minus uses as a tag.
    for tree in trees:
        for label, is_phrase in re.findall(r"\((\S+) (?=(\(?))", tree):
            phrase_margin[f"{OPENING}{label}"] += 1 if is_phrase else -1
    runs = (")" * length for length in range(1, MAX_CLOSING_RUN + 1))
    labels = sorted(phrase_margin)
    return [
        *(x for x in labels if phrase_margin[x] > 0),
        *runs,
        *(x for x in labels if phrase_margin[x] <= 0),
    ]


class SentenceSegmenter(Segmenter):
    def __init__(self, tokenizer: Tokenizer, settings: DecodeSettings, limits: TokenLimits) -> None:
        self._tokenizer = tokenizer
        self._extra_tokens = settings.max_extra_tokens
        self._limits = limits

    def check(self, text: tf.Tensor, terms: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
        errors = add_error(errors, terms != "", "a parser takes no terms")
        sentences = _to_treebank_text(blank_failed_rows(text, errors))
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
        text = _to_treebank_text(text)
        wanted = string_ops.true_indices(text != "")
        trees, scores, _ = decode(tf.gather(text, wanted), wanted)
        # NLTK would read a word's last backslash as escaping the bracket.
        trees = tf.strings.regex_replace(trees, r"\\\)", r"\\ )")
        shape = [tf.size(counts), tf.maximum(tf.reduce_max(counts), 1)]
        trees, scores = (
            tf.tensor_scatter_nd_update(blank, wanted[:, None], pad_to_match(found, blank))
            for blank, found in ((tf.fill(shape, ""), trees), (tf.zeros(shape), scores))
        )
        return RowOutputs(trees, scores, warnings=tf.fill(tf.shape(text), ""))


def _to_treebank_text(text: tf.Tensor) -> tf.Tensor:
    """Escapes brackets, and removes U+2581 and U+001F, which SentencePiece and NLTK split at."""
    for pattern, replacement in ((r"\(", "-LRB-"), (r"\)", "-RRB-"), (r"[\x{2581}\x1f]", " ")):
        text = tf.strings.regex_replace(text, pattern, replacement)
    return string_ops.collapse_whitespace(text)


def fewest_extra_tokens(words: Tensor) -> Tensor:
    """The tokens that the flattest tree adds to its source: two per word, and two for the root."""
    return 2 * words + 2


class TreeConstraint:
    """The tokens that continue a valid tree, computed from a hypothesis's ids alone.

    A bracket may open only if the tree can still be completed within the length limit.
    """

    def __init__(self, pieces: Sequence[str], special_ids: SpecialIds) -> None:
        if ROOT_SYMBOL not in pieces:
            raise InputError("This vocabulary has no brackets, so it was not learned from trees.")
        self._ids = np.arange(len(pieces), dtype="int32")
        self._is_root = self._ids == pieces.index(ROOT_SYMBOL)
        self._is_opening = np.array([piece.startswith(OPENING) for piece in pieces])
        self._is_tag = self._is_opening & (self._ids > pieces.index(")"))
        self._closing_count = np.array(
            [0 if piece.strip(")") else len(piece) for piece in pieces], "int32"
        )
        self._is_end = self._ids == special_ids.end
        is_special = np.isin(self._ids, [*special_ids.model_dump().values()])
        self._is_word_piece = ~is_special & ~self._is_opening & (self._closing_count == 0)
        self._starts_word = self._is_word_piece & np.char.startswith(pieces, WORD_START)

    def __call__(self, state: SearchState) -> Tensor:
        """[batch, beam, vocabulary]. Each quantity here is [batch, beam, 1]."""

        def look_up(table: Tensor, ids: Tensor) -> Tensor:
            return ops.take(table, ids, axis=0)

        def total(values: Tensor) -> Tensor:
            return ops.sum(ops.cast(values, "int32"), axis=-1, keepdims=True)

        depth = total(look_up(self._is_opening - self._closing_count, state.ids))
        source, copied = state.source[:, None, :], total(look_up(self._is_word_piece, state.ids))
        places = ops.arange(ops.shape(source)[2], dtype="int32")
        next_piece = total(ops.where(ops.equal(places, copied), source, 0))
        pieces_left = total(look_up(self._is_word_piece, source)) - copied
        words_left = total(look_up(self._starts_word, source) & (places >= copied))

        last = state.last_ids[:, :, None]
        after_tag, after_closing = (
            look_up(self._is_tag, last),
            look_up(self._closing_count, last) > 0,
        )
        after_label = look_up(self._is_opening, last) & ~after_tag
        mid_word = look_up(self._is_word_piece, last) & look_up(
            self._is_word_piece & ~self._starts_word, next_piece
        )
        after_word = look_up(self._is_word_piece, last) & ~mid_word
        # Tokens to finish: the remaining words with two brackets each, the open brackets, the end.
        needed = pieces_left + 2 * words_left + depth + 1
        has_room = state.position + needed + 2 <= state.limits[:, None, None]

        may_open = (words_left > 0) & (after_closing | after_label)
        may_copy = mid_word | after_tag
        # Only a longest run may be followed by another, so that each tree has one tokenization.
        may_close = after_word | ops.equal(look_up(self._closing_count, last), MAX_CLOSING_RUN)
        most = ops.where(may_close, depth - ops.minimum(words_left, 1), 0)
        least = ops.where(words_left > 0, 1, ops.clip(depth, 1, MAX_CLOSING_RUN))
        return (
            (ops.equal(state.position, 0) & self._is_root)
            | (may_open & self._is_tag)
            | (may_open & has_room & (self._is_opening & ~self._is_tag & ~self._is_root))
            | (may_copy & ops.equal(self._ids, next_piece))
            | ((least <= self._closing_count) & (most >= self._closing_count))
            | (after_closing & ops.equal(depth, 0) & self._is_end)
        )
