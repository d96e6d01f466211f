"""The filters that judge a pair's content: mojibake, language, and misalignment."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from keras_transformer.data.cleaning.classifier import MIN_SAMPLE, PairClassifier
from keras_transformer.data.cleaning.language import is_foreign_side, known_language, other_language
from keras_transformer.data.cleaning.overlap import letters_of
from keras_transformer.errors import InputError

FILTER_REASONS = ("mojibake", "language", "misaligned")
SAMPLE_PAIRS = 60_000
_SIDES = ("source", "target")
_SURELY_ENOUGH_PAIRS = 1500  # If so many cannot be aligned, their number is hardly the cause.
# UTF-8 that is read byte by byte gives several such characters in a row, unless one was lost. A
# lone control character is most often a quotation mark from Windows-1252, in a good sentence.
_MAY_BE_MOJIBAKE = re.compile("[^\x00-\x9f](?:[^\x00-\x7f]|(?<=[ÂÃ]))")


@dataclass(frozen=True)
class Filters:
    """What was learned from a sample of a corpus, to judge all of its pairs. See `learn`."""

    mojibake: bool = False
    languages: tuple[str | None, ...] = (None, None)
    classifier: PairClassifier | None = None
    warnings: tuple[str, ...] = ()  # Of a side whose language cannot be filtered.
    doubts: tuple[str, ...] = ()  # Warnings that the corpus itself may be wrong.

    @classmethod
    def learn(
        cls,
        pairs: Sequence[tuple[str, str]],
        source: str,
        target: str,
        drop: Collection[str],
        *,
        rough: bool = False,
    ) -> "Filters":
        """Learns the filters that `drop` names.

        Args:
            pairs: Up to `SAMPLE_PAIRS` from all over the corpus, best in runs of consecutive
                pairs. Half of them may be bad.
            source: The source's language, or any other name for that side.
            target: The same for the target.
            drop: `clean.drop`.
            rough: For an estimate of the noise, which is quicker, and lets fragments pass.
        """
        languages: list[str | None] = [None, None]
        warnings: list[str] = []
        doubts: list[str] = []
        for side, name in enumerate((source, target) if "language" in drop else ()):
            languages[side] = known_language(name)
            if not languages[side]:
                warnings.append(
                    f"No {_SIDES[side]} is dropped for its language. "
                    f"{name!r} is no language that can be identified."
                )
        filters = cls("mojibake" in drop, tuple(languages))
        classifier = None
        if "misaligned" in drop:
            kept = compress(pairs, (reason is None for reason in filters.reasons(pairs)))
            sample = list({pair[0]: pair for pair in kept if pair[0] != pair[1]}.values())
            classifier, obstacle = _learn_classifier(sample, rough)
            if obstacle:
                if not rough:
                    raise InputError(f'"misaligned" in clean.drop can drop no pair. {obstacle}')
                if len(sample) >= _SURELY_ENOUGH_PAIRS:
                    doubts.append(obstacle)
        return replace(
            filters, classifier=classifier, warnings=tuple(warnings), doubts=tuple(doubts)
        )

    def reasons(self, batch: Sequence[tuple[str, str]]) -> list[str | None]:
        """For each pair, the first of `FILTER_REASONS` that holds. Large batches are quickest."""
        reasons = [self._reason_without_classifier(*pair) for pair in batch]
        if self.classifier:
            undecided = [number for number, reason in enumerate(reasons) if reason is None]
            scores = self.classifier.scores([batch[number] for number in undecided])
            for number in compress(undecided, scores < 0):
                reasons[number] = "misaligned"
        return reasons

    def _reason_without_classifier(self, source: str, target: str) -> str | None:
        if self.mojibake and (_is_mojibake(source) or _is_mojibake(target)):
            return "mojibake"
        for sentence, other, language in zip(
            (source, target), (target, source), self.languages, strict=True
        ):
            if language and is_foreign_side(sentence, other, language):
                return "language"
        return None


def reason_to_drop_sentence(sentence: str, language: str, drop: Collection[str]) -> str | None:
    """For monolingual text. A `language` that the identifier lacks drops nothing."""
    if "mojibake" in drop and _is_mojibake(sentence):
        return "mojibake"
    if "language" in drop and (code := known_language(language)) and other_language(sentence, code):
        return "language"
    return None


def near_duplicate_key(source: str, target: str) -> str:
    """The same for pairs that differ only in case, spaces, punctuation and numbers."""
    return f"{letters_of(source)}\n{letters_of(target)}"


def _is_mojibake(sentence: str) -> bool:
    if "\ufffd" in sentence:
        return True
    if sentence.isascii() or not _MAY_BE_MOJIBAKE.search(sentence):
        return False
    import ftfy  # It would slow the start of every command.

    return ftfy.badness.is_bad(sentence) and ftfy.fix_encoding(sentence) != sentence


def _learn_classifier(
    sample: Sequence[tuple[str, str]], rough: bool
) -> tuple[PairClassifier | None, str]:
    """A classifier, or None and the reason why there is none."""
    if len(sample) < MIN_SAMPLE:
        return None, f"That takes {MIN_SAMPLE} pairs to learn from, and there are {len(sample)}."
    if (classifier := PairClassifier(sample, rough)).is_reliable:
        return classifier, ""
    return None, (
        f"A sample of {len(sample):,} pairs could not be told from its sentences paired at random: "
        "few are translations, or their words repeat too seldom to be learned."
    )
