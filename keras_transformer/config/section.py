"""What every table of the config has in common."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, field_validator


class Section(BaseModel):
    """Immutable, and strict: a misspelt key or a quoted number is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)
    # Every key that is added to a table goes here, with a default that behaves as before.
    later_keys: ClassVar[tuple[str, ...]] = ()

    def identity(self) -> dict[str, Any]:
        """The values that name a model or a training. A new key at its default changes no name."""
        fields = type(self).model_fields
        unused = {key for key in self.later_keys if getattr(self, key) == fields[key].default}
        return self.model_dump(exclude=unused)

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
