"""Writes our weights in CTranslate2's layout."""

from pathlib import Path

import numpy as np
from ctranslate2.specs import Activation, LayerSpec, TransformerSpec

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.layers import MultiHeadAttention
from keras_transformer.layers.linear import Linear
from keras_transformer.layers.residual import EPSILON, LayerNorm, Residual
from keras_transformer.layers.stack import StackLayer
from keras_transformer.model import Transformer
from keras_transformer.text.segments import TokenLimits
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.workdir import VOCABULARY_FILE
from serving.manifest import write_manifest
from serving.versions import appearing_whole


def export_ctranslate2(
    model: Transformer,
    tokenizer: Tokenizer,
    decode: DecodeSettings,
    output: Path,
    quantize: str | None = None,
    /,
    **manifest: object,
) -> None:
    """Writes a new folder, which appears whole or not at all."""
    spec = _spec(model, tokenizer, decode)
    spec.validate()
    spec.optimize(quantization=quantize)
    with appearing_whole(output) as folder:
        spec.save(str(folder))
        tokenizer.save(folder / VOCABULARY_FILE)
        described = {"model": model.config.model_dump(), "decode": decode.model_dump()}
        write_manifest(folder, **(manifest | described), quantization=quantize)


def _spec(model: Transformer, tokenizer: Tokenizer, decode: DecodeSettings) -> TransformerSpec:
    config = model.config
    for name, width in (("d_k", config.d_k), ("d_v", config.d_v)):
        if width is not None and width * config.heads != config.d_model:
            raise InputError(
                "In CTranslate2, a head of encoder-decoder attention is d_model / heads wide, and "
                f"this model has {name} = {width} with d_model = {config.d_model} and "
                f"{config.heads} heads."
            )
    spec = TransformerSpec.from_config(
        (config.encoder_depth, config.decoder_depth),
        config.heads,
        pre_norm=config.norm == "pre",
        activation=Activation[config.activation.upper()],
    )
    pieces, ids = tokenizer.pieces(), tokenizer.special_ids
    spec.config.unk_token, spec.config.eos_token = pieces[ids.unknown], pieces[ids.end]
    spec.config.bos_token = spec.config.decoder_start_token = pieces[ids.start]
    spec.config.layer_norm_epsilon = EPSILON
    spec.config.add_source_eos = True
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)

    table = model.embedding.table.numpy()[: tokenizer.vocabulary_size]
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = table
    spec.decoder.projection.weight = table
    # CTranslate2's own sinusoids have all sines before all cosines, so it gets ours as a table.
    longest = TokenLimits(config, decode).output
    positions = np.asarray(model.positions(np.zeros((1, longest, config.d_model), "float32")))[0]
    spec.encoder.position_encodings.encodings = positions
    spec.decoder.position_encodings.encodings = positions

    for stack_spec, stack in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        for theirs, ours in zip(stack_spec.layer, stack.layers, strict=True):
            _set_shared(theirs, ours)
        if stack.final_norm:
            _set_norm(stack_spec.layer_norm, stack.final_norm)
    for theirs, ours in zip(spec.decoder.layer, model.decoder.layers, strict=True):
        _set_attention(theirs.attention, ours.cross_attention, ours.after_cross_attention)
    return spec


def _set_shared(spec: LayerSpec, layer: StackLayer) -> None:
    _set_attention(spec.self_attention, layer.self_attention, layer.after_self_attention)
    _set_linear(spec.ffn.linear_0, layer.feed_forward.inner)
    _set_linear(spec.ffn.linear_1, layer.feed_forward.outer)
    _set_norm(spec.ffn.layer_norm, layer.after_feed_forward.norm)


def _set_attention(spec: LayerSpec, attention: MultiHeadAttention, residual: Residual) -> None:
    """Projections that read the same input are one matrix there."""
    *inputs, output = spec.linear
    if len(inputs) == 1:
        _set_linear(inputs[0], attention.to_queries, attention.to_keys, attention.to_values)
    else:
        _set_linear(inputs[0], attention.to_queries)
        _set_linear(inputs[1], attention.to_keys, attention.to_values)
    _set_linear(output, attention.to_output)
    _set_norm(spec.layer_norm, residual.norm)


def _set_linear(spec: LayerSpec, *parts: Linear) -> None:
    spec.weight = np.ascontiguousarray(np.concatenate([part.kernel.numpy().T for part in parts]))
    spec.bias = np.concatenate([part.bias.numpy() for part in parts])


def _set_norm(spec: LayerSpec, norm: LayerNorm) -> None:
    spec.gamma, spec.beta = norm.gamma.numpy(), norm.beta.numpy()
