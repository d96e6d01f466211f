"""Whether a model may replace the one that is served."""

from typing import NamedTuple

from keras_transformer.config.settings import GateSettings


class Verdict(NamedTuple):
    blessed: bool
    reason: str


def judge(candidate: float, served: float | None, settings: GateSettings) -> Verdict:
    """Both BLEU scores are on today's validation set. `served` is None before the first release."""
    ours = f"validation BLEU {candidate:.2f}"
    if candidate < settings.min_bleu:
        return Verdict(False, f"{ours} is under gate.min_bleu = {settings.min_bleu:g}")
    if served is None:
        return Verdict(True, f"{ours} meets gate.min_bleu = {settings.min_bleu:g}")
    if candidate < served - settings.max_drop:
        return Verdict(
            False,
            f"{ours} is {served - candidate:.2f} below the served model's {served:.2f}, "
            f"and gate.max_drop = {settings.max_drop:g}",
        )
    return Verdict(True, f"{ours} against the served model's {served:.2f}")
