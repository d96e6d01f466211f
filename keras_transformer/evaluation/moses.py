"""Text as the published Multi30k results score it. Such BLEU is not comparable with sacreBLEU's."""

from collections.abc import Iterable, Sequence

from sacrebleu import BLEU
from sacremoses import MosesPunctNormalizer, MosesTokenizer
from sacremoses.corpus import NonbreakingPrefixes

LANGUAGES = sorted(set(NonbreakingPrefixes().available_langs.values()))


def _prepare(texts: Iterable[str], language: str) -> list[str]:
    """Lowercases, normalises punctuation and tokenizes, in that order."""
    normalizer, tokenizer = MosesPunctNormalizer(language), MosesTokenizer(language)
    return [
        tokenizer.tokenize(normalizer.normalize(text.lower()), return_str=True) for text in texts
    ]


def moses_bleu(
    translations: Iterable[str], references: Sequence[Iterable[str]], language: str
) -> tuple[float, str]:
    """The score, and a signature that includes the number of tokens in the references."""
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    prepared = [_prepare(each, language) for each in references]
    result = metric.corpus_score(_prepare(translations, language), prepared)
    return result.score, f"case:lc|tok:moses-{language}|ref_len:{result.ref_len}"
