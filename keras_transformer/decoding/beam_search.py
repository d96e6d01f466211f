"""Section 6.1: batched beam search with a length penalty, over the decoder's key/value cache."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_transformer.layers.decoder import DecoderCache
from keras_transformer.model import Transformer
from keras_transformer.runtime.tensors import Tensor

IMPOSSIBLE = -1e30  # Finite, so that sums and differences of scores never give NaN.

MAX_BLOCK = 64  # The largest block of logits that `top_tokens` reduces to one maximum.


class Hypotheses(NamedTuple):
    """The best finished translations of each sentence, best first."""

    ids: Tensor  # [batch, n_best, capacity], closed by the end token and then padded
    scores: Tensor  # [batch, n_best], log-probability / length penalty


class SearchState(NamedTuple):
    position: Tensor  # Scalar: the number of tokens in each unfinished hypothesis.
    source: Tensor  # [batch, length]
    limits: Tensor  # [batch], the maximum length of a translation, end token included
    ids: Tensor  # [batch, beam, capacity], the unfinished hypotheses
    last_ids: Tensor  # [batch, beam]
    log_probabilities: Tensor  # [batch, beam]
    cache: DecoderCache
    best: Hypotheses
    extras: tuple[Tensor, ...] = ()  # State for subclasses. Each tensor has a row per sentence.


# Which tokens may come next: boolean, [batch, beam, vocabulary].
Constraint = Callable[[SearchState], Tensor]


class BeamSearch:
    """Keeps the `beam_size` likeliest continuations, and sets aside those that end.

    A beam of 1 is greedy decoding. No sentence affects another, so a translation does not depend on
    its batch. Shapes stay fixed from step to step, as JAX and XLA require. With a `constraint`,
    probabilities are renormalized over the tokens that it allows.
    """

    def __init__(
        self,
        model: Transformer,
        length_penalty: float = 0.6,
        banned_ids: Sequence[int] = (),
        constraint: Constraint | None = None,
    ) -> None:
        self.model = model
        self.alpha = length_penalty
        self._constraint = constraint
        self.special_ids = special = model.config.special_ids
        banned_ids = [*{*banned_ids, special.pad, special.start} - {special.end}]
        vocabulary = np.arange(model.config.vocabulary_size)
        self._bans, self._first_bans = (
            np.where(np.isin(vocabulary, ids), IMPOSSIBLE, 0).astype("float32")
            for ids in (banned_ids, [*banned_ids, special.end])  # A translation is never empty.
        )

    def __call__(
        self,
        source: Tensor,
        limits: Tensor,
        beam_size: int,
        n_best: int = 1,
        extras: tuple[Tensor, ...] = (),
    ) -> Hypotheses:
        """Translates `source` [batch, length]. `limits` [batch] are maximum lengths, at least 2."""
        state = self.start(source, limits, beam_size, n_best, capacity=int(np.max(limits)))
        state = state._replace(extras=tuple(map(ops.convert_to_tensor, extras)))
        (state,) = ops.while_loop(
            lambda state: ops.any(self.is_open(state)),
            lambda state: (self.advance(state),),
            (state,),
        )
        return Hypotheses(*state.best)

    def length_penalty(self, length: Tensor) -> Tensor:
        return length_penalty(ops.cast(length, "float32"), self.alpha)

    def start(
        self,
        source: Tensor,
        limits: Tensor,
        beam_size: int | Tensor,
        n_best: int | Tensor,
        capacity: int | Tensor,
    ) -> SearchState:
        batch = ops.shape(source)[0]
        # All hypotheses start identical, so only the first is expanded.
        first_only = ops.where(ops.arange(beam_size, dtype="int32") > 0, IMPOSSIBLE, 0.0)
        return SearchState(
            position=ops.zeros((), "int32"),
            source=ops.cast(source, "int32"),
            limits=ops.cast(limits, "int32"),
            ids=ops.zeros((batch, beam_size, capacity), "int32") + self.special_ids.pad,
            last_ids=ops.zeros((batch, beam_size), "int32") + self.special_ids.start,
            log_probabilities=ops.zeros((batch, beam_size)) + first_only,
            cache=self.model.start_decoding(source, beam_size, capacity),
            best=Hypotheses(
                ops.zeros((batch, n_best, capacity), "int32") + self.special_ids.pad,
                ops.zeros((batch, n_best)) + IMPOSSIBLE,
            ),
        )

    def is_open(self, state: SearchState) -> Tensor:
        """[batch]: whether an unfinished hypothesis could still enter the n best."""
        # A log-probability only falls, so its best possible score is at the maximum length.
        likeliest = ops.max(state.log_probabilities, axis=1)
        can_win = likeliest / self.length_penalty(state.limits) > state.best.scores[:, -1]
        return can_win & (state.position < state.limits)

    def advance(self, state: SearchState) -> SearchState:
        """Adds one token to every unfinished hypothesis."""
        batch, beam_size, capacity = ops.shape(state.ids)
        logits, cache = self.model.decode_step(state.last_ids, state.position, state.cache)
        if self._constraint:
            logits = ops.where(self._constraint(state), logits, IMPOSSIBLE)
        totals, tokens = self._candidates(logits, state)
        width = ops.shape(tokens)[2]
        totals, choices = ops.top_k(ops.reshape(totals, (batch, -1)), beam_size)
        choices += ops.arange(batch, dtype="int32")[:, None] * beam_size * width
        last_ids = ops.take(ops.reshape(tokens, (-1,)), choices, axis=0)

        def gather_parents(x: Tensor) -> Tensor:
            return ops.take(ops.reshape(x, (batch * beam_size, -1)), choices // width, axis=0)

        at_position = ops.equal(ops.arange(capacity, dtype="int32"), state.position)
        ids = ops.where(at_position, last_ids[:, :, None], gather_parents(state.ids))
        ended = ops.equal(last_ids, self.special_ids.end)
        # If few tokens are allowed, impossible hypotheses fill the beam. They must not count.
        is_finished = ended & (totals > IMPOSSIBLE)
        scores = ops.where(
            is_finished, totals / self.length_penalty(state.position + 1), IMPOSSIBLE
        )
        return state._replace(
            position=state.position + 1,
            ids=ids,
            last_ids=last_ids,
            log_probabilities=ops.where(ended, IMPOSSIBLE, totals),
            cache=cache._replace(past_mask=gather_parents(cache.past_mask)),
            best=_keep_best(state.best, ids, scores),
        )

    def _candidates(self, logits: Tensor, state: SearchState) -> tuple[Tensor, Tensor]:
        """Total log-probabilities and ids of each hypothesis's best tokens: [batch, beam, n]."""
        batch, beam_size, vocabulary_size = ops.shape(logits)
        logits = ops.reshape(logits, (-1, vocabulary_size))
        bans = ops.where(state.position > 0, self._bans, self._first_bans)
        values, tokens = self._next_tokens(logits + bans, state)

        # At its length limit, a hypothesis can only take the end token.
        end = self.special_ids.end
        at_limit = ops.repeat(state.position + 1 >= state.limits, beam_size)[:, None]
        first_only = ops.where(ops.arange(ops.shape(tokens)[1], dtype="int32") > 0, IMPOSSIBLE, 0.0)
        values = ops.where(at_limit, logits[:, end, None] + first_only, values) - log_normalizer(
            logits
        )
        tokens = ops.where(at_limit, end, tokens)
        totals = ops.reshape(values, (batch, beam_size, -1)) + state.log_probabilities[:, :, None]
        return totals, ops.reshape(tokens, (batch, beam_size, -1))

    def _next_tokens(self, logits: Tensor, state: SearchState) -> tuple[Tensor, Tensor]:
        """The logits and ids of the candidate tokens, from logits [hypotheses, vocabulary]."""
        return top_tokens(logits, _static_min(ops.shape(state.ids)[1], logits.shape[1]))


def _keep_best(best: Hypotheses, ids: Tensor, scores: Tensor) -> Hypotheses:
    """Merges `ids` [batch, beam, capacity] into the n best so far. A tie keeps the earlier one."""
    batch, n_best, capacity = ops.shape(best.ids)
    ids = ops.concatenate([best.ids, ids], axis=1)
    scores, chosen = ops.top_k(ops.concatenate([best.scores, scores], axis=1), n_best)
    chosen += ops.arange(batch, dtype="int32")[:, None] * ops.shape(ids)[1]
    return Hypotheses(ops.take(ops.reshape(ids, (-1, capacity)), chosen, axis=0), scores)


def length_penalty(length: float | Tensor, alpha: float) -> Tensor:
    """The divisor of a log-probability, from Wu et al., 2016."""
    return ((5 + length) / 6) ** alpha


def _static_min(k: int | Tensor, limit: int) -> int | Tensor:
    """`min(k, limit)`, which stays a Python `int` if `k` is one, as JAX needs for a shape."""
    return min(k, limit) if isinstance(k, int) else ops.minimum(k, limit)


def log_normalizer(logits: Tensor) -> Tensor:
    """logsumexp of [rows, vocabulary], as [rows, 1]. It uses softmax, which is one fused kernel."""
    highest = ops.max(logits, axis=1, keepdims=True)
    return highest - ops.log(ops.max(ops.softmax(logits), axis=1, keepdims=True))


def top_tokens(logits: Tensor, k: int | Tensor) -> tuple[Tensor, Tensor]:
    """`top_k` of [rows, vocabulary], sorting only the k blocks with the highest maxima.

    On a CPU, each pass over the logits is slow, and this makes only one.
    """
    rows, vocabulary_size = ops.shape(logits)
    block = max(size for size in range(1, MAX_BLOCK + 1) if vocabulary_size % size == 0)
    if block < MAX_BLOCK // 4:  # A pretrained vocabulary's size may have no useful divisor.
        block, missing = MAX_BLOCK, -vocabulary_size % MAX_BLOCK
        logits = ops.pad(logits, [(0, 0), (0, missing)], constant_values=-np.inf)
    count = logits.shape[1] // block
    blocks = ops.reshape(logits, (-1, block))
    maxima = ops.reshape(ops.max(blocks, axis=1), (rows, count))
    _, chosen = ops.top_k(maxima, _static_min(k, count))

    row = ops.arange(rows, dtype="int32")[:, None]
    values, places = ops.top_k(
        ops.reshape(ops.take(blocks, row * count + chosen, axis=0), (rows, -1)), k
    )
    numbers = ops.take(
        ops.reshape(chosen, (-1,)), row * ops.shape(chosen)[1] + places // block, axis=0
    )
    return values, numbers * block + places % block
