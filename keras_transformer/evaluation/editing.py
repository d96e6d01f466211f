"""How much a translator must edit: TER (Snover et al., 2006)."""

from collections.abc import Sequence

from sacrebleu import TER

from keras_transformer.evaluation.translation_metrics import choose_tokenizer


def edit_rate(outputs: Sequence[str], corrections: Sequence[str], language: str | None) -> float:
    """Edits for each hundred words of the corrections. A change of case is an edit."""
    lacks_spaces = choose_tokenizer(language, corrections) in ("zh", "ja-mecab")
    metric = TER(case_sensitive=True, normalized=lacks_spaces, asian_support=lacks_spaces)
    return float(metric.corpus_score(outputs, [corrections]).score)
