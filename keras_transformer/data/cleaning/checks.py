"""What a cleaned corpus must have to be trained on, and how much noise is left in it."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from more_itertools import ilen, unique_everseen

from keras_transformer.data.cleaning.filters import FILTER_REASONS, Filters, near_duplicate_key
from keras_transformer.data.cleaning.overlap import near_copy_hash
from keras_transformer.data.cleaning.profile import SAMPLE_PAIRS
from keras_transformer.data.cleaning.rejects import describe_counts, describe_dropped, dropped
from keras_transformer.data.reading.rows import DraftRow
from keras_transformer.data.reading.spans import LEARNED_SUFFIX
from keras_transformer.errors import InputError

MIN_TRAINING_PAIRS = 10
_FIRST_PAIRS = 20_000
_FILTERED_PAIRS = 3000
_MIN_NOISY_PAIRS = 5
_NUMBER = re.compile(r"\d+")
# What is said of each reason's pairs, and the share of them from which it is said.
_NOISE = {
    "mojibake": ("have garbled characters", 0.005),
    "language": ("have a side in another language", 0.02),
    "misaligned": ("are not translations, or have their words out of order", 0.03),
    "near_duplicate": ("nearly repeat an earlier pair", 0.05),
}


class TrainingSample(NamedTuple):
    """All that the checks need of the training pairs, from one pass over them."""

    drawn: list[tuple[str, str]]
    first: list[tuple[str, str]]  # A random draw would seldom hold both of two near-duplicates.

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]], count: int) -> "TrainingSample":
        rng = np.random.default_rng(0)
        chosen = set(rng.choice(count, min(count, SAMPLE_PAIRS), replace=False).tolist())
        sample = cls([], [])
        for number, pair in enumerate(pairs):
            if number in chosen:
                sample.drawn.append(pair)
            if number < _FIRST_PAIRS:
                sample.first.append(pair)
        return sample


def require_evidence(validation_pairs: Iterable[tuple[str, str]], min_sentences: int) -> None:
    """For a run whose model will be compared with another. Near copies are no further evidence."""
    distinct = unique_everseen(near_copy_hash(source) for source, _ in validation_pairs)
    if (count := ilen(itertools.islice(distinct, min_sentences))) < min_sentences:
        raise InputError(
            f"The validation split has {count:,} different sentences, and training has too few "
            f"to spare. It takes gate.min_sentences = {min_sentences:,} to tell whether a model "
            "is worse than the served or the base one. Add pairs."
        )


def noise_warnings(
    sample: TrainingSample, source: str, target: str, drop: Collection[str]
) -> list[str]:
    """Of the noise in a corpus of translations that `drop` leaves in."""
    unused = [reason for reason in FILTER_REASONS if reason not in drop]
    pairs = sample.drawn[:: len(sample.drawn) // _FILTERED_PAIRS + 1]
    filters = Filters.learn(pairs, source, target, unused, rough=True)
    reasons = filters.reasons(pairs)
    found = {reason: (reasons.count(reason), len(pairs)) for reason in unused}
    if "near_duplicate" not in drop:
        distinct = set(sample.first)
        # Pairs that differ in their numbers, as in any table or manual, are no cause for alarm.
        keys = {(near_duplicate_key(*pair), *_NUMBER.findall(pair[0])) for pair in distinct}
        found["near_duplicate"] = len(distinct) - len(keys), len(sample.first)
    shares = {
        reason: count / total
        for reason, (count, total) in found.items()
        if count >= max(_MIN_NOISY_PAIRS, _NOISE[reason][1] * total)
    }
    warnings = [_describe_noise(shares)] if shares else []
    return warnings + [f"{doubt} Check the files and their columns." for doubt in filters.doubts]


def _describe_noise(shares: Mapping[str, float]) -> str:
    found = "; ".join(f"{share:.1%} {_NOISE[reason][0]}" for reason, share in shares.items())
    names = ", ".join(f'"{reason}"' for reason in shares)
    return f"In a sample of the training pairs, {found}. To drop them, add {names} to clean.drop."


def require_few_dropped(
    counts: Mapping[str, int], max_share: float, rejects: object, where: str = ""
) -> None:
    # A draft was never a pair, and a job that is half done is no sign of a wrong setting.
    # Nor is a pair that was corrected since.
    counts = {key: n for key, n in counts.items() if key not in (DraftRow.reason, "replaced")}
    if sum(dropped(counts).values()) > max_share * sum(counts.values()):
        raise InputError(
            f"{where}{describe_dropped(counts)}, which is more than clean.max_dropped_share = "
            f"{max_share:g}.{f' {rejects} lists them.' if rejects else ''}"
        )


def require_pairs_of_each_corpus(
    counts_by_corpus: Mapping[str, Mapping[str, int]],
    max_share: float,
    rejects: object,
    spans: str | None,
) -> None:
    """The total would hide the loss of a small corpus, which may have a large weight.

    `spans` names the corpus of an incremental run, which has checked each span by itself.
    """
    for name, counts in counts_by_corpus.items() if len(counts_by_corpus) > 1 else ():
        if name.removesuffix(LEARNED_SUFFIX) == spans:
            continue
        where = f"data.corpora.{name}" if name else "data.dir"
        if not (counts.get("train") or counts.get("replaced")):
            raise InputError(
                f"{where} gives no pair to train on: {describe_counts(counts)}. See {rejects}."
            )
        require_few_dropped(counts, max_share, rejects, f"In {where}, ")


def require_enough_pairs(counts: Mapping[str, int]) -> None:
    if counts.get("train", 0) < MIN_TRAINING_PAIRS:
        raise InputError(
            f"Training takes at least {MIN_TRAINING_PAIRS} pairs, and the corpus gives "
            f"{describe_counts(counts)}."
        )
    if not counts.get("validation"):
        raise InputError(
            "No pair fell to the validation split. Sources that differ only in numbers or "
            "punctuation fall together. Add other pairs, or name its files in data.validation."
        )
