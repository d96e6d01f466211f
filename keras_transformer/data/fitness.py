"""Limits below which a corpus is not worth training on."""

from collections.abc import Mapping, Sequence

from keras_transformer.data.counts import describe_counts, describe_dropped, dropped
from keras_transformer.errors import InputError

MIN_TRAINING_PAIRS = 10


def require_few_dropped(counts: Mapping[str, int], max_share: float, rejects: object) -> None:
    if sum(dropped(counts).values()) > max_share * sum(counts.values()):
        raise InputError(
            f"{describe_dropped(counts)}, which is more than clean.max_dropped_share = "
            f"{max_share:g}. {rejects} lists them."
        )


def require_enough_pairs(counts: Mapping[str, int], splits: Sequence[str]) -> None:
    if counts.get("train", 0) < MIN_TRAINING_PAIRS:
        raise InputError(
            f"Training takes at least {MIN_TRAINING_PAIRS} pairs, and the corpus gives "
            f"{describe_counts(counts)}."
        )
    for split in splits:
        if not counts.get(split):
            raise InputError(
                f"No pair fell to the {split} split. "
                f"Raise data.held_out_share, or name its files in data.{split}."
            )
