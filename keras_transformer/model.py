"""Figure 1 of the paper: the encoder-decoder Transformer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.errors import InputError, require_format
from keras_transformer.layers import (
    LearnedPositions,
    SinusoidalPositions,
    TiedEmbedding,
    padding_mask,
)
from keras_transformer.layers.decoder import Decoder, DecoderCache
from keras_transformer.layers.embedding import FactoredLogits, as_logits
from keras_transformer.layers.encoder import Encoder
from keras_transformer.layers.residual import Dropout
from keras_transformer.runtime.private_apis import ModelWithSampleBatch
from keras_transformer.runtime.tensors import Shape, Tensor

# A format 1 config lacks some keys, which take their defaults. Before 3, nothing is `frozen`.
FORMAT_VERSION = 3
# The names in `named_weights` whose weights have a row for each vocabulary piece.
VOCABULARY_WEIGHTS = "embedding.table", "output_table", "output_bias"


class AttentionWeights(NamedTuple):
    """Section 3.2.3's three uses of attention. Each layer has [batch, heads, queries, keys]."""

    encoder: list[Tensor]  # Source attends to source.
    decoder: list[Tensor]  # Target attends to target.
    cross: list[Tensor]  # Target attends to source.


class _FactoredInputs(NamedTuple):
    """Inputs for which `call` returns `FactoredLogits`, because only the loss will see them."""

    source: Tensor
    target: Tensor


@keras.saving.register_keras_serializable("keras_transformer")
class Transformer(ModelWithSampleBatch):
    """Maps `(source, target)` token ids to the logits of each next target token.

    Args:
        config: The sizes, and the vocabulary's special ids.
        **kwargs: Those of any Keras model, such as `dtype="mixed_bfloat16"`.

    Example:
        model = Transformer(TransformerConfig.preset("tiny", vocabulary_size=8000))
        model.compile(keras.optimizers.Adam(WarmupSchedule(128)), LabelSmoothedCrossentropy())
        model.fit(make_dataset(pairs, tokenizer))
    """

    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        dtype = self.dtype_policy
        self.embedding = TiedEmbedding(
            config.vocabulary_size, config.d_model, dtype=dtype, name="embedding"
        )
        self.positions = _absolute_positions(config, dtype)
        self.dropout = Dropout(config.dropout, dtype=dtype, name="dropout")
        self.encoder = Encoder(config, dtype)
        self.decoder = Decoder(config, dtype)
        self.output_table = self.output_bias = None
        self.build()  # The config fixes every shape, so the weights need not wait for a batch.

    def build(self, inputs_shape: tuple[Shape, Shape] | None = None) -> None:
        if self.built:
            return
        vectors = (None, None, self.config.d_model)
        self.embedding.build((None, None))
        if self.positions:
            self.positions.build(vectors)
        self.encoder.build(vectors)
        self.decoder.build(vectors, vectors)
        rows, width = self.embedding.table.shape
        if not self.config.tied_output:
            initializer = keras.initializers.RandomNormal(stddev=width**-0.5)
            self.output_table = self.add_weight(
                (rows, width), initializer, autocast=False, name="output_table"
            )
        if self.config.output_bias:
            self.output_bias = self.add_weight((rows,), "zeros", autocast=False, name="output_bias")

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """Gives float32 logits, [batch, target_length, vocabulary_size].

        Args:
            inputs: The source and the target, each [batch, length] and padded on the right. The
                target begins with the start token.
            training: Whether dropout acts.
        """
        logits = self.factored_logits(inputs, training)
        return logits if isinstance(inputs, _FactoredInputs) else logits.multiply()

    def factored_logits(
        self, inputs: tuple[Tensor, Tensor], training: bool = False
    ) -> FactoredLogits:
        """`call` without the output projection, which a loss can then fuse with its own work."""
        source, target = inputs
        memory = self.encode(source, training)
        x = self._embed(target, 0, training)
        x = self.decoder(x, memory, self._source_mask(source), training=training)
        return self._project(x)

    def encode(self, source: Tensor, training: bool = False) -> Tensor:
        """[batch, length] -> [batch, length, d_model]"""
        x = self._embed(source, 0, training)
        return self.encoder(x, self._source_mask(source), training=training)

    def start_decoding(
        self, source: Tensor, beam_size: int | Tensor, capacity: int | Tensor
    ) -> DecoderCache:
        """Encodes the source, and makes room for `capacity` tokens in each hypothesis."""
        memory, mask = self.encode(source), self._source_mask(source)
        return self.decoder.empty_cache(memory, mask, beam_size, capacity)

    def decode_step(
        self, tokens: Tensor, position: Tensor, cache: DecoderCache
    ) -> tuple[Tensor, DecoderCache]:
        """Reads tokens [batch, beam] at `position`; gives logits [batch, beam, vocabulary]."""
        x = self._embed(ops.reshape(tokens, (-1, 1)), position, training=False)
        x, cache = self.decoder.step(ops.reshape(x, (-1, self.config.d_model)), position, cache)
        logits = self._project(x).multiply()
        return ops.reshape(logits, (*ops.shape(tokens), logits.shape[-1])), cache

    def decodes_as_it_trains(self) -> bool:
        """False for a subclass whose `call` does what `encode` and `decode_step` do not."""
        ids = self.config.special_ids
        source, start = (
            ops.array([[ids.unknown, ids.end]], "int32"),
            ops.array([[ids.start]], "int32"),
        )
        stepped, _ = self.decode_step(start, 0, self.start_decoding(source, 1, 1))
        called = keras.tree.flatten(self((source, start)))[0]
        gap = ops.max(ops.abs(ops.log_softmax(called) - ops.log_softmax(stepped)))
        return bool(gap < (1e-3 if self.compute_dtype == "float32" else 0.5))

    def attention_weights(self, inputs: tuple[Tensor, Tensor]) -> AttentionWeights:
        """Where each head looks in `call`."""
        mask = self._source_mask(inputs[0])
        source, target = (self._embed(ids, 0, training=False) for ids in inputs)
        memory, encoder = self.encoder.attention_weights(source, mask)
        return AttentionWeights(encoder, *self.decoder.attention_weights(target, memory, mask))

    def alignment(self, inputs: tuple[Tensor, Tensor]) -> Tensor:
        """Soft word alignment: one layer's cross-attention, averaged over heads, [batch, T, S]."""
        source, target = inputs
        x, mask = self._embed(target, 0, training=False), self._source_mask(source)
        heads = self.decoder.cross_attention(
            x, self.encode(source), mask, self.config.alignment_layer
        )
        return ops.mean(heads, axis=1)

    def named_weights(self) -> dict[str, keras.Variable]:
        """The weights, in the order of `weights`, by the names that checkpoints and exports store.

        A name is the path of attributes to the weight, as in `embedding.table`. Keras's own `path`
        would depend on what else the process has built. Weights that a subclass keeps in a list or
        a dict get a number.
        """
        names = {id(weight): name for name, weight in _named_parts(self, "")}
        return {names.get(id(each), f"weight_{n}"): each for n, each in enumerate(self.weights)}

    def get_layer(self, name: str | None = None, index: int | None = None) -> keras.layers.Layer:
        """Also finds the layers inside the two stacks, such as `encoder_0`."""
        inner = {layer.name: layer for layer in (*self.encoder.layers, *self.decoder.layers)}
        return inner[name] if name in inner and index is None else super().get_layer(name, index)

    def train_step(self, *arguments: Any) -> Any:
        *jax_state, batch = arguments
        return super().train_step(*jax_state, self._request_factored_logits(batch))

    def test_step(self, *arguments: Any) -> Any:
        *jax_state, batch = arguments
        return super().test_step(*jax_state, self._request_factored_logits(batch))

    def compute_metrics(
        self, x: Any, y: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Metrics such as accuracy leave out the padding, as the loss does."""
        # Only a layer can attach the mask that Keras's metrics respect.
        is_token = ops.not_equal(y, self.config.special_ids.pad)
        masking = keras.layers.Lambda(lambda z: z, mask=is_token, dtype="float32")
        # Without metrics nothing reads these logits, and TensorFlow prunes their computation.
        return dict(super().compute_metrics(x, y, masking(as_logits(y_pred)), sample_weight))

    def _request_factored_logits(self, batch: Any) -> Any:
        """Marks a batch so that `call` returns `FactoredLogits`, if the loss accepts them."""
        pad_id = self.config.special_ids.pad
        # Checked here, because Keras does not restore the loss of a model that overrides `compile`.
        if getattr(self.loss, "pad_id", pad_id) != pad_id:
            raise InputError(f"This model's padding is id {pad_id}. Give the loss pad_id={pad_id}.")
        takes_factored = getattr(self.loss, "takes_factored_logits", False)
        # A subclass may override `call` or `compute_loss`, and expect a tensor there.
        if not (
            takes_factored and type(self) is Transformer and keras.backend.backend() == "tensorflow"
        ):
            return batch
        inputs, *rest = batch
        return (_FactoredInputs(*inputs), *rest)

    def _source_mask(self, source: Tensor) -> Tensor:
        return padding_mask(source, self.config.special_ids.pad)

    def _embed(self, ids: Tensor, start: int | Tensor, training: bool) -> Tensor:
        x = self.embedding(ids)
        if self.positions:
            x = self.positions(x, start=start)
        return self.dropout(x, training=training)

    def _project(self, x: Tensor) -> FactoredLogits:
        table = self.embedding.table if self.config.tied_output else self.output_table
        return FactoredLogits(x, table, self.output_bias)

    def sample_batch(self) -> Any:
        ids = ops.ones((1, 1), "int32")
        return (ids, ids), ids

    def compute_output_spec(self, inputs: tuple[Tensor, Tensor], **kwargs: Any) -> Tensor:
        return keras.KerasTensor((*inputs[1].shape, self.config.vocabulary_size), "float32")

    def get_config(self) -> dict[str, Any]:
        stored = {"format_version": FORMAT_VERSION, "config": self.config.model_dump()}
        # Keras keeps `trainable` in a layer's own config, and ours are made from `config` alone.
        frozen = [name for name, part in _named_parts(self, "") if not part.trainable]
        return {**super().get_config(), **stored, "frozen": frozen}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Transformer":
        arguments = dict(config)
        require_format(arguments.pop("format_version"), FORMAT_VERSION, "This model")
        frozen = arguments.pop("frozen", [])
        model = cls(TransformerConfig(**arguments.pop("config")), **arguments)
        if frozen:
            for name, part in _named_parts(model, ""):
                part.trainable = name not in frozen
        return model


def _absolute_positions(
    config: TransformerConfig, dtype: keras.DTypePolicy
) -> keras.layers.Layer | None:
    """None for relative positions, which are inside the stacks."""
    if config.positions == "learned":
        return LearnedPositions(config.max_positions, dtype=dtype, name="positions")
    if config.positions == "sinusoidal":
        return SinusoidalPositions(dtype=dtype, name="positions")
    return None


def _named_parts(
    layer: keras.layers.Layer, prefix: str
) -> Iterator[tuple[str, keras.Variable | keras.layers.Layer]]:
    """Its weights and layers, each layer before what it holds."""
    for name, value in vars(layer).items():
        if isinstance(value, keras.Variable | keras.layers.Layer):
            yield f"{prefix}{name}", value
        if isinstance(value, keras.layers.Layer):
            yield from _named_parts(value, f"{prefix}{name}.")
