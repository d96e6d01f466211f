"""Writes our weights in CTranslate2's layout."""

from pathlib import Path

import numpy as np
from ctranslate2.specs import (
    Activation,
    LayerSpec,
    TransformerDecoderSpec,
    TransformerEncoderSpec,
    TransformerSpec,
)
from ctranslate2.specs.model_spec import NumpyVariable

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.export.int8 import quantize_columns
from keras_transformer.layers import MultiHeadAttention
from keras_transformer.layers.linear import Linear
from keras_transformer.layers.residual import EPSILON, RMS_EPSILON, LayerNorm, Residual, RMSNorm
from keras_transformer.layers.stack import StackLayer
from keras_transformer.model import VOCABULARY_WEIGHTS, Transformer
from keras_transformer.registry.manifest import write_manifest
from keras_transformer.storage.atomic import atomic_folder
from keras_transformer.storage.workdir import VOCABULARY_FILE
from keras_transformer.text.segments import TokenLimits
from keras_transformer.text.tokenizer import Tokenizer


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
    spec.optimize(quantization=None if quantize == "int8" else quantize)
    if quantize == "int8":
        _quantize(spec)
        manifest["int8_without_overflow"] = True
    with atomic_folder(output) as folder:
        spec.save(str(folder))
        tokenizer.save(folder / VOCABULARY_FILE)
        described = {"model": model.config.model_dump(), "decode": decode.model_dump()}
        write_manifest(folder, **(manifest | described), quantization=quantize)


def _quantize(spec: LayerSpec) -> None:
    """With a scale for each row, as CTranslate2 does it, but so that no processor overflows."""
    # A weight that equals another is by now only that one's name.
    if hasattr(spec, "weight_scale") and not isinstance(spec.weight, str):
        values, scales = quantize_columns(spec.weight.numpy().T)
        spec.weight = NumpyVariable(np.ascontiguousarray(values.T))
        spec.weight_scale = NumpyVariable(scales)
    for value in vars(spec).values():
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, LayerSpec):
                _quantize(part)


def _spec(model: Transformer, tokenizer: Tokenizer, decode: DecodeSettings) -> TransformerSpec:
    config = model.config
    if config.key_width != config.value_width:
        raise InputError(
            "In CTranslate2, a head's keys and values are equally wide, and this model has "
            f"d_k = {config.key_width} and d_v = {config.value_width}."
        )
    is_gated, is_rms = config.activation == "gated_gelu", config.norm_type == "rms"
    shape = {
        "num_heads": config.heads,
        "pre_norm": config.norm == "pre",
        "activation": Activation.GELUTanh if is_gated else Activation[config.activation.upper()],
        "ffn_glu": is_gated,
        "rms_norm": is_rms,
        "relative_attention_bias": config.positions == "relative",
    }
    if config.key_width * config.heads != config.d_model:  # As in Flan-T5.
        shape["head_dim"] = config.key_width
    spec = TransformerSpec(
        TransformerEncoderSpec(config.encoder_depth, **shape),
        TransformerDecoderSpec(
            config.decoder_depth,
            alignment_layer=config.alignment_layer,
            alignment_heads=config.heads,
            **shape,
        ),
    )
    pieces, ids = tokenizer.pieces(), tokenizer.special_ids
    spec.config.unk_token, spec.config.eos_token = pieces[ids.unknown], pieces[ids.end]
    spec.config.bos_token = spec.config.decoder_start_token = pieces[ids.start]
    spec.config.layer_norm_epsilon = RMS_EPSILON if is_rms else EPSILON
    spec.config.add_source_eos = True
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)

    rows = {
        name: weight.numpy()[: len(pieces)]
        for name, weight in model.named_weights().items()
        if name in VOCABULARY_WEIGHTS
    }
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = rows["embedding.table"]
    spec.decoder.projection.weight = rows[
        "embedding.table" if config.tied_output else "output_table"
    ]
    if config.output_bias:
        spec.decoder.projection.bias = rows["output_bias"]
    if model.positions:
        # CTranslate2's own sinusoids have all sines before all cosines, so it gets ours as a table.
        nothing = np.zeros((1, TokenLimits(config, decode).output, config.d_model), "float32")
        positions = np.asarray(model.positions(nothing))[0]
        spec.encoder.position_encodings.encodings = positions
        spec.decoder.position_encodings.encodings = positions

    for stack_spec, stack in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        for theirs, ours in zip(stack_spec.layer, stack.layers, strict=True):
            _set_shared(theirs, ours)
            if relative := stack.relative_positions:
                theirs.self_attention.relative_attention_bias = relative.table.numpy()
                theirs.self_attention.relative_attention_max_distance = np.int32(
                    relative.MAX_DISTANCE
                )
        if stack.final_norm:
            _set_norm(stack_spec.layer_norm, stack.final_norm)
    for theirs, ours in zip(spec.decoder.layer, model.decoder.layers, strict=True):
        _set_attention(theirs.attention, ours.cross_attention, ours.after_cross_attention)
    return spec


def _set_shared(spec: LayerSpec, layer: StackLayer) -> None:
    _set_attention(spec.self_attention, layer.self_attention, layer.after_self_attention)
    _set_linear(spec.ffn.linear_0, layer.feed_forward.inner)
    if layer.feed_forward.gated:
        _set_linear(spec.ffn.linear_0_noact, layer.feed_forward.gated)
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
    if biases := [part.bias.numpy() for part in parts if part.bias is not None]:
        spec.bias = np.concatenate(biases)


def _set_norm(spec: LayerSpec, norm: LayerNorm | RMSNorm) -> None:
    spec.gamma = norm.gamma.numpy()
    if isinstance(norm, LayerNorm):
        spec.beta = norm.beta.numpy()
