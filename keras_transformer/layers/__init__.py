"""Section 3 of the paper, in `keras.ops` alone."""

from keras_transformer.layers.attention import (
    MultiHeadAttention,
    causal_mask,
    padding_mask,
    scaled_dot_product_attention,
)
from keras_transformer.layers.decoder import DecoderLayer
from keras_transformer.layers.embedding import LearnedPositions, SinusoidalPositions, TiedEmbedding
from keras_transformer.layers.encoder import EncoderLayer
from keras_transformer.layers.feed_forward import FeedForward
from keras_transformer.layers.residual import AddAndNorm

__all__ = [
    "AddAndNorm",
    "DecoderLayer",
    "EncoderLayer",
    "FeedForward",
    "LearnedPositions",
    "MultiHeadAttention",
    "SinusoidalPositions",
    "TiedEmbedding",
    "causal_mask",
    "padding_mask",
    "scaled_dot_product_attention",
]
