"""Figure 1 of the paper: the encoder-decoder Transformer."""

from typing import Any, NamedTuple

import keras
from keras import ops

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.errors import require_format
from keras_transformer.layers import (
    DecoderLayer,
    EncoderLayer,
    LearnedPositions,
    SinusoidalPositions,
    TiedEmbedding,
    padding_mask,
)
from keras_transformer.layers.cache import DecoderCache, claim_slots
from keras_transformer.layers.dropout import Dropout
from keras_transformer.special_ids import PAD
from keras_transformer.tensors import Shape, Tensor

FORMAT_VERSION = 1
MODEL_FILE = "model.keras"


class AttentionWeights(NamedTuple):
    """Section 3.2.3's three uses of attention. Each layer has [batch, heads, queries, keys]."""

    encoder: list[Tensor]  # The source reads the source.
    decoder: list[Tensor]  # The target reads the target.
    cross: list[Tensor]  # The target reads the source.


@keras.saving.register_keras_serializable("keras_transformer")
class Transformer(keras.Model):
    """Maps `(source, target)` token ids to the logits of each next target token.

    Both are [batch, length], padded on the right with 0. The target starts with the start
    token. The logits are float32, [batch, target_length, vocabulary_size].
    """

    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        dtype = self.dtype_policy
        self.embedding = TiedEmbedding(
            config.vocabulary_size, config.d_model, dtype=dtype, name="embedding"
        )
        self.positions = (
            LearnedPositions(config.max_positions, dtype=dtype, name="positions")
            if config.positions == "learned"
            else SinusoidalPositions(dtype=dtype, name="positions")
        )
        self.dropout = Dropout(config.dropout, dtype=dtype, name="dropout")
        sizes = config.model_dump(include={"heads", "d_ff", "d_k", "d_v", "dropout"})
        numbers = range(config.layers)
        self.encoder = [EncoderLayer(**sizes, dtype=dtype, name=f"encoder_{n}") for n in numbers]
        self.decoder = [DecoderLayer(**sizes, dtype=dtype, name=f"decoder_{n}") for n in numbers]
        self.build()  # The config fixes every shape, so the weights need not wait for a batch.

    def build(self, inputs_shape: tuple[Shape, Shape] | None = None) -> None:
        if self.built:
            return
        vectors = (None, None, self.config.d_model)
        self.embedding.build((None, None))
        self.positions.build(vectors)
        for layer in self.encoder:
            layer.build(vectors)
        for layer in self.decoder:
            layer.build(vectors, vectors)

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        source, target = inputs
        memory = self.encode(source, training)
        memory_visible = padding_mask(source)
        x = self._embed(target, 0, training)
        for layer in self.decoder:
            x = layer(x, memory, memory_visible, training=training)
        return self.embedding.logits(x)

    def encode(self, source: Tensor, training: bool = False) -> Tensor:
        """[batch, length] -> [batch, length, d_model]"""
        visible = padding_mask(source)
        x = self._embed(source, 0, training)
        for layer in self.encoder:
            x = layer(x, visible, training=training)
        return x

    def attention_weights(self, inputs: tuple[Tensor, Tensor]) -> AttentionWeights:
        """Where each head looks in `call`."""
        weights, visible = AttentionWeights([], [], []), padding_mask(inputs[0])
        memory, x = (self._embed(ids, 0, training=False) for ids in inputs)
        for layer in self.encoder:
            weights.encoder.append(layer.self_attention.attention_weights(memory, memory, visible))
            memory = layer(memory, visible)
        for layer in self.decoder:
            to_target, to_source = layer.attention_weights(x, memory, visible)
            weights.decoder.append(to_target)
            weights.cross.append(to_source)
            x = layer(x, memory, visible)
        return weights

    def start_decoding(
        self, source: Tensor, beam_size: int | Tensor, capacity: int | Tensor
    ) -> DecoderCache:
        """Encodes the source, and makes room for `capacity` tokens in each hypothesis."""
        encoded = self.encode(source)
        memory = tuple(layer.cross_attention.project(encoded) for layer in self.decoder)
        batch, slots = ops.shape(source)[0], capacity * beam_size

        def empty_like(x: Tensor) -> Tensor:
            return ops.zeros((batch, self.config.heads, slots, x.shape[-1]), x.dtype)

        past = keras.tree.map_structure(empty_like, memory)
        nothing = ops.zeros((batch, beam_size, slots), "bool")
        return DecoderCache(past, nothing, memory, padding_mask(source))

    def decode_step(
        self, tokens: Tensor, position: Tensor, cache: DecoderCache
    ) -> tuple[Tensor, DecoderCache]:
        """Reads tokens [batch, beam] at `position`; gives logits [batch, beam, vocabulary]."""
        x = self._embed(ops.reshape(tokens, (-1, 1)), position, training=False)
        x = ops.reshape(x, (*ops.shape(tokens), self.config.d_model))
        cache, places = claim_slots(cache, position)
        updated = []
        for number, layer in enumerate(self.decoder):
            x, past = layer.step(x, cache, number, places)
            updated.append(past)
        return self.embedding.logits(x), cache._replace(past=tuple(updated))

    def compute_metrics(
        self, x: Any, y: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Metrics such as accuracy leave out the padding, as the loss does."""
        # Only a layer can give a tensor the mask that Keras's metrics heed.
        masking = keras.layers.Lambda(lambda z: z, mask=ops.not_equal(y, PAD), dtype="float32")
        return dict(super().compute_metrics(x, y, masking(y_pred), sample_weight))

    def _embed(self, ids: Tensor, start: int | Tensor, training: bool) -> Tensor:
        return self.dropout(self.positions(self.embedding(ids), start=start), training=training)

    def _maybe_symbolic_build(self, iterator: object = None, data_batch: object = None) -> None:
        # Under tf.distribute, Keras would build the loss from the mean of the replicas' first
        # batches. That makes ids floats, and fails if the replicas got different numbers of rows.
        ids = ops.ones((1, 1), "int32")
        super()._maybe_symbolic_build(data_batch=((ids, ids), ids))

    def compute_output_spec(self, inputs: tuple[Tensor, Tensor], **kwargs: Any) -> Tensor:
        return keras.KerasTensor((*inputs[1].shape, self.config.vocabulary_size), "float32")

    def get_config(self) -> dict[str, Any]:
        stored = {"format_version": FORMAT_VERSION, "config": self.config.model_dump()}
        return {**super().get_config(), **stored}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Transformer":
        arguments = dict(config)
        require_format(arguments.pop("format_version"), FORMAT_VERSION, "This model")
        return cls(TransformerConfig(**arguments.pop("config")), **arguments)
