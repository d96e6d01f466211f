"""Guides the search towards a near match from a translation memory.

A token that continues as the match's translation does is rewarded by its surprisal given the
match's own source. So the search weighs only how much less likely today's source makes it. One that
translates the unchanged part wins however unusual it is, and one of the changed part does not.
"""

from typing import NamedTuple

from keras import ops

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.decoding.beam_search import SearchState, log_normalizer
from keras_transformer.runtime.tensors import Tensor

# In nats: by how much a token may become less likely, at no cost. Tuned on validation messages.
TOLERANCE = 0.5
GUIDED_BEAM = 2  # It scored as 4 did there, and saves the time that reading the match takes.


class Guide(NamedTuple):
    ids: Tensor  # [batch, length], the match's translation, padded
    surprisals: Tensor  # [batch, length]


def guided_logits(logits: Tensor, state: SearchState, guide: Guide, special: SpecialIds) -> Tensor:
    """Takes and gives [hypotheses, vocabulary]. No token is raised above certainty."""
    ids, (batch, beam_size) = guide.ids[:, None, :], ops.shape(state.last_ids)
    before = ops.pad(ids, [(0, 0), (0, 0), (1, 0)], constant_values=special.start)[:, :, :-1]
    continues = ops.equal(before, state.last_ids[:, :, None])
    # A reward for ending would drop what today's source adds.
    is_word = ops.not_equal(ids, special.pad) & ops.not_equal(ids, special.end)
    # A token is rewarded only as often as the match has it, or the search would go in circles.
    is_same = ops.equal(ids[..., :, None], ids[..., None, :])
    is_written = ops.equal(ids[..., None], state.ids[:, :, None, :])
    in_match, written = (ops.sum(ops.cast(each, "int32"), axis=3) for each in (is_same, is_written))
    is_due = continues & is_word & (written < in_match)
    rewards = ops.where(is_due, guide.surprisals[:, None, :] + TOLERANCE, 0.0)
    rewards = ops.max(ops.where(is_same, rewards[:, :, None, :], 0.0), axis=3)

    rows = ops.reshape(ops.arange(batch * beam_size, dtype="int32"), (batch, beam_size, 1))
    places, flat = rows * logits.shape[1] + ids, ops.reshape(logits, (-1,))
    certainty = ops.reshape(log_normalizer(logits), (batch, beam_size, 1))
    raised = ops.minimum(ops.take(flat, places, axis=0) + rewards, certainty)
    flat = ops.scatter_update(flat, ops.reshape(places, (-1, 1)), ops.reshape(raised, (-1,)))
    return ops.reshape(flat, (-1, logits.shape[1]))
