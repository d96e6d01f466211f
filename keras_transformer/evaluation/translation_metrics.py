"""BLEU and chrF. Each figure is what the `sacrebleu` command prints for the same text."""

import abc
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest

from keras_transformer.evaluation.metric import BootstrapResult, EvaluationSet, Metric, MetricChoice

SCRIPT_SAMPLE = 1000  # The number of references from which the script is detected.
# Chinese, Japanese and Korean are sacreBLEU's own choices. It has no word splitter for the other
# scripts that leave out spaces, so their BLEU counts characters.
_BY_LANGUAGE = {
    **dict.fromkeys(("zh", "zho", "chi", "cmn", "yue"), "zh"),
    **dict.fromkeys(("ja", "jpn"), "ja-mecab"),
    **dict.fromkeys(("ko", "kor"), "ko-mecab"),
}
_BY_SCRIPT = {
    "CJK": "zh",
    "HIRAGANA": "ja-mecab",
    "KATAKANA": "ja-mecab",
    "HANGUL": "ko-mecab",
    **dict.fromkeys(("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"), "char"),
}


def translation_metrics(choice: MetricChoice, references: Iterable[str]) -> list[Metric]:
    """The metrics for scoring, gating and reporting translations. The primary one comes first."""
    metrics = [Bleu(choice.tokenizer or choose_tokenizer(choice.language, references)), Chrf()]
    return sorted(metrics, key=lambda metric: metric.key != choice.first)


def choose_tokenizer(language: str | None, references: Iterable[str]) -> str:
    """BLEU's tokenizer, by language code or else by script, since side names can be arbitrary."""
    if by_language := _BY_LANGUAGE.get(re.split("[-_]", language or "")[0].lower()):
        return by_language
    text = "".join(itertools.islice(references, SCRIPT_SAMPLE))
    votes: Counter[str] = Counter()
    for letter, count in Counter(filter(str.isalpha, text)).items():
        script = unicodedata.name(letter, "other").split()[0]
        # Votes are in bytes, so that a few Latin names do not outvote a dense script.
        votes[_BY_SCRIPT.get(script, "13a")] += count * len(letter.encode())
    if votes["ja-mecab"] > votes["zh"] / 10:  # Japanese writes Chinese characters too.
        votes["ja-mecab"] += votes["zh"]
    return votes.most_common(1)[0][0] if votes.total() else "13a"


class _SacreMetric(Metric):
    """sacreBLEU has no public way to add up statistics, so this calls two private methods.

    `test_counts_from_batches_add_up_to_sacrebleu` fails if an upgrade changes them.
    """

    @abc.abstractmethod
    def _scorer(self, references: Sequence[Sequence[str]] | None = None) -> BLEU | CHRF:
        """Returns a new scorer, since Beam pickles metrics, and MeCab's tokenizer cannot be."""

    def signature(self, references: int = 1) -> str:
        # sacreBLEU knows the number of references only once it has seen some.
        return str(self._scorer([["a"]] * references).get_signature())

    def count(self, outputs: Sequence[str], data: EvaluationSet) -> list[int]:
        by_sentence = self._scorer()._extract_corpus_statistics(outputs, data.references)
        return list(map(sum, zip(*by_sentence, strict=True)))

    def from_counts(self, counts: Sequence[int]) -> float:
        return float(self._scorer()._compute_score_from_stats(list(counts)).score)

    def resample(
        self, one: Sequence[str], other: Sequence[str], data: EvaluationSet
    ) -> BootstrapResult:
        systems = [("one", one), ("other", other)]
        _, results = PairedTest(systems, {"": self._scorer()}, data.references, "bs")()
        ((first, second),) = (column for name, column in results.items() if name != "System")
        assert not isinstance(first, str)
        assert not isinstance(second, str)
        # For equal scores, sacreBLEU would give 0.001.
        p_value = 1.0 if first.score == second.score else float(second.p_value or 1.0)
        margins = float(first.ci or 0.0), float(second.ci or 0.0)
        return BootstrapResult((first.score, second.score), margins, p_value)


class Bleu(_SacreMetric):
    name = "BLEU"
    scores_sentences = False  # BLEU is 0 for any sentence of under four words.

    def __init__(self, tokenizer: str = "13a") -> None:
        self.tokenizer = tokenizer

    @property
    def identity(self) -> str:
        return f"{self.key} {self.tokenizer}"

    def _scorer(self, references: Sequence[Sequence[str]] | None = None) -> BLEU:
        return BLEU(force=True, tokenize=self.tokenizer, references=references)


class Chrf(_SacreMetric):
    name = "chrF"

    def _scorer(self, references: Sequence[Sequence[str]] | None = None) -> CHRF:
        return CHRF(references=references)


def moses_languages() -> list[str]:
    from sacremoses.corpus import NonbreakingPrefixes  # Slow to import, and seldom needed.

    return sorted(set(NonbreakingPrefixes().available_langs.values()))


def _moses_preprocess(texts: Iterable[str], language: str) -> list[str]:
    """Lowercases, normalises punctuation and tokenizes, in that order."""
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    normalizer, tokenizer = MosesPunctNormalizer(language), MosesTokenizer(language)
    return [
        tokenizer.tokenize(normalizer.normalize(text.lower()), return_str=True) for text in texts
    ]


def moses_bleu(
    translations: Iterable[str], references: Sequence[Iterable[str]], language: str
) -> tuple[float, str]:
    """BLEU as published Multi30k results compute it, which is not comparable with sacreBLEU's.

    Also returns a signature, with the number of tokens in the references.
    """
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    prepared = [_moses_preprocess(each, language) for each in references]
    result = metric.corpus_score(_moses_preprocess(translations, language), prepared)
    return result.score, f"case:lc|tok:moses-{language}|ref_len:{result.ref_len}"
