"""Batched beam search with a length penalty, over the decoder's key/value cache."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from keras_transformer.model import DecoderCache, Transformer
from keras_transformer.special_ids import END, PAD, START
from keras_transformer.tensors import Tensor

IMPOSSIBLE = -1e30  # Finite, so that sums and differences of scores never give NaN.


class Hypotheses(NamedTuple):
    """The best finished translation of each sentence."""

    ids: Tensor  # [batch, capacity], closed by the end token and then padded
    scores: Tensor  # [batch], log-probability / length penalty


class SearchState(NamedTuple):
    position: Tensor  # Scalar: how many tokens each open hypothesis has.
    limits: Tensor  # [batch], the most tokens that a translation may have, its end included
    ids: Tensor  # [batch, beam, capacity], the open hypotheses
    last_ids: Tensor  # [batch, beam]
    log_probabilities: Tensor  # [batch, beam]
    cache: DecoderCache
    best: Hypotheses


class BeamSearch:
    """Keeps the `beam_size` likeliest continuations, and sets aside those that end.

    A beam of 1 is greedy decoding. No sentence affects another, so a translation does not depend
    on its batch. Shapes stay fixed from step to step, as JAX and XLA require.
    """

    def __init__(
        self,
        model: Transformer,
        length_penalty: float = 0.6,
        banned_ids: Sequence[int] = (PAD, START),
    ) -> None:
        self.model = model
        self.alpha = length_penalty
        vocabulary = np.arange(model.config.vocabulary_size)
        self._is_end = vocabulary == END
        self._is_banned = np.isin(vocabulary, banned_ids)

    def __call__(self, source: Tensor, limits: Tensor, beam_size: int) -> Hypotheses:
        """Translates source [batch, length] into at most limits [batch] tokens, at least 2."""
        state = self.start(source, limits, beam_size, capacity=int(np.max(limits)))
        (state,) = ops.while_loop(
            lambda state: ops.any(self.is_open(state)),
            lambda state: (self.advance(state),),
            (state,),
        )
        return Hypotheses(*state.best)

    def length_penalty(self, length: Tensor) -> Tensor:
        return ((5 + ops.cast(length, "float32")) / 6) ** self.alpha

    def start(
        self, source: Tensor, limits: Tensor, beam_size: int | Tensor, capacity: int | Tensor
    ) -> SearchState:
        batch = ops.shape(source)[0]
        # All hypotheses start alike, so only the first may continue.
        first_only = ops.where(ops.arange(beam_size, dtype="int32") > 0, IMPOSSIBLE, 0.0)
        return SearchState(
            position=ops.zeros((), "int32"),
            limits=ops.cast(limits, "int32"),
            ids=ops.zeros((batch, beam_size, capacity), "int32"),
            last_ids=ops.zeros((batch, beam_size), "int32") + START,
            log_probabilities=ops.zeros((batch, beam_size)) + first_only,
            cache=self.model.start_decoding(source, beam_size, capacity),
            best=Hypotheses(
                ops.zeros((batch, capacity), "int32"), ops.zeros((batch,)) + IMPOSSIBLE
            ),
        )

    def is_open(self, state: SearchState) -> Tensor:
        """[batch]: whether an open hypothesis could still beat the best finished one."""
        # Log-probability only falls, so the most that it can become is at the longest length.
        likeliest = ops.max(state.log_probabilities, axis=1)
        can_win = likeliest / self.length_penalty(state.limits) > state.best.scores
        return can_win & (state.position < state.limits)

    def advance(self, state: SearchState) -> SearchState:
        """Adds one token to every open hypothesis."""
        batch, beam_size, capacity = ops.shape(state.ids)
        vocabulary_size = self.model.config.vocabulary_size
        logits, cache = self.model.decode_step(state.last_ids, state.position, state.cache)
        totals = ops.log_softmax(logits) + state.log_probabilities[:, :, None]
        totals += ops.where(self._is_forbidden(state), IMPOSSIBLE, 0.0)[:, None, :]
        totals, choices = ops.top_k(
            ops.reshape(totals, (batch, beam_size * vocabulary_size)), beam_size
        )
        last_ids = choices % vocabulary_size
        first_rows = ops.arange(batch, dtype="int32")[:, None] * beam_size
        parents = ops.reshape(first_rows + choices // vocabulary_size, (-1,))

        ids = ops.take(ops.reshape(state.ids, (-1, capacity)), parents, axis=0)
        here = ops.equal(ops.arange(capacity, dtype="int32"), state.position)
        ids = ops.where(here, last_ids[:, :, None], ops.reshape(ids, (batch, beam_size, capacity)))
        past = keras.tree.map_structure(lambda x: ops.take(x, parents, axis=0), cache.past)

        ended = ops.equal(last_ids, END)
        scores = ops.where(ended, totals / self.length_penalty(state.position + 1), IMPOSSIBLE)
        return SearchState(
            position=state.position + 1,
            limits=state.limits,
            ids=ids,
            last_ids=last_ids,
            log_probabilities=ops.where(ended, IMPOSSIBLE, totals),
            cache=cache._replace(past=past),
            best=_keep_best(state.best, ids, scores),
        )

    def _is_forbidden(self, state: SearchState) -> Tensor:
        """[batch, vocabulary]: a translation is never empty, and ends at its limit."""
        too_soon = ops.logical_and(self._is_end, ops.equal(state.position, 0))
        too_late = ops.logical_and(~self._is_end, (state.position + 1 >= state.limits)[:, None])
        return ops.logical_or(self._is_banned, ops.logical_or(too_soon, too_late))


def _keep_best(best: Hypotheses, ids: Tensor, scores: Tensor) -> Hypotheses:
    """Replaces each sentence's best with the top one of ids [batch, beam, capacity] if better."""
    top_ids = ops.take_along_axis(ids, ops.argmax(scores, axis=1)[:, None, None], axis=1)[:, 0]
    top_scores = ops.max(scores, axis=1)
    better = top_scores > best.scores
    return Hypotheses(
        ops.where(better[:, None], top_ids, best.ids), ops.where(better, top_scores, best.scores)
    )
