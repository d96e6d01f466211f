"""Validates the text that Python callers pass, and escapes text for printing."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from keras_transformer.errors import InputError
from keras_transformer.storage.mirror import with_addresses


def checked_texts(texts: Iterable[Any], method: str, allowed: Any = str) -> list[Any]:
    """Rejects anything but strings, such as the None or NaN of a missing value in pandas."""
    if isinstance(texts, str | bytes):
        raise InputError(f"{method} takes a list of strings, not one string.")
    if not isinstance(texts, Iterable):
        raise InputError(f"{method} takes a list of strings, not {texts!r:.80}.")
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, allowed):
            raise InputError(f"texts[{index}] is not a string: {text!r:.80}")
    return listed


def checked_pairs(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    if not isinstance(pairs, Iterable):
        raise InputError(f"pairs must be a list of (source, target), not {pairs!r:.80}.")
    index = -1
    for index, pair in enumerate(pairs):
        # A string or a dict would also unpack, into its characters or its keys.
        is_row = isinstance(pair, Iterable) and not isinstance(pair, str | Mapping)
        sides = list(pair) if is_row else []
        if len(sides) != 2 or not all(isinstance(side, str) for side in sides):
            raise InputError(
                f"pairs[{index}] is not a (source, target) of two strings: {pair!r:.80}"
            )
        yield str(sides[0]), str(sides[1])
    if index < 0:
        raise InputError("There are no pairs. If they are a split, raise held_out_share.")


def printable(text: str) -> str:
    """Escapes line breaks and control characters, so that text cannot control the terminal.

    A local copy of what lies in a bucket is shown by its address.
    """
    text = with_addresses(text)
    return "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in text)
