"""Which keys each query may see. Masks are boolean, and broadcast to [batch, queries, keys]."""

from keras import ops

from keras_transformer.special_ids import PAD
from keras_transformer.tensors import Tensor


def padding_mask(ids: Tensor) -> Tensor:
    """[batch, length] token ids -> [batch, 1, length], false at padding."""
    return ops.expand_dims(ops.not_equal(ids, PAD), 1)


def causal_mask(length: int | Tensor) -> Tensor:
    """[1, length, length], false where the key comes after the query (section 3.2.3)."""
    positions = ops.arange(length, dtype="int32")
    return positions[None, :, None] >= positions[None, None, :]


def with_keras_mask(visible: Tensor | None, mask: Tensor | None) -> Tensor | None:
    """Also hides the keys that Keras has masked, as after `Embedding(mask_zero=True)`."""
    if mask is None:
        return visible
    mask = ops.expand_dims(mask, 1)
    return mask if visible is None else ops.logical_and(visible, mask)
