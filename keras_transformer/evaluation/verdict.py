"""What the gate concludes."""

from typing import Literal

from pydantic import BaseModel

Rule = Literal[
    "withdrawn",
    "blind_metric",
    "floor",
    "drop",
    "no_gain",
    "regression",
    "fault_ceiling",
    "fault_rise",
    "conversion",
    "quantization",
]


class Reason(BaseModel):
    """Why a model is refused."""

    rule: Rule
    message: str


class Verdict(BaseModel):
    reasons: list[Reason]  # If there are none, the model is blessed.
    summary: str  # The scores against the baseline, whether or not the model is blessed.
    caveats: list[str] = []  # What the gate could not judge.

    @property
    def blessed(self) -> bool:
        return not self.reasons

    def __str__(self) -> str:
        return "; ".join(reason.message for reason in self.reasons) or self.summary
