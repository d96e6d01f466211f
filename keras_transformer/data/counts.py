"""One line about what a data stage kept and dropped."""

from collections.abc import Mapping

_SPLITS = {"train": "training", "validation": "validation", "test": "test"}


def dropped(counts: Mapping[str, int]) -> dict[str, int]:
    """By reason, the commonest first."""
    by_size = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return {reason: count for reason, count in by_size if count and reason not in _SPLITS}


def describe_dropped(counts: Mapping[str, int]) -> str:
    reasons = dropped(counts)
    listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    return f"{sum(reasons.values()):,} of {sum(counts.values()):,} dropped ({listed})"


def describe_counts(counts: Mapping[str, int]) -> str:
    kept = ", ".join(f"{counts[key]:,} {name}" for key, name in _SPLITS.items() if counts.get(key))
    return f"{kept or 'no'} pairs{f'; {describe_dropped(counts)}' if dropped(counts) else ''}"
