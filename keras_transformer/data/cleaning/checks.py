"""Whether a cleaned corpus is fit to train on. CorpusGate, `check` and `train` all ask here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from keras_transformer.data.cleaning.profile import Profile
from keras_transformer.data.cleaning.rejects import describe_counts, describe_dropped, dropped
from keras_transformer.errors import InputError

MIN_TRAINING_PAIRS = 10


def vet_corpus(
    counts: Mapping[str, int],
    splits: Sequence[str],
    read_split: Callable[[str], Iterable[tuple[str, str]]],
    max_dropped_share: float,
    rejects: Path,
    served_profile: Path | None,
) -> tuple[Profile, list[str]]:
    """Refuses a corpus that lost too many pairs, has too few, or has its languages swapped.

    Returns the training split's profile, and how it has drifted from the served model's.
    """
    require_few_dropped(counts, max_dropped_share, rejects)
    require_enough_pairs(counts, splits)
    training, validation = (
        Profile.of(read_split(split), counts[split]) for split in ("train", "validation")
    )
    training.require_unswapped(validation, "the validation split")
    if served_profile is None or not served_profile.exists():
        return training, []
    earlier = Profile.read(served_profile)
    training.require_unswapped(earlier, "the served model's corpus")
    return training, list(training.drift_from(earlier))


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
