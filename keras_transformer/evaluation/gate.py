"""The rules by which a model may replace the one that is served."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scipy.stats import binomtest

from keras_transformer.config.settings import GateSettings
from keras_transformer.evaluation.faults import CEILINGS, STRAY, describe_fault
from keras_transformer.evaluation.metric import EvaluationSet, Metric
from keras_transformer.evaluation.scored_set import ScoredSet, limit_for_bootstrap
from keras_transformer.evaluation.verdict import Reason, Rule, Verdict

SIGNIFICANCE = 0.05
# Stricter, because a dozen faults are tested on each set, and any retraining moves some of them.
# Stray characters seldom appear by chance, so three new ones are significant.
FAULT_SIGNIFICANCE, STRAY_SIGNIFICANCE = 0.01, 0.15
MIN_NONZERO_SCORE = 0.005  # A lower score prints as 0.00.
# If a smaller share of a set's rows is comparable, the whole set is used.
MIN_JUDGED_SHARE = 0.1


class Comparison(NamedTuple):
    """The rows of the candidate (`ours`) and of another model (`theirs`) for the same pairs."""

    ours: ScoredSet
    theirs: ScoredSet
    their_name: str  # For messages, as in "the served model".

    def comparable(self, min_sentences: int) -> "Comparison":
        """Drops the rows that would favour either model, unless too few would remain.

        A glossary term is the user's choice, so both models must require the same terms, and the
        reference must have them. A sentence that the other model was trained on inflates its score.
        """
        comparable = [
            list(ours.terms) == list(theirs.terms)
            and all(term.casefold() in ours.reference.casefold() for term in ours.terms)
            and not theirs.was_trained_on
            for ours, theirs in zip(self.ours.rows, self.theirs.rows, strict=True)
        ]
        if sum(comparable) < max(min_sentences, MIN_JUDGED_SHARE * len(comparable)):
            return self
        return self._replace(
            ours=self.ours.select(comparable), theirs=self.theirs.select(comparable)
        )

    def score_drop(self, metric: Metric) -> float:
        return self.theirs.score(metric) - self.ours.score(metric)

    def p_value(self, metric: Metric) -> float:
        theirs, ours = (limit_for_bootstrap(each.rows) for each in (self.theirs, self.ours))
        outputs = [row.scored_text for row in theirs], [row.scored_text for row in ours]
        return metric.resample(*outputs, EvaluationSet.of(ours)).p_value


@dataclass(frozen=True)
class Evidence:
    candidate: Mapping[str, ScoredSet]  # On `validation`, and on each of `gate.sets`.
    # The served model's rows or, before a first release, the base model's. It may be empty.
    baseline: Mapping[str, ScoredSet] = field(default_factory=dict)
    is_served: bool = True  # Whether the baseline is the served model, and not the base model.
    # For each set that earlier versions passed, the candidate against the best of those versions.
    earlier: Mapping[str, Comparison] = field(default_factory=dict)
    converted: ScoredSet | None = None  # The candidate's CTranslate2 model, on `validation`.
    unquantized: ScoredSet | None = None  # An int8 candidate's float32 weights, on `validation`.
    withdrawn_as: int | None = None  # The withdrawn version that has the candidate's weights.
    is_fine_tuned: bool = False

    def comparison(self, name: str) -> Comparison:
        """Without a baseline, the candidate is compared with itself."""
        their_name = "the served model" if self.is_served else "the base model"
        ours = self.candidate[name]
        return Comparison(ours, self.baseline.get(name, ours), their_name)


class Gate:
    """The first of `metrics` is the primary one."""

    def __init__(
        self, evidence: Evidence, settings: GateSettings, metrics: Sequence[Metric]
    ) -> None:
        self._evidence, self._settings, self._metrics = evidence, settings, metrics
        # By set name: the rows on which scores are compared.
        self.comparable = {
            name: evidence.comparison(name).comparable(settings.min_sentences)
            for name in evidence.candidate
        }
        self._earlier = {
            name: each.comparable(settings.min_sentences) for name, each in evidence.earlier.items()
        }
        self._validation = self.comparable["validation"]
        # The names in `gate.sets` that have enough sentences to compare with the baseline.
        self._compared = [
            name
            for name, theirs in evidence.baseline.items()
            if name != "validation" and theirs.distinct_sources >= settings.min_sentences
        ]
        # Of the difference between candidate and baseline on validation, by metric key.
        self.p_values = {
            metric.key: self._validation.p_value(metric) for metric in metrics if evidence.baseline
        }

    def judge(self) -> Verdict:
        """Gives every reason to refuse the candidate, and not only the first."""
        rules = (
            self._withdrawal,
            self._blind_metric,
            self._floors,
            self._validation_drop,
            self._regressions,
            self._faults,
            self._conversion,
            self._quantization,
        )
        reasons = [reason for rule in rules for reason in rule()]
        return Verdict(reasons=reasons, summary=self._summary(), caveats=list(self._caveats()))

    def _withdrawal(self) -> Iterator[Reason]:
        if version := self._evidence.withdrawn_as:
            message = (
                f"it has the weights of version {version}, which a rollback has withdrawn "
                f"(while that version exists, `rollback --to {version}` takes this back)"
            )
            yield Reason(rule="withdrawn", message=message)

    def _blind_metric(self) -> Iterator[Reason]:
        """Refuses a metric that is 0 whatever the model does, since any model would pass it."""
        (first, *others), (ours, theirs, their_name) = self._metrics, self._validation
        data = EvaluationSet.of(limit_for_bootstrap(ours.rows))
        if first.score(data.references[0], data) < MIN_NONZERO_SCORE:
            why = "the references themselves score 0.00"
        elif (
            self._evidence.baseline
            and max(ours.score(first), theirs.score(first)) < MIN_NONZERO_SCORE
        ):
            why = f"both this model and {their_name} score 0.00"
        else:
            return
        advice = f'. Set gate.metric = "{others[0].key}", or check gate.tokenizer' if others else ""
        message = f"{first.name} cannot tell models apart on validation, where {why}{advice}"
        yield Reason(rule="blind_metric", message=message)

    def _floors(self) -> Iterator[Reason]:
        for metric in self._metrics:
            for name, (setting, floor) in self._settings.floors(metric.key).items():
                if (score := self.comparable[name].ours.score(metric)) < floor:
                    message = f"{name} {metric.name} {score:.2f} is under {setting} = {floor:g}"
                    yield Reason(rule="floor", message=message)

    def _validation_drop(self) -> Iterator[Reason]:
        """A drop over `max_drop` refuses: in a secondary metric, only if it is significant."""
        settings, (ours, theirs, their_name) = self._settings, self._validation
        for metric in self._metrics if self._evidence.baseline else ():
            now, before = ours.score(metric), theirs.score(metric)
            p_value, is_primary = self.p_values[metric.key], metric is self._metrics[0]
            significant = p_value < SIGNIFICANCE
            subject = f"validation {metric.name} {now:.2f}"
            other = f"{their_name}'s {before:.2f} (p = {p_value:.3f})"
            if now < before - settings.max_drop and (is_primary or significant):
                allowed = f"gate.max_drop = {settings.max_drop:g}"
                message = f"{subject} is {before - now:.2f} below {other}, and {allowed}"
                yield Reason(rule="drop", message=message)
            elif is_primary and settings.require_gain and not (now > before and significant):
                message = (
                    f"{subject} is no significant gain on {other}, and gate.require_gain is on"
                )
                yield Reason(rule="no_gain", message=message)

    def _regressions(self) -> Iterator[Reason]:
        settings, metric = self._settings, self._metrics[0]
        validation = {row[:2] for row in self._evidence.candidate["validation"].rows}
        compared = {name: self.comparable[name] for name in self._compared}
        for name, (ours, theirs, their_name) in (compared | self._earlier).items():
            setting, allowed = "gate.max_regression", settings.max_regression
            # If the current validation split contains the set, `max_drop` is allowed too.
            is_current = validation.issuperset(row[:2] for row in ours.rows)
            if is_current and settings.max_drop > allowed:
                setting, allowed = "gate.max_drop", settings.max_drop
            now, before = ours.score(metric), theirs.score(metric)
            if now < before - allowed:
                message = (
                    f"{name} {metric.name} {now:.2f} is {before - now:.2f} below "
                    f"{their_name}'s {before:.2f}, and {setting} = {allowed:g}"
                )
                if name in self._evidence.earlier and not is_current:
                    message += " (if that set no longer counts, name it in gate.retired_sets)"
                yield Reason(rule="regression", message=message)

    def _faults(self) -> Iterator[Reason]:
        """Faults are counted on all rows, comparable or not, since no glossary excuses them."""
        evidence = self._evidence
        for name in evidence.candidate:
            served = evidence.baseline.get(name) if evidence.is_served else None
            yield from self._over_ceilings(name, evidence.candidate[name], served)
        if evidence.baseline:
            yield from self._fault_rises("validation", evidence.comparison("validation"))
        for name in self._compared:
            yield from self._fault_rises(name, evidence.comparison(name))
        # The current sets were checked above, against the served model.
        current_sources = {row.source for each in evidence.candidate.values() for row in each.rows}
        for name, comparison in evidence.earlier.items():
            if not current_sources.issuperset(row.source for row in comparison.ours.rows):
                yield from self._fault_rises(name, comparison)

    def _over_ceilings(
        self, name: str, ours: ScoredSet, served: ScoredSet | None
    ) -> Iterator[Reason]:
        """A fault over its ceiling is excused if the served model has it at least as often."""
        counts, excused = ours.fault_counts, served.fault_counts if served else {}
        for fault, ceiling in CEILINGS.items():
            share = ceiling + (self._settings.max_fault_rise or 0)
            if counts[fault] > max(math.ceil(share * len(ours)), excused.get(fault, 0)):
                message = (
                    f"{name} has {counts[fault]:,} {describe_fault(fault)} of {len(ours):,}, "
                    f"over that fault's ceiling of {share:.0%}"
                )
                yield Reason(rule="fault_ceiling", message=message)

    def _fault_rises(self, name: str, comparison: Comparison) -> Iterator[Reason]:
        (ours, theirs, their_name), allowed = comparison, self._settings.max_fault_rise
        rows = list(zip(ours.faults, theirs.faults, strict=True))
        for fault in CEILINGS:
            before, after = theirs.fault_counts[fault], ours.fault_counts[fault]
            if after <= before:
                continue
            if allowed is None:
                # McNemar's exact test: by chance, a row would lose the fault as often as gain it.
                new = sum(fault in now and fault not in then for now, then in rows)
                changed = 2 * new - (after - before)
                p_value = binomtest(new, changed, alternative="greater").pvalue
                is_refused = p_value < (
                    STRAY_SIGNIFICANCE if fault == STRAY else FAULT_SIGNIFICANCE
                )
                why = f" (p = {p_value:.3f})"
            else:
                is_refused = (after - before) / len(ours) > allowed
                why = f", and gate.max_fault_rise = {allowed:g}"
            if is_refused:
                message = (
                    f"on {name}, {describe_fault(fault)} rise from {their_name}'s {before:,} "
                    f"to {after:,} of {len(ours):,}{why}"
                )
                yield Reason(rule="fault_rise", message=message)

    def _conversion(self) -> Iterator[Reason]:
        if converted := self._evidence.converted:
            whole = Comparison(converted, self._evidence.candidate["validation"], "the SavedModel")
            yield from self._loss_in("CTranslate2", whole, "conversion", "max_ctranslate2_drop")

    def _quantization(self) -> Iterator[Reason]:
        if unquantized := self._evidence.unquantized:
            whole = Comparison(self._evidence.candidate["validation"], unquantized, "float32")
            yield from self._loss_in("int8", whole, "quantization", "max_quantization_drop")

    def _loss_in(self, form: str, whole: Comparison, rule: Rule, key: str) -> Iterator[Reason]:
        """Compares two forms of the same weights. `key` names the setting that limits the loss."""
        allowed = getattr(self._settings, key)
        ours, theirs, their_name = whole.comparable(self._settings.min_sentences)
        for metric in self._metrics:
            before, after = theirs.score(metric), ours.score(metric)
            if after < before - allowed:
                message = (
                    f"validation {metric.name} {after:.2f} in {form} is {before - after:.2f} "
                    f"below {their_name}'s {before:.2f}, and gate.{key} = {allowed:g}"
                )
                yield Reason(rule=rule, message=message)
        yield from self._over_ceilings(f"validation in {form}", whole.ours, whole.theirs)
        yield from self._fault_rises(f"validation in {form}", whole)

    def _summary(self) -> str:
        evidence, first, (ours, theirs, their_name) = (
            self._evidence,
            self._metrics[0],
            self._validation,
        )
        setting, floor = self._settings.floors(first.key)["validation"]
        parts = [
            f"{metric.name} {ours.score(metric):.2f} "
            f"against {their_name}'s {theirs.score(metric):.2f} "
            f"({ours.score(metric) - theirs.score(metric):+.2f}, "
            f"p = {self.p_values[metric.key]:.3f})"
            for metric in self._metrics
            if evidence.baseline
        ] or [f"{first.name} {ours.score(first):.2f} meets {setting} = {floor:g}"]
        if evidence.unquantized:
            parts.append(f"{first.name} {evidence.unquantized.score(first):.2f} before int8")
        if evidence.converted:
            parts.append(f"and {first.name} {evidence.converted.score(first):.2f} in CTranslate2")
        summary = f"validation {', '.join(parts)}"
        if excluded := len(evidence.candidate["validation"]) - len(ours):
            summary += (
                f" (apart from {excluded:,} validation sentences that were unfair to judge by)"
            )
        for name in self._compared:
            summary += f"; {name} {first.name} {0 - self.comparable[name].score_drop(first):+.2f}"
        if evidence.earlier:
            worst = max(comparison.score_drop(first) for comparison in self._earlier.values())
            summary += f"; at worst {0 - worst:+.2f} on the sets of earlier versions"
        return summary

    def _caveats(self) -> Iterator[str]:
        evidence, compared = self._evidence, self._compared
        for name, (_, theirs, their_name) in self.comparable.items():
            if seen := sum(row.was_trained_on for row in theirs.rows):
                yield (
                    f"{their_name.capitalize()} was trained on {seen:,} of the {len(theirs):,} "
                    f"sentences of {name}, which flatters its score. They are left out once "
                    "gate.min_sentences others remain: add some, or lower that."
                )
        for name in sorted(evidence.baseline.keys() - {"validation", *compared}):
            yield (
                f"gate.sets.{name} has fewer than gate.min_sentences = "
                f"{self._settings.min_sentences} sentences, so only its floors were applied."
            )
        if evidence.is_fine_tuned and not compared:
            yield (
                "No general text was judged, so it is unknown how much of that this model has "
                "forgotten. Name some in gate.sets."
            )
