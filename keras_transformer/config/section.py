"""What every table of the config has in common."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from keras_transformer.errors import InputError


def keyword_error(error: ValidationError) -> InputError:
    """The one-line error for a bad setting that a Python caller passed by keyword."""
    # A misspelt key often causes the other problems, so it comes first.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return InputError(f"There is no setting {key}.")
    if problem["type"] == "missing":
        return InputError(f"{key} is missing.")
    if problem["type"] == "value_error":
        return InputError(f"{key}: {problem['ctx']['error']}.".removeprefix(": "))
    return InputError(f"{key} = {problem['input']!r:.80}: {problem['msg'].removeprefix('Input ')}.")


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
