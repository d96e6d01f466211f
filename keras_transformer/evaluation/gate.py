"""Whether a model may replace the one that is served."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from keras_transformer.config.settings import GateSettings
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.evaluation.metric import Metric
from keras_transformer.evaluation.totals import ScoredRow, ScoreTotals
from keras_transformer.text.terms import Terms

SIGNIFICANCE = 0.05
ZERO = 0.005  # A lower score is shown as 0.00.


class GateDecision(NamedTuple):
    blessed: bool
    reason: str


class Baseline(NamedTuple):
    """The served model on today's validation set or, before a first release, the base model."""

    totals: ScoreTotals
    p_values: Mapping[str, float]  # Of its difference from the candidate, by each metric's key.
    role: str = "served"  # Or "base".


def judge(
    candidate: Mapping[str, ScoreTotals],
    served: Baseline | None,
    ceiling: float,
    settings: GateSettings,
    metrics: Sequence[Metric],
    converted: ScoreTotals | None = None,
) -> GateDecision:
    """Blesses the candidate, or gives every reason not to.

    Args:
        candidate: Its totals on `validation`, and on each named set.
        served: None if nothing is served, and the candidate was not fine-tuned.
        ceiling: What the validation references score against themselves, by the first metric.
        settings: The floors, and how much worse a release may be.
        metrics: The one that decides comes first.
        converted: The totals on `validation` of the candidate's CTranslate2 model, if it has one.
    """
    ours, first = candidate["validation"], metrics[0]
    objections = [
        *_blind_metric(ours, served, ceiling, metrics),
        *_under_floors(candidate, settings, metrics),
    ]
    if served is None:
        setting, floor = settings.floors(first.key)["validation"]
        summary = f"{first.name} {ours.score(first):.2f} meets {setting} = {floor:g}"
    else:
        objections += _lower_scores(ours, served, settings, metrics)
        objections += _more_faults(ours, served.totals, settings)
        summary = ", ".join(_compared(ours, served, metric) for metric in metrics)
    if converted:
        objections += _lost_in_conversion(ours, converted, settings, metrics)
        summary += f", and {first.name} {converted.score(first):.2f} in CTranslate2"
    return GateDecision(not objections, "; ".join(objections) or f"validation {summary}")


def _blind_metric(
    ours: ScoreTotals, served: Baseline | None, ceiling: float, metrics: Sequence[Metric]
) -> Iterator[str]:
    """A score that is 0 whatever the model does would let any model through."""
    first, *others = metrics
    if ceiling < ZERO:
        why = "the references themselves score 0.00"
    elif served and max(ours.score(first), served.totals.score(first)) < ZERO:
        why = f"both this model and the {served.role} one score 0.00"
    else:
        return
    advice = f'. Set gate.metric = "{others[0].key}", or check gate.tokenizer' if others else ""
    yield f"{first.name} cannot tell models apart on validation, where {why}{advice}"


def _under_floors(
    candidate: Mapping[str, ScoreTotals], settings: GateSettings, metrics: Sequence[Metric]
) -> Iterator[str]:
    for metric in metrics:
        for name, (setting, floor) in settings.floors(metric.key).items():
            if (score := candidate[name].score(metric)) < floor:
                yield f"{name} {metric.name} {score:.2f} is under {setting} = {floor:g}"


def _lower_scores(
    ours: ScoreTotals, served: Baseline, settings: GateSettings, metrics: Sequence[Metric]
) -> Iterator[str]:
    """Any fall in the first metric counts, and in the others one that is not chance."""
    for metric in metrics:
        now, before = ours.score(metric), served.totals.score(metric)
        p_value, decides = served.p_values[metric.key], metric is metrics[0]
        significant = p_value < SIGNIFICANCE
        subject = f"validation {metric.name} {now:.2f}"
        theirs = f"the {served.role} model's {before:.2f} (p = {p_value:.3f})"
        if now < before - settings.max_drop and (decides or significant):
            allowed = f"gate.max_drop = {settings.max_drop:g}"
            yield f"{subject} is {before - now:.2f} below {theirs}, and {allowed}"
        elif decides and settings.require_gain and not (now > before and significant):
            yield f"{subject} is no significant gain on {theirs}, and gate.require_gain is on"


def _more_faults(ours: ScoreTotals, theirs: ScoreTotals, settings: GateSettings) -> Iterator[str]:
    sentences = ours.counts["sentences"]
    for fault in FAULTS:
        before, after = theirs.counts[fault], ours.counts[fault]
        if (after - before) / sentences > settings.max_fault_rise:
            outputs = f"outputs with {fault}" if " " in fault else f"{fault} outputs"
            yield (
                f"{outputs} rise from {before:,} to {after:,} of {sentences:,}, "
                f"and gate.max_fault_rise = {settings.max_fault_rise:g}"
            )


def _lost_in_conversion(
    ours: ScoreTotals, converted: ScoreTotals, settings: GateSettings, metrics: Sequence[Metric]
) -> Iterator[str]:
    for metric in metrics:
        before, after = ours.score(metric), converted.score(metric)
        if after < before - settings.max_ctranslate2_drop:
            yield (
                f"validation {metric.name} {after:.2f} in CTranslate2 is {before - after:.2f} "
                f"below the SavedModel's {before:.2f}, "
                f"and gate.max_ctranslate2_drop = {settings.max_ctranslate2_drop:g}"
            )


def _compared(ours: ScoreTotals, served: Baseline, metric: Metric) -> str:
    now, before = ours.score(metric), served.totals.score(metric)
    return (
        f"{metric.name} {now:.2f} against the {served.role} model's {before:.2f} "
        f"({now - before:+.2f}, p = {served.p_values[metric.key]:.3f})"
    )


class MandatedTerms:
    """`served` is the served model's glossary, or the candidate's again if none is served."""

    def __init__(self, candidate: Mapping[str, str], served: Mapping[str, str]) -> None:
        self._terms = [Terms(each) for each in (candidate, served)]

    def is_fair(self, rows: Sequence[ScoredRow]) -> list[bool]:
        """Whether both models must write the same terms, and the reference has them too."""
        ours, theirs = (each.find([row.source for row in rows]) for each in self._terms)
        return [
            terms == others and all(term.casefold() in row.reference.casefold() for term in terms)
            for row, terms, others in zip(rows, ours, theirs, strict=True)
        ]
