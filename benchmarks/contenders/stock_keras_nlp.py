"""The same model from keras-nlp's stock layers, with Keras's own loss."""

from collections.abc import Callable
from typing import Any

import keras
import keras_nlp
from keras import ops

from benchmarks.contenders.keras_fit import fit_round, paper_adam
from benchmarks.contenders.protocol import compete


def build(sizes: dict[str, Any]) -> keras.Model:
    table = keras_nlp.layers.ReversibleEmbedding(sizes["vocabulary_size"], sizes["d_model"])
    source, target = (keras.Input((None,), dtype="int32") for _ in range(2))

    def embed(ids: Any) -> Any:
        x = table(ids) * sizes["d_model"] ** 0.5
        x += keras_nlp.layers.SinePositionEncoding()(x)
        return keras.layers.Dropout(sizes["dropout"])(x)

    memory, x, real = embed(source), embed(target), ops.not_equal(source, 0)
    shape = sizes["d_ff"], sizes["heads"], sizes["dropout"]
    encoder = [keras_nlp.layers.TransformerEncoder(*shape) for _ in range(sizes["layers"])]
    decoder = [keras_nlp.layers.TransformerDecoder(*shape) for _ in range(sizes["layers"])]
    for layer in encoder:
        memory = layer(memory, padding_mask=real)
    for layer in decoder:
        x = layer(x, memory, encoder_padding_mask=real)
    model = keras.Model((source, target), table(x, reverse=True))
    # The paper has no dropout on attention weights, so the peer is spared that work.
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.MultiHeadAttention):
            layer._dropout = 0.0
    return model


def prepare(sizes: dict[str, Any], batches: str, precision: str) -> Callable[[], float]:
    keras.config.set_dtype_policy(precision)
    model = build(sizes)
    # The sparse loss has no label smoothing, and is the faster of Keras's two.
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0)
    model.compile(paper_adam(), loss)
    return fit_round(model, batches)


if __name__ == "__main__":
    compete(prepare)
