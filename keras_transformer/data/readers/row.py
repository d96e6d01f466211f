"""A pair as it was read, with where it came from."""

from typing import NamedTuple

ENCODING_ADVICE = "Set data.encoding to the files' encoding, or save them as UTF-8."


class Row(NamedTuple):
    source: str
    target: str
    line: int  # Where it starts. In Parquet, the row's number.


def one_line(text: str) -> str:
    """A sentence may be wrapped in its cell or element. A model reads it as one line."""
    return (
        " ".join(filter(None, map(str.strip, text.split("\n")))) if "\n" in text else text.strip()
    )
