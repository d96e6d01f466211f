import keras
import keras_nlp
import numpy as np
import pytest
from numpy.testing import assert_allclose


def copy_weights(*pairs):
    for ours, theirs in pairs:
        weights = zip(ours.get_weights(), theirs.weights, strict=True)
        theirs.set_weights([weight.reshape(like.shape) for weight, like in weights])


def shared_parts(ours, theirs):
    return [
        (ours.self_attention, theirs._self_attention_layer),
        (ours.after_self_attention, theirs._self_attention_layer_norm),
        (ours.feed_forward.inner, theirs._feedforward_intermediate_dense),
        (ours.feed_forward.outer, theirs._feedforward_output_dense),
        (ours.after_feed_forward, theirs._feedforward_layer_norm),
    ]


def finish(stack, x):
    if stack.final_norm is None:
        return x
    theirs = keras.layers.LayerNormalization(epsilon=1e-5)
    theirs(x)
    copy_weights((stack.final_norm, theirs))
    return theirs(x)


@pytest.mark.parametrize(
    ("norm", "activation"), [("post", "relu"), ("pre", "gelu"), ("post", "swish")]
)
def test_the_whole_model_matches_keras_nlp_given_the_same_weights(
    make_model, source, target, norm, activation
):
    model = make_model(norm=norm, activation=activation)
    config, table = model.config, model.embedding.table.numpy()
    options = {"activation": activation, "normalize_first": norm == "pre"}

    def embed(ids):
        vectors = table[ids] * config.d_model**0.5
        return vectors + keras_nlp.layers.SinePositionEncoding()(vectors)

    memory, x = embed(source), embed(target)
    for ours in model.encoder.layers:
        theirs = keras_nlp.layers.TransformerEncoder(config.d_ff, config.heads, **options)
        theirs(memory)
        copy_weights(*shared_parts(ours, theirs))
        memory = theirs(memory, padding_mask=source != 0)
    memory = finish(model.encoder, memory)
    assert_allclose(np.asarray(model.encode(source))[source != 0], memory[source != 0], atol=1e-5)

    for ours in model.decoder.layers:
        theirs = keras_nlp.layers.TransformerDecoder(config.d_ff, config.heads, **options)
        theirs(x, memory)
        copy_weights(
            *shared_parts(ours, theirs),
            (ours.cross_attention, theirs._cross_attention_layer),
            (ours.after_cross_attention, theirs._cross_attention_layer_norm),
        )
        x = theirs(x, memory, decoder_padding_mask=target != 0, encoder_padding_mask=source != 0)
    x = finish(model.decoder, x)
    logits = np.asarray(model((source, target)))
    assert_allclose(logits[target != 0], (np.asarray(x) @ table.T)[target != 0], atol=1e-4)
