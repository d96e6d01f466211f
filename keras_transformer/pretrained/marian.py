"""Marian, the family of OPUS-MT: the paper's model, with a bias on the logits."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from keras_transformer.config.architecture import Architecture, TransformerConfig
from keras_transformer.pretrained.family import (
    Array,
    Correspondence,
    Family,
    UnsupportedError,
    require_values,
    stack_layers,
)

_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "swish": "swish", "silu": "swish"}
_PROJECTIONS = {"to_queries": "q_proj", "to_keys": "k_proj", "to_values": "v_proj"}
_POSITION_TABLES = "model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight"
_ROUNDING = 0.01  # More than that of a sine in bfloat16.


class Marian(Family):
    model_type = "marian"
    model_class = "MarianMTModel"
    fixed: Mapping[str, object] = {
        "norm": "post",
        "norm_type": "layer",
        "positions": "sinusoidal",
        "bias": True,
        "tied_output": True,
    }

    def architecture(self, stored: Mapping[str, Any]) -> Architecture:
        require_values(
            {"scale_embedding": False, **stored},
            scale_embedding=True,
            share_encoder_decoder_embeddings=True,
            tie_word_embeddings=True,
            normalize_before=False,
            normalize_embedding=False,
            add_final_layer_norm=False,
            static_position_embeddings=True,
            decoder_attention_heads=stored["encoder_attention_heads"],
            decoder_ffn_dim=stored["encoder_ffn_dim"],
        )
        if (activation := stored["activation_function"]) not in _ACTIVATIONS:
            raise UnsupportedError(f"activation_function = {activation!r}")
        own = {
            "layers": stored["encoder_layers"],
            "decoder_layers": stored["decoder_layers"],
            "d_model": stored["d_model"],
            "heads": stored["encoder_attention_heads"],
            "d_ff": stored["encoder_ffn_dim"],
            "activation": _ACTIVATIONS[activation],
            "output_bias": True,
        }
        return Architecture.model_validate({**self.fixed, **own})

    def stored_config(self, config: TransformerConfig) -> dict[str, Any]:
        return {
            "encoder_layers": config.encoder_depth,
            "decoder_layers": config.decoder_depth,
            "d_model": config.d_model,
            "encoder_attention_heads": config.heads,
            "decoder_attention_heads": config.heads,
            "encoder_ffn_dim": config.d_ff,
            "decoder_ffn_dim": config.d_ff,
            "activation_function": config.activation,
            "dropout": config.dropout,
            "scale_embedding": True,
            "forced_eos_token_id": config.special_ids.end,
        }

    def tied_names(self, config: Architecture) -> list[str]:
        stacks = (f"model.{stack}.embed_tokens.weight" for stack in ("encoder", "decoder"))
        return ["model.shared.weight", *stacks, "lm_head.weight"]

    def is_redundant(self, name: str, array: Array, config: Architecture) -> bool:
        """Older checkpoints store their positions. Ours are the same, unless those were trained."""
        if name not in _POSITION_TABLES or array.shape[1:] != (config.d_model,):
            return False
        rates = 10_000 ** -(np.arange(0, config.d_model, 2) / config.d_model)
        angles = np.outer(np.arange(len(array)), rates)
        sinusoids = np.hstack([np.sin(angles), np.cos(angles)])[:, : config.d_model]
        return np.allclose(array.astype(np.float32), sinusoids, atol=_ROUNDING)

    def obstacles(self, config: Architecture) -> list[str]:
        found = super().obstacles(config)
        if {config.key_width, config.value_width} != {config.d_model / config.heads}:
            found.append("heads that are d_model / heads wide")
        if config.activation not in _ACTIVATIONS:
            found.append("an activation without a gate")
        return found

    def stream_order(self, d_model: int) -> Array:
        """Marian's positions have all sines before all cosines, where the paper's alternate.

        Nothing else tells the dimensions apart, so reordering them gives the very same model.
        """
        sines = (d_model + 1) // 2
        return np.array([n // 2 + n % 2 * sines for n in range(d_model)])

    def correspondences(self, config: Architecture) -> Iterator[Correspondence]:
        yield Correspondence("embedding.table", "model.shared.weight", stream_axis=1)
        if config.output_bias:
            yield Correspondence("output_bias", "final_logits_bias")
        for stack, number, ours in stack_layers(config):
            theirs = f"model.{stack}.layers.{number}"
            attentions = {"self_attention": "self_attn"}
            if stack == "decoder":
                attentions["cross_attention"] = "encoder_attn"
            for own, other in attentions.items():
                for projection, name in _PROJECTIONS.items():
                    yield from _reading(f"{ours}.{own}.{projection}", f"{theirs}.{other}.{name}")
                yield from _writing(f"{ours}.{own}.to_output", f"{theirs}.{other}.out_proj")
                yield from _norm(f"{ours}.after_{own}.norm", f"{theirs}.{other}_layer_norm")
            yield from _reading(f"{ours}.feed_forward.inner", f"{theirs}.fc1")
            yield from _writing(f"{ours}.feed_forward.outer", f"{theirs}.fc2")
            yield from _norm(f"{ours}.after_feed_forward.norm", f"{theirs}.final_layer_norm")


def _reading(ours: str, theirs: str) -> Iterator[Correspondence]:
    """A linear map from the residual stream."""
    yield Correspondence(f"{ours}.kernel", f"{theirs}.weight", stream_axis=0)
    yield Correspondence(f"{ours}.bias", f"{theirs}.bias")


def _writing(ours: str, theirs: str) -> Iterator[Correspondence]:
    """A linear map to the residual stream."""
    yield Correspondence(f"{ours}.kernel", f"{theirs}.weight", stream_axis=1)
    yield Correspondence(f"{ours}.bias", f"{theirs}.bias", stream_axis=0)


def _norm(ours: str, theirs: str) -> Iterator[Correspondence]:
    yield Correspondence(f"{ours}.gamma", f"{theirs}.weight", stream_axis=0)
    yield Correspondence(f"{ours}.beta", f"{theirs}.bias", stream_axis=0)
