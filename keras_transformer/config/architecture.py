"""The shape of a Transformer, under the paper's names."""

from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from keras_transformer.config.section import Section, keyword_error
from keras_transformer.errors import InputError

Norm = Literal["post", "pre"]
NormType = Literal["layer", "rms"]
Activation = Literal["relu", "gelu", "swish", "gated_gelu"]

PRESETS: dict[str, dict[str, Any]] = {
    "tiny": {"layers": 4, "d_model": 128, "heads": 4, "d_ff": 256, "dropout": 0.3},
    "base": {},
    "big": {"d_model": 1024, "heads": 16, "d_ff": 4096, "dropout": 0.3},
}


def preset_values(name: object) -> dict[str, Any]:
    if not isinstance(name, str) or name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose one of: {', '.join(PRESETS)}.")
    return (
        Architecture().model_dump(include={"layers", "d_model", "heads", "d_ff", "dropout"})
        | (PRESETS[name])
    )


def with_both_depths(model: dict[str, Any]) -> dict[str, Any]:
    """Changes to `[model]`, in which `layers` overrides an earlier depth of either stack."""
    return {"encoder_layers": None, "decoder_layers": None} | model if "layers" in model else model


class SpecialIds(Section):
    """A vocabulary's ids that stand for no text. The defaults are those of `Tokenizer.train`."""

    pad: NonNegativeInt = 0
    unknown: NonNegativeInt = 1
    start: NonNegativeInt = 2  # The decoder's first input. Marian and T5 use `pad` for it.
    end: NonNegativeInt = 3

    @model_validator(mode="after")
    def _padding_is_in_no_sentence(self) -> "SpecialIds":
        if self.pad in (self.unknown, self.end):
            raise ValueError("pad must differ from unknown and end, which sentences hold")
        return self


class Architecture(Section):
    """The `[model]` table. The defaults are the paper's base model."""

    later_keys: ClassVar[tuple[str, ...]] = (
        "encoder_layers",
        "decoder_layers",
        "norm",
        "activation",
        "norm_type",
        "bias",
        "tied_output",
        "output_bias",
    )

    layers: PositiveInt = 6
    """In the encoder, and in the decoder."""
    encoder_layers: PositiveInt | None = None
    """In the encoder alone; `layers` if unset. A later config or `--set` that gives `layers` or
    `preset` unsets it."""
    decoder_layers: PositiveInt | None = None
    """The same for the decoder."""
    d_model: PositiveInt = 512
    """Width of the embeddings and of every layer's output."""
    heads: PositiveInt = 8
    """Attention heads."""
    d_ff: PositiveInt = 2048
    """Inner width of the feed-forward network."""
    d_k: PositiveInt | None = None
    """Width of a head's queries and keys; `d_model / heads` if unset."""
    d_v: PositiveInt | None = None
    """Width of a head's values; `d_model / heads` if unset."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """On each sub-layer's output, and on embeddings plus positions."""
    positions: Literal["sinusoidal", "learned", "relative"] = "sinusoidal"
    """`"learned"` trains a table in place of the sinusoids. `"relative"` is T5's learned bias on
    self-attention, by distance."""
    max_positions: int = Field(default=1024, ge=8)
    """Size of the learned table, which then bounds input and output."""
    norm: Norm = "post"
    """`"post"` normalizes after each residual sum. `"pre"` normalizes each sub-layer's input, and
    each stack's output."""
    norm_type: NormType = "layer"
    """`"rms"` only divides by the root mean square, and has no shift."""
    activation: Activation = "relu"
    """Of the feed-forward network: `"relu"`, `"gelu"`, `"swish"` or `"gated_gelu"`."""
    bias: bool = True
    """Whether the linear maps of attention and of the feed-forward network have biases."""
    tied_output: bool = True
    """Whether the output projection is the embedding table, or a table of its own."""
    output_bias: bool = False
    """Whether the logits have a bias, as Marian's do."""

    @model_validator(mode="after")
    def _heads_have_a_width(self) -> "Architecture":
        if self.d_model % self.heads and not (self.d_k and self.d_v):
            raise ValueError(
                f"{self.heads} heads do not divide d_model = {self.d_model}. "
                "Change one of them, or set d_k and d_v"
            )
        return self

    @property
    def encoder_depth(self) -> int:
        return self.encoder_layers or self.layers

    @property
    def alignment_layer(self) -> int:
        """Of the decoder's layers, the last but one tends to follow word alignment best.

        The first is a last resort: it looks at the word before the one that is being written.
        """
        return self.decoder_depth - (2 if self.decoder_depth > 2 else 1)

    @property
    def decoder_depth(self) -> int:
        return self.decoder_layers or self.layers

    @property
    def key_width(self) -> int:
        return self.d_k or self.d_model // self.heads

    @property
    def value_width(self) -> int:
        return self.d_v or self.d_model // self.heads

    @property
    def position_limit(self) -> int | None:
        """The longest sequence that the model can read or write. Only a table has an end."""
        return self.max_positions if self.positions == "learned" else None


class TransformerConfig(Architecture):
    """Everything that it takes to build a `Transformer`: the keys of `[model]`, and these.

    Args:
        vocabulary_size: Rows of the embedding table. At least the tokenizer's.
        special_ids: The tokenizer's, if it does not come from `Tokenizer.train`.
    """

    later_keys: ClassVar[tuple[str, ...]] = (*Architecture.later_keys, "special_ids")

    vocabulary_size: PositiveInt
    special_ids: SpecialIds = SpecialIds()

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise keyword_error(error) from None

    @classmethod
    def preset(cls, name: str, *, vocabulary_size: int, **changes: Any) -> "TransformerConfig":
        """One of the usual sizes.

        Args:
            name: `tiny`, `base` or `big`.
            vocabulary_size: Rows of the embedding table.
            **changes: Any other field, such as `layers=2`.
        """
        return cls(vocabulary_size=vocabulary_size, **(preset_values(name) | changes))
