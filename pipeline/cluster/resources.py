"""What a step asks of its machine, from `--resources STEP KEY=VALUE,...`."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from keras_transformer.config.section import keyword_error
from keras_transformer.errors import InputError

Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Resources(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cpu: Amount | None = None
    memory: Amount | None = None  # In GB.
    gpus: int = Field(default=0, ge=0)
    # Kubernetes' name for the resource. On Vertex AI, a type such as NVIDIA_L4.
    accelerator: str = Field(default="nvidia.com/gpu", min_length=1)

    @classmethod
    def parse(cls, step: str, text: str) -> "Resources":
        try:
            found = cls.model_validate(dict(each.partition("=")[::2] for each in text.split(",")))
        except ValidationError as error:
            keys = ", ".join(cls.model_fields)
            raise InputError(
                f"--resources {step}: {keyword_error(error)} It takes {keys}."
            ) from None
        if "accelerator" in found.model_fields_set and not found.gpus:
            raise InputError(f"--resources {step}: accelerator has no effect without gpus.")
        return found

    def as_spec(self) -> dict[str, Any]:
        """Newer platforms read the fields that are strings, and older ones those that are not."""
        spec: dict[str, Any] = {}
        for name, amount, unit in ("cpu", self.cpu, ""), ("memory", self.memory, "G"):
            for bound in ("Request", "Limit") if amount else ():
                spec[f"{name}{bound}"] = amount
                spec[f"resource{name.title()}{bound}"] = f"{amount:g}{unit}"
        if self.gpus:
            kind, count = self.accelerator, str(self.gpus)
            newer = {"resourceType": kind, "resourceCount": count}
            spec["accelerator"] = {"type": kind, "count": count, **newer}
        return spec
