"""What decoding carries from token to token.

All hypotheses of a sentence share one cache, with a slot for each position and beam, and attend to
it as if they were positions. A mask says which slots are whose, so when beam search reorders the
hypotheses, it reorders the mask and no key or value is copied.
"""

from typing import NamedTuple

from keras import ops

from keras_transformer.layers.attention import KeysAndValues
from keras_transformer.tensors import Tensor


class DecoderCache(NamedTuple):
    """The tuples have one entry for each layer. There are capacity * beam slots."""

    past: tuple[KeysAndValues, ...]  # [batch, heads, slots, depth]
    past_visible: Tensor  # [batch, beam, slots]
    memory: tuple[KeysAndValues, ...]  # [batch, heads, source_length, depth]
    memory_visible: Tensor  # [batch, 1, source_length]


def claim_slots(cache: DecoderCache, position: Tensor) -> tuple[DecoderCache, Tensor]:
    """Lets each hypothesis see its slot at `position`. Also gives them, for `write_slots`."""
    batch, beam, slots = ops.shape(cache.past_visible)
    heads = cache.past[0].keys.shape[1]
    own = position * beam + ops.arange(beam, dtype="int32")
    visible = ops.logical_or(
        cache.past_visible, ops.equal(own[:, None], ops.arange(slots, dtype="int32"))
    )
    places = ops.arange(batch * heads, dtype="int32")[:, None] * slots + own
    return cache._replace(past_visible=visible), ops.reshape(places, (-1, 1))


def write_slots(past: KeysAndValues, new: KeysAndValues, places: Tensor) -> KeysAndValues:
    """Stores `new` [batch, heads, beam, depth], in place."""

    # `ops.slice_update` is an XLA op in TensorFlow, which TF Serving does not run by default.
    def write(old: Tensor, vectors: Tensor) -> Tensor:
        flat = (-1, old.shape[-1])
        written = ops.scatter_update(ops.reshape(old, flat), places, ops.reshape(vectors, flat))
        return ops.reshape(written, ops.shape(old))

    return KeysAndValues(write(past.keys, new.keys), write(past.values, new.values))
