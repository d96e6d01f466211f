"""Whether a difference in BLEU could be chance."""

from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

# sacreBLEU holds all 1,000 resamples at once, in 50 kB a sentence.
MAX_SENTENCES = 10_000


class Resampled(NamedTuple):
    p_value: float  # For equal scores it is 1, where sacreBLEU has 0.001.
    margin: float  # Half the 95% confidence interval of the second system's BLEU.


def paired_bootstrap(
    one: Sequence[str], other: Sequence[str], references: Sequence[str]
) -> Resampled:
    """What `sacrebleu --paired-bs` gives."""
    metrics = {"BLEU": BLEU(force=True)}
    _, results = PairedTest([("one", one), ("other", other)], metrics, [references], "bs")()
    first, second = results["BLEU"]
    assert not isinstance(first, str)
    assert not isinstance(second, str)
    p_value = 1.0 if first.score == second.score else float(second.p_value or 1.0)
    return Resampled(p_value, float(second.ci or 0.0))
