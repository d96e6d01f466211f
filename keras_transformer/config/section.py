"""What every table of the config has in common."""

from pydantic import BaseModel, ConfigDict, field_validator


class Section(BaseModel):
    """Immutable, and strict: a misspelt key or a quoted number is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _unwrap_numpy_scalar(cls, value: object) -> object:
        return (
            value.item()
            if getattr(value, "shape", None) == () and hasattr(value, "item")
            else value
        )

    @classmethod
    def holds_text(cls, key: str) -> bool:
        field = cls.model_fields.get(key)
        textual = str, str | None, str | list[str], str | dict[str, str]
        return field is not None and field.annotation in textual
