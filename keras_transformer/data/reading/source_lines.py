"""Lines to translate in bulk, as plain text or JSON Lines, and writing each back in its form."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from keras_transformer.data.reading.formats import suffix_of
from keras_transformer.data.reading.lines import read_raw_lines
from keras_transformer.documents.detection import advice_for
from keras_transformer.errors import InputError
from keras_transformer.storage.files import open_content

TRANSLATION_KEY = "translation"
_FIRST_BYTES = 2**16


class SourceLine(NamedTuple):
    text: str
    record: str = ""  # Of JSON Lines, the line as it was written.

    def with_translation(self, translation: str, is_json: bool) -> str:
        """A record keeps its spelling, and so its numbers keep their digits."""
        if not is_json:
            return translation
        value = json.dumps(translation, ensure_ascii=False)
        return self.record and f'{self.record[:-1]}, "{TRANSLATION_KEY}": {value}}}'


def is_json_lines(path: str) -> bool:
    return suffix_of(path) in ("jsonl", "ndjson")


def read_source_lines(path: str, field: str) -> Iterator[SourceLine]:
    """One for every line, blank ones too."""
    lines = (line.strip(" \t\r\n") for line in read_raw_lines(path))
    if is_json_lines(path):
        for number, line in enumerate(lines, start=1):
            yield SourceLine(line and _text_of(line, field, f"{path}, line {number:,}"), line)
        return
    with open_content(path) as stream:
        start = stream.read(_FIRST_BYTES)
    if _is_object(start.partition(b"\n")[0]):
        raise InputError(f"{path} looks like JSON Lines. To have it read so, name it .jsonl.")
    if advice := advice_for(start):
        advice = advice.replace("pass --format", "use `translate` with --format")
        raise InputError(f"{path} is not lines of text. {advice}")
    yield from map(SourceLine, lines)


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(record := json.loads(line), dict) and bool(record)
    except (ValueError, RecursionError):
        return False


def _text_of(line: str, field: str, where: str) -> str:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{where}: not JSON: {getattr(error, 'msg', 'too long or deep')}."
        ) from None
    if not (isinstance(record, dict) and isinstance(record.get(field), str)):
        raise InputError(f"{where}: no object with a string in {field!r}. --field names that key.")
    if TRANSLATION_KEY in record:
        raise InputError(f"{where}: it already has the key {TRANSLATION_KEY!r}. Rename that.")
    return str(record[field])
