"""T5 (Raffel et al., 2020), in both versions: pre-norm, relative positions, and no biases.

T5 scales neither its attention scores nor its embeddings. Both factors go into the weights, so
that our layers keep the paper's equations.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from keras_transformer.config.architecture import Architecture, TransformerConfig
from keras_transformer.pretrained.family import (
    Array,
    Correspondence,
    Family,
    UnsupportedError,
    require_values,
    stack_layers,
)

_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "swish": "swish", "gated-gelu": "gated_gelu"}
_PROJECTIONS = {"to_keys": "k", "to_values": "v", "to_output": "o"}
# The first checkpoints have it, and `transformers` never reads it.
_CROSS_ATTENTION_BIAS = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"
# What `RelativePositions` and `RMSNorm` have as constants.
_CONSTANTS = {
    "relative_attention_num_buckets": 32,
    "relative_attention_max_distance": 128,
    "layer_norm_epsilon": 1e-6,
}


class T5(Family):
    model_type = "t5"
    model_class = "T5ForConditionalGeneration"
    fixed: Mapping[str, object] = {
        "norm": "pre",
        "norm_type": "rms",
        "positions": "relative",
        "bias": False,
        "output_bias": False,
    }

    def architecture(self, stored: Mapping[str, Any]) -> Architecture:
        require_values(stored, **_CONSTANTS)
        usual = "gated-gelu" if stored["model_type"] == "mt5" else "relu"
        if (activation := stored.get("feed_forward_proj", usual)) not in _ACTIVATIONS:
            raise UnsupportedError(f"feed_forward_proj = {activation!r}")
        # `transformers` derives these two from `feed_forward_proj`, unless the file has them.
        is_gated = activation == "gated-gelu"
        function = "gelu_new" if is_gated else activation
        require_values(stored, is_gated_act=is_gated, dense_act_fn=function)
        own = {
            "layers": stored["num_layers"],
            "decoder_layers": stored.get("num_decoder_layers"),
            "d_model": stored["d_model"],
            "heads": stored["num_heads"],
            "d_ff": stored["d_ff"],
            "d_k": stored["d_kv"],
            "d_v": stored["d_kv"],
            "activation": _ACTIVATIONS[activation],
            "tied_output": _scales_output(stored),
        }
        return Architecture.model_validate({**self.fixed, **own})

    def stored_config(self, config: TransformerConfig) -> dict[str, Any]:
        return {
            "num_layers": config.encoder_depth,
            "num_decoder_layers": config.decoder_depth,
            "d_model": config.d_model,
            "num_heads": config.heads,
            "d_ff": config.d_ff,
            "d_kv": config.key_width,
            "feed_forward_proj": config.activation.replace("_", "-"),
            "dropout_rate": config.dropout,
            "tie_word_embeddings": config.tied_output,
            **_CONSTANTS,
        }

    def tied_names(self, config: Architecture) -> list[str]:
        stacks = (f"{stack}.embed_tokens.weight" for stack in ("encoder", "decoder"))
        return ["shared.weight", *stacks, *["lm_head.weight"] * config.tied_output]

    def is_redundant(self, name: str, array: Array, config: Architecture) -> bool:
        return name == _CROSS_ATTENTION_BIAS

    def obstacles(self, config: Architecture) -> list[str]:
        unequal = config.key_width != config.value_width
        return super().obstacles(config) + ["model.d_v equal to model.d_k"] * unequal

    def correspondences(self, config: Architecture) -> Iterator[Correspondence]:
        # The first version divides its logits by √d_model, which this factor does as well.
        yield Correspondence("embedding.table", "shared.weight", config.d_model**-0.5)
        if not config.tied_output:
            yield Correspondence("output_table", "lm_head.weight")
        for stack in ("encoder", "decoder"):
            yield Correspondence(f"{stack}.final_norm.gamma", f"{stack}.final_layer_norm.weight")
            yield Correspondence(
                f"{stack}.relative_positions.table",
                f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight",
            )
        for stack, number, ours in stack_layers(config):
            sublayers = {"self_attention": "SelfAttention"}
            if stack == "decoder":
                sublayers["cross_attention"] = "EncDecAttention"
            sublayers["feed_forward"] = "DenseReluDense"
            for place, (own, other) in enumerate(sublayers.items()):
                theirs = f"{stack}.block.{number}.layer.{place}"
                yield Correspondence(
                    f"{ours}.after_{own}.norm.gamma", f"{theirs}.layer_norm.weight"
                )
                for linear, name, scale in _linear_maps(own, config):
                    yield Correspondence(
                        f"{ours}.{own}.{linear}.kernel", f"{theirs}.{other}.{name}.weight", scale
                    )


def _scales_output(stored: Mapping[str, Any]) -> Any:
    """Only the first version does, and its tables are tied.

    Since version 5, `transformers` saves every model as tied. It tells T5s apart by another key,
    and scales no mT5.
    """
    if stored["model_type"] == "mt5":
        is_earlier = str(stored.get("transformers_version")).startswith("4.")
        return is_earlier and stored.get("tie_word_embeddings", False)
    return stored.get("scale_decoder_outputs", stored.get("tie_word_embeddings", True))


def _linear_maps(sublayer: str, config: Architecture) -> list[tuple[str, str, float]]:
    """Our name, theirs, and the scale."""
    if sublayer != "feed_forward":
        others = [(ours, theirs, 1.0) for ours, theirs in _PROJECTIONS.items()]
        return [("to_queries", "q", config.key_width**0.5), *others]
    if config.activation == "gated_gelu":
        return [("inner", "wi_0", 1.0), ("gated", "wi_1", 1.0), ("outer", "wo", 1.0)]
    return [("inner", "wi", 1.0), ("outer", "wo", 1.0)]
