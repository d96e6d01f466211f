"""The reasons to drop a pair that lie in what it says: mojibake, language, and misalignment."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

from keras_transformer.data.cleaning.alignment import AlignmentModel
from keras_transformer.data.cleaning.classifier import MIN_SAMPLE, Classifier
from keras_transformer.data.cleaning.language import known_language, other_language
from keras_transformer.data.cleaning.word_order import WordOrderModel

FILTER_REASONS = ("mojibake", "language", "misaligned")
SAMPLE_PAIRS = 60_000
_SIDES = ("source", "target")
# With more of a side in other languages, its name or the identifier is wrong, and not its lines.
_MAX_FOREIGN_SHARE = 0.6
# UTF-8 that is read byte by byte gives several such characters in a row, unless one was lost.
_MAY_BE_MOJIBAKE = re.compile("[^\x00-\x7f](?:[^\x00-\x7f]|(?<=[ÂÃ\x80-\x9f]))")


@dataclass(frozen=True)
class Filters:
    """What was learned from a sample of a corpus, to judge all of its pairs. See `learn`."""

    mojibake: bool = False
    languages: tuple[str | None, ...] = (None, None)
    word_orders: tuple[Classifier[str] | None, ...] = (None, None)
    alignment: Classifier[tuple[str, str]] | None = None
    warnings: tuple[str, ...] = ()  # What was asked for and cannot be done, for the user.

    @classmethod
    def learn(
        cls, pairs: Sequence[tuple[str, str]], source: str, target: str, drop: Collection[str]
    ) -> "Filters":
        """Learns the filters that `drop` names.

        Args:
            pairs: Up to `SAMPLE_PAIRS` from all over the corpus. Half of them may be bad.
            source: The source's language, or any other name for that side.
            target: The same for the target.
            drop: `clean.drop`.
        """
        languages: list[str | None] = [None, None]
        warnings = []
        if "language" in drop:
            for side, name in enumerate((source, target)):
                if obstacle := _why_unidentifiable([pair[side] for pair in pairs], name):
                    warnings.append(f"No {_SIDES[side]} is dropped for its language: {obstacle}.")
                else:
                    languages[side] = known_language(name)
        plain = cls("mojibake" in drop, tuple(languages), warnings=tuple(warnings))
        if "misaligned" not in drop:
            return plain

        kept = compress(pairs, (reason is None for reason in plain.reasons(pairs)))
        sample = list({pair[0]: pair for pair in kept if pair[0] != pair[1]}.values())
        orders = tuple(_learn_word_order([pair[side] for pair in sample]) for side in (0, 1))
        alignment = Classifier(AlignmentModel, sample) if len(sample) >= MIN_SAMPLE else None
        if alignment is None or not alignment.is_reliable:
            warnings.append(_describe_unaligned(len(sample)))
            return cls(plain.mojibake, plain.languages, warnings=tuple(warnings))
        return cls(plain.mojibake, plain.languages, orders, alignment, plain.warnings)

    def reasons(self, batch: Sequence[tuple[str, str]]) -> list[str | None]:
        """For each pair, the first of `FILTER_REASONS` that holds. Large batches are quickest."""
        reasons = [self._plain_reason(*pair) for pair in batch]
        if self.alignment:
            undecided = [number for number, reason in enumerate(reasons) if reason is None]
            pairs = [batch[number] for number in undecided]
            rejected = self.alignment.rejects(pairs)
            for side, order in enumerate(self.word_orders):
                if order:
                    rejected |= order.rejects([pair[side] for pair in pairs])
            for number in compress(undecided, rejected):
                reasons[number] = "misaligned"
        return reasons

    def _plain_reason(self, source: str, target: str) -> str | None:
        if self.mojibake and (_is_mojibake(source) or _is_mojibake(target)):
            return "mojibake"
        for sentence, language in zip((source, target), self.languages, strict=True):
            if language and other_language(sentence, language):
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
    return f"{_letters(source)}\n{_letters(target)}"


class _LettersOnly(dict[int, int | None]):
    """A table for `str.translate`. Marks stay, since they are the vowels of many scripts."""

    def __missing__(self, code: int) -> int | None:
        self[code] = code if unicodedata.category(chr(code))[0] in "LM" else None
        return self[code]


_LETTERS_ONLY = _LettersOnly()


def _letters(sentence: str) -> str:
    return unicodedata.normalize("NFKC", sentence).casefold().translate(_LETTERS_ONLY) or sentence


def _is_mojibake(sentence: str) -> bool:
    if "\ufffd" in sentence:
        return True
    if sentence.isascii() or not _MAY_BE_MOJIBAKE.search(sentence):
        return False
    import ftfy  # It would slow the start of every command.

    return ftfy.badness.is_bad(sentence) and ftfy.fix_encoding(sentence) != sentence


def _why_unidentifiable(sentences: Sequence[str], name: str) -> str | None:
    if not (code := known_language(name)):
        return f"{name!r} is not the code of a language that can be identified"
    foreign = list(filter(None, (other_language(sentence, code) for sentence in sentences)))
    if len(foreign) > _MAX_FOREIGN_SHARE * len(sentences):
        commonest = max(sorted(set(foreign)), key=foreign.count)
        share = len(foreign) / len(sentences)
        return f"{share:.0%} do not read as {name!r}, and most of those read as {commonest}"
    return None


def _learn_word_order(sentences: Sequence[str]) -> Classifier[str] | None:
    distinct = list(dict.fromkeys(sentences))
    if len(distinct) < MIN_SAMPLE:
        return None
    order = Classifier(WordOrderModel, distinct)
    return order if order.is_reliable else None


def _describe_unaligned(pairs: int) -> str:
    if pairs < MIN_SAMPLE:
        cause = f"that takes {MIN_SAMPLE} distinct pairs to learn from, and there are {pairs}"
    else:
        cause = f"a sample of {pairs:,} pairs could not be told from the same pairs shuffled"
    return f"No pair is dropped as misaligned: {cause}."
