"""One line about what a data stage kept and dropped."""

from collections.abc import Mapping

_SPLITS = {"train": "training", "validation": "validation", "test": "test"}
_REASONS = {"blank": "blank on a side", "too_long": "over train.max_length"}


def describe_counts(counts: Mapping[str, int]) -> str:
    kept = ", ".join(f"{counts[key]:,} {name}" for key, name in _SPLITS.items() if key in counts)
    dropped = (
        f"; {counts[key]:,} dropped ({why})" for key, why in _REASONS.items() if counts.get(key)
    )
    return f"{kept or 'no'} pairs{''.join(dropped)}"
