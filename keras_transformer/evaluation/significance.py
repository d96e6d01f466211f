"""Whether a difference in BLEU could be chance."""

from collections.abc import Sequence

from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

# sacreBLEU holds all 1,000 resamples at once, in 50 kB a sentence.
MAX_SENTENCES = 10_000


def paired_bootstrap(one: Sequence[str], other: Sequence[str], references: Sequence[str]) -> float:
    """The p-value that `sacrebleu --paired-bs` gives. For equal scores it is 1, and not 0.001."""
    metrics = {"BLEU": BLEU(force=True)}
    _, results = PairedTest([("one", one), ("other", other)], metrics, [references], "bs")()
    first, second = results["BLEU"]
    assert not isinstance(first, str)
    assert not isinstance(second, str)
    return 1.0 if first.score == second.score else float(second.p_value or 1.0)
