"""The shape of a Transformer, under the paper's names."""

from typing import Any, Literal

from pydantic import Field, PositiveInt, model_validator

from keras_transformer.config.section import Section
from keras_transformer.errors import InputError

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


class Architecture(Section):
    """The `[model]` table. The defaults are the paper's base model."""

    layers: PositiveInt = 6
    """In the encoder, and in the decoder."""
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
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"
    """`"learned"` trains a table in place of the sinusoids."""
    max_positions: int = Field(default=1024, ge=8)
    """Size of the learned table, which then bounds input and output."""

    @model_validator(mode="after")
    def _heads_have_a_width(self) -> "Architecture":
        if self.d_model % self.heads and not (self.d_k and self.d_v):
            raise ValueError(
                f"{self.heads} heads do not divide d_model = {self.d_model}. "
                "Change one of them, or set d_k and d_v"
            )
        return self

    @property
    def position_limit(self) -> int | None:
        """The longest sequence that the model can read or write. Sinusoids have no end."""
        return self.max_positions if self.positions == "learned" else None


class TransformerConfig(Architecture):
    """Everything that it takes to build a `Transformer`."""

    vocabulary_size: PositiveInt

    @classmethod
    def preset(cls, name: str, *, vocabulary_size: int, **changes: Any) -> "TransformerConfig":
        """`tiny`, `base` or `big`, with any field changed by keyword."""
        return cls(vocabulary_size=vocabulary_size, **(preset_values(name) | changes))
