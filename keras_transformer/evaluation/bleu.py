"""sacreBLEU, from counts that can be added up across batches and workers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sacrebleu import BLEU


class BleuCounts(NamedTuple):
    matches: tuple[int, ...]  # Of 1-grams to 4-grams.
    totals: tuple[int, ...]
    translation_length: int
    reference_length: int

    @classmethod
    def of(cls, translations: Sequence[str], references: Sequence[str]) -> "BleuCounts":
        score = BLEU(force=True).corpus_score(translations, [references])
        return cls(tuple(score.counts), tuple(score.totals), score.sys_len, score.ref_len)

    @classmethod
    def total(cls, parts: Iterable["BleuCounts"]) -> "BleuCounts":
        matches, totals, translation_lengths, reference_lengths = zip(*parts, strict=True)
        return cls(
            tuple(map(sum, zip(*matches, strict=True))),
            tuple(map(sum, zip(*totals, strict=True))),
            sum(translation_lengths),
            sum(reference_lengths),
        )

    @property
    def score(self) -> float:
        """What the `sacrebleu` command prints for the same text."""
        return BLEU.compute_bleu(
            list(self.matches),
            list(self.totals),
            self.translation_length,
            self.reference_length,
            smooth_method="exp",
        ).score


def bleu_signature() -> str:
    # sacreBLEU knows the number of references only once it has seen some.
    return str(BLEU(references=[[""]]).get_signature())
