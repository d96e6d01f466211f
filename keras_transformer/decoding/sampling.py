"""Draws a translation from the model's distribution, one token at a time."""

from keras import ops

from keras_transformer.decoding.beam_search import BeamSearch, SearchState
from keras_transformer.runtime.tensors import Tensor


class Sampling(BeamSearch):
    """A beam of one, whose next token is sampled instead of maximized.

    Its `extras` are temperatures [batch], and uniform random numbers [batch, positions] in [0, 1).
    The caller supplies them, so that a sample does not depend on its batch.
    """

    def _next_tokens(self, logits: Tensor, state: SearchState) -> tuple[Tensor, Tensor]:
        temperatures, draws = state.extras[:2]
        below_best = logits - ops.max(logits, axis=1, keepdims=True)
        cumulative = ops.cumsum(ops.exp(below_best / temperatures[:, None]), axis=1)
        drawn = ops.take(draws, state.position, axis=1)[:, None] * cumulative[:, -1:]
        tokens = ops.cast(ops.argmax(ops.cast(cumulative > drawn, "int32"), axis=1), "int32")
        return ops.take_along_axis(logits, tokens[:, None], axis=1), tokens[:, None]
