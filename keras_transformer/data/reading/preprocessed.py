"""Detects text that is misdecoded or preprocessed, and so unlike what a served model is sent."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from keras_transformer.errors import InputError

SAMPLE_ROWS = 2000
MIN_SENTENCES = 20  # Fewer say nothing about how a file was prepared.
_ENTITY = re.compile(r"&(?:apos|quot|amp|lt|gt|#\d+|#x[\da-fA-F]+);")
_SUBWORD_MARK = re.compile("@@ |▁")


def require_own_encoding(path: str, sentences: Sequence[str], encoding: str) -> None:
    """Any bytes decode in a one-byte encoding, but such text is hardly ever valid UTF-8 too."""
    try:
        meant = [sentence.encode(encoding).decode("utf-8-sig") for sentence in sentences]
    except UnicodeError:
        return
    for sentence, own in zip(sentences, meant, strict=True):
        if own != sentence and not own.isascii():
            name = path.rpartition("/")[2]
            raise InputError(
                f"{path} is UTF-8, and would be read as {encoding}: {sentence[:60]!r}. Give each "
                f'file its own, as in data.encoding = {{ "{name}" = "utf-8", "*" = "{encoding}" }}.'
            )


def preprocessing_warnings(where: str, sentences: Sequence[str]) -> Iterator[str]:
    """Corpora that were prepared for other toolkits are often escaped, lowercased or tokenized."""
    if len(sentences) < MIN_SENTENCES:
        return
    found = []
    escaped = list(filter(None, map(_ENTITY.search, sentences)))
    if len(escaped) > 0.02 * len(sentences):
        found.append(f"escaped ({escaped[0][0]})")
    cased = list(filter(_has_case, sentences))
    if len(cased) >= MIN_SENTENCES and sum(map(str.islower, cased)) > 0.98 * len(cased):
        found.append("lowercased")
    stops = [sentence for sentence in sentences if sentence.endswith(".")]
    spaced = len(stops) >= MIN_SENTENCES and sum(s.endswith(" .") for s in stops) > len(stops) / 2
    if spaced or sum(bool(_SUBWORD_MARK.search(s)) for s in sentences) > len(sentences) / 10:
        found.append("tokenized")
    if found:
        yield (
            f"{where} look {' and '.join(found)}. A model that learns from them fails on ordinary "
            "text, so use the corpus as it was written."
        )


def _has_case(sentence: str) -> bool:
    """Unicode gives Georgian capitals, which its writers do not use."""
    letter = next((each for each in sentence if each.lower() != each.upper()), "")
    return bool(letter) and not unicodedata.name(letter, "").startswith("GEORGIAN")
