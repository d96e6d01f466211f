"""Whether a model may replace the one that is served."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from keras_transformer.config.settings import GateSettings
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.evaluation.metric import Metric
from keras_transformer.evaluation.tally import Tally

SIGNIFICANCE = 0.05


class Verdict(NamedTuple):
    blessed: bool
    reason: str


class Rival(NamedTuple):
    """The served model on today's validation set."""

    tally: Tally
    p_value: float  # Of its difference from the candidate.


def judge(
    candidate: Mapping[str, Tally], served: Rival | None, settings: GateSettings, metric: Metric
) -> Verdict:
    """`candidate` has `validation` and each named set. `served` is None before a first release."""
    floors, ours = settings.floors(metric.key), candidate["validation"]
    objections = [
        f"{name} {metric.name} {score:.2f} is under {setting} = {floor:g}"
        for name, (setting, floor) in floors.items()
        if (score := candidate[name].score(metric)) < floor
    ]
    summary = f"validation {metric.name} {ours.score(metric):.2f}"
    if served is None:
        setting, floor = floors["validation"]
        summary += f" meets {setting} = {floor:g}"
    else:
        theirs = served.tally.score(metric)
        objections += (
            f"{summary} {objection}"
            for objection in _lower_score(ours.score(metric), theirs, served.p_value, settings)
        )
        objections += _more_faults(ours, served.tally, settings)
        summary += (
            f" against the served model's {theirs:.2f} "
            f"({ours.score(metric) - theirs:+.2f}, p = {served.p_value:.3f})"
        )
    return Verdict(not objections, "; ".join(objections) or summary)


def _lower_score(ours: float, theirs: float, p: float, settings: GateSettings) -> Iterator[str]:
    served = f"the served model's {theirs:.2f} (p = {p:.3f})"
    if ours < theirs - settings.max_drop:
        yield f"is {theirs - ours:.2f} below {served}, and gate.max_drop = {settings.max_drop:g}"
    elif settings.require_gain and not (ours > theirs and p < SIGNIFICANCE):
        yield f"is no significant gain on {served}, and gate.require_gain is on"


def _more_faults(ours: Tally, theirs: Tally, settings: GateSettings) -> Iterator[str]:
    sentences = ours.counts["sentences"]
    for fault in FAULTS:
        before, after = theirs.counts[fault], ours.counts[fault]
        if (after - before) / sentences > settings.max_fault_rise:
            yield (
                f"{fault} outputs rise from {before:,} to {after:,} of {sentences:,}, "
                f"and gate.max_fault_rise = {settings.max_fault_rise:g}"
            )
