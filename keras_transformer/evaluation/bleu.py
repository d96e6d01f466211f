"""sacreBLEU. Each figure is what the `sacrebleu` command prints for the same text."""

from collections.abc import Iterator, Sequence

from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest

from keras_transformer.evaluation import faults
from keras_transformer.evaluation.metric import Figure, Metric, Resampled

_ORDERS = 4


class Bleu(Metric):
    name = "BLEU"
    sentence_score_name = "chrF"  # BLEU is 0 for any sentence of under four words.

    def signature(self) -> str:
        # sacreBLEU knows the number of references only once it has seen some.
        return str(BLEU(references=[[""]]).get_signature())

    def count(self, outputs: Sequence[str], references: Sequence[str]) -> list[int]:
        score = BLEU(force=True).corpus_score(outputs, [references])
        return [score.sys_len, score.ref_len, *score.counts, *score.totals]

    def from_counts(self, counts: Sequence[int]) -> float:
        output_length, reference_length, *ngrams = counts
        matches, totals = ngrams[:_ORDERS], ngrams[_ORDERS:]
        return BLEU.compute_bleu(matches, totals, output_length, reference_length, "exp").score

    def resample(
        self, one: Sequence[str], other: Sequence[str], references: Sequence[str]
    ) -> Resampled:
        return _paired_bootstrap(BLEU(force=True), one, other, references)

    def sentence_score(self, output: str, reference: str) -> float:
        return float(CHRF().sentence_score(output, [reference]).score)

    def compare(
        self, one: Sequence[str], other: Sequence[str], references: Sequence[str]
    ) -> dict[str, Resampled]:
        chrf = _paired_bootstrap(CHRF(), one, other, references)
        return {**super().compare(one, other, references), "chrF": chrf}

    def report(self, outputs: Sequence[str], references: Sequence[str]) -> Iterator[Figure]:
        yield from super().report(outputs, references)
        chrf = CHRF()
        score = chrf.corpus_score(outputs, [references]).score
        yield Figure("chrF", score, str(chrf.get_signature()))

    def find_fault(self, source: str, reference: str, output: str) -> str | None:
        return faults.find_fault(source, reference, output)


def _paired_bootstrap(
    metric: BLEU | CHRF, one: Sequence[str], other: Sequence[str], references: Sequence[str]
) -> Resampled:
    _, results = PairedTest([("one", one), ("other", other)], {"": metric}, [references], "bs")()
    ((first, second),) = (column for name, column in results.items() if name != "System")
    assert not isinstance(first, str)
    assert not isinstance(second, str)
    # For equal scores, sacreBLEU has 0.001.
    p_value = 1.0 if first.score == second.score else float(second.p_value or 1.0)
    margins = float(first.ci or 0.0), float(second.ci or 0.0)
    return Resampled((first.score, second.score), margins, p_value)
