"""Whether a model may replace the one that is served."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from keras_transformer.config.settings import GateSettings
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.evaluation.tally import Tally

SIGNIFICANCE = 0.05


class Verdict(NamedTuple):
    blessed: bool
    reason: str


class Rival(NamedTuple):
    """The served model on today's validation set."""

    tally: Tally
    p_value: float  # Of its difference from the candidate.


def judge(candidate: Mapping[str, Tally], served: Rival | None, settings: GateSettings) -> Verdict:
    """`candidate` has `validation` and each named set. `served` is None before a first release."""
    ours = candidate["validation"]
    objections = list(_under_floors(candidate, settings))
    if served is None:
        summary = (
            f"validation BLEU {ours.bleu.score:.2f} meets gate.min_bleu = {settings.min_bleu:g}"
        )
    else:
        theirs = served.tally.bleu.score
        summary = (
            f"validation BLEU {ours.bleu.score:.2f} against the served model's {theirs:.2f} "
            f"({ours.bleu.score - theirs:+.2f}, p = {served.p_value:.3f})"
        )
        objections += _worse_than_served(ours, served, settings)
    return Verdict(not objections, "; ".join(objections) or summary)


def _under_floors(candidate: Mapping[str, Tally], settings: GateSettings) -> Iterator[str]:
    floors = {name: (f"gate.sets.{name}", each.min_bleu) for name, each in settings.sets.items()}
    for name, (table, floor) in {"validation": ("gate", settings.min_bleu), **floors}.items():
        if (bleu := candidate[name].bleu.score) < floor:
            yield f"{name} BLEU {bleu:.2f} is under {table}.min_bleu = {floor:g}"


def _worse_than_served(ours: Tally, served: Rival, settings: GateSettings) -> Iterator[str]:
    bleu, theirs, p = ours.bleu.score, served.tally.bleu.score, f"(p = {served.p_value:.3f})"
    if bleu < theirs - settings.max_drop:
        yield (
            f"validation BLEU {bleu:.2f} is {theirs - bleu:.2f} below the served model's "
            f"{theirs:.2f} {p}, and gate.max_drop = {settings.max_drop:g}"
        )
    elif settings.require_gain and not (bleu > theirs and served.p_value < SIGNIFICANCE):
        yield (
            f"validation BLEU {bleu:.2f} is no significant gain on the served model's "
            f"{theirs:.2f} {p}, and gate.require_gain is on"
        )
    sentences = ours.counts["sentences"]
    for fault in FAULTS:
        before, after = served.tally.counts[fault], ours.counts[fault]
        if (after - before) / sentences > settings.max_fault_rise:
            yield (
                f"{fault} outputs rise from {before:,} to {after:,} of {sentences:,}, "
                f"and gate.max_fault_rise = {settings.max_fault_rise:g}"
            )
