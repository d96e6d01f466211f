"""Limits below which a corpus is not worth training on."""

from keras_transformer.errors import InputError

MIN_TRAINING_PAIRS = 10
MAX_COPIED_SHARE = 0.9


def require_fit_corpus(training_pairs: int, copied_share: float) -> None:
    """`copied_share` is the share of training pairs whose two sides are the same text."""
    if training_pairs < MIN_TRAINING_PAIRS:
        raise InputError(
            f"The training split has {training_pairs} usable pairs, and it takes at least "
            f"{MIN_TRAINING_PAIRS}. Put one sentence on each line."
        )
    if copied_share > MAX_COPIED_SHARE:
        raise InputError(
            f"In {copied_share:.0%} of the training pairs the target is a copy of the source. "
            "Check that the two files hold different languages."
        )
