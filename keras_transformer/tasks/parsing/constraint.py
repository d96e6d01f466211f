"""Holds a search to well-formed trees over exactly the source's words."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_transformer.decoding.beam_search import SearchState
from keras_transformer.errors import InputError
from keras_transformer.special_ids import END
from keras_transformer.tasks.parsing.symbols import LONGEST_RUN, OPENING, ROOT_SYMBOL, WORD_START
from keras_transformer.tensors import Tensor


def fewest_extra_tokens(words: Tensor) -> Tensor:
    """What the flattest tree has beyond its source: two brackets a word, and the root's."""
    return 2 * words + 2


class TreeConstraint:
    """Works from a hypothesis's ids alone. It opens no bracket that the limit has no room for."""

    def __init__(self, pieces: Sequence[str]) -> None:
        if ROOT_SYMBOL not in pieces:
            raise InputError("This vocabulary has no brackets, so it was not learned from trees.")
        self._ids = np.arange(len(pieces), dtype="int32")
        self._root = self._ids == pieces.index(ROOT_SYMBOL)
        self._opens = np.array([piece.startswith(OPENING) for piece in pieces])
        self._tags = self._opens & (self._ids > pieces.index(")"))
        self._closes = np.array(
            [0 if piece.strip(")") else len(piece) for piece in pieces], "int32"
        )
        self._in_words = (self._ids > END) & ~self._opens & (self._closes == 0)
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
            | (after_closing & ops.equal(depth, 0) & (self._ids == END))
        )
