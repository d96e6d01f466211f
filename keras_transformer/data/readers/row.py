"""A pair as it was read, with where it came from."""

from typing import NamedTuple


class Row(NamedTuple):
    source: str
    target: str
    line: int  # Where it starts. In Parquet, the row's number.


class MalformedRow(Row):
    """What could be read of it stands as its source. With no target, it is never a pair."""


def one_line(text: str) -> str:
    """A sentence may be wrapped in its cell or element. A model reads it as one line."""
    return (
        " ".join(filter(None, map(str.strip, text.split("\n")))) if "\n" in text else text.strip()
    )
