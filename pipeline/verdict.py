"""How a run ended, and why. The screen and the report say the same."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from tfx.types import Artifact

from components.artifacts import is_skipped, read_summary
from keras_transformer.workdir import Workdir
from pipeline.history import Execution
from serving.history import read_history
from serving.versions import list_versions


class Verdict(NamedTuple):
    outcome: Literal["released", "refused", "unchanged", "stopped"]
    reasons: list[str]
    version: int | None  # The one that holds this run's model.
    served: int | None  # When the run ended.

    @property
    def serving(self) -> str:
        if self.served is None:
            return "Nothing is served."
        verb = "is now" if self.outcome == "released" else "stays"
        return f"Version {self.served} {verb} served."


def is_refusal(artifact: Artifact) -> bool:
    return artifact.get_custom_property("blessed") == 0 and not is_skipped(artifact)


def finished_verdict(executions: Mapping[str, Execution], workdir: Workdir) -> Verdict:
    gate, validator = (
        executions[name].outputs["blessing"] for name in ("BleuEvaluator", "ServingValidator")
    )
    states = {release.version: release.state for release in read_history(workdir.versions)}
    served, earlier = max(states, default=None), gate.get_int_custom_property("released_as") or None
    if refusals := [read_summary(each) for each in (gate, validator) if is_refusal(each)]:
        return Verdict("refused", "; ".join(refusals).split("; "), earlier, served)
    if earlier:
        withdrawn = ", and withdrawn" if states[earlier] == "withdrawn" else ""
        reason = f"This model was already released, as version {earlier}{withdrawn}"
        return Verdict("unchanged", [reason], earlier, served)
    reasons = [read_summary(gate), f"the SavedModel {read_summary(validator)}"]
    return Verdict("released", reasons, served, served)


def stopped_verdict(cause: str, workdir: Workdir) -> Verdict:
    served = max(list_versions(workdir.versions), default=None)
    return Verdict("stopped", [cause.rstrip(".")], None, served)
