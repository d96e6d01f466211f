"""JSON Lines and Parquet: flat records, or Hugging Face's `{"translation": {...}}`."""

import json
from collections.abc import Iterable, Iterator

from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.lines import (
    MAX_LINE_CHARACTERS,
    NOT_TEXT,
    SKIP_ADVICE,
    read_raw_lines,
)
from keras_transformer.data.reading.rows import (
    COLUMNS_ADVICE,
    MalformedRow,
    Row,
    annotated,
    find_columns,
    one_line,
)
from keras_transformer.errors import InputError, require_extra
from keras_transformer.storage.files import open_content

_PARQUET_ROWS = 4096


def read_json_lines(path: str, settings: DataSettings) -> Iterator[Row]:
    def records() -> Iterator[tuple[int, object]]:
        for number, line in enumerate(map(str.strip, read_raw_lines(path, settings)), 1):
            try:
                if line:
                    yield number, json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                if settings.skip_malformed:
                    yield number, line  # It is no object, and so no pair.
                    continue
                cause = (
                    "it is nested too deeply"
                    if isinstance(error, RecursionError)
                    else getattr(error, "msg", error)
                )
                raise InputError(
                    f"{path}, line {number:,}: not JSON: {cause}. Put one object on each line. "
                    f"{SKIP_ADVICE}"
                ) from None

    return _rows(records(), f"{path}, line", settings)


def read_parquet(path: str, settings: DataSettings) -> Iterator[Row]:
    require_extra("pipeline", "pyarrow")
    import pyarrow.parquet

    try:
        with open_content(path) as stream:
            batches = pyarrow.parquet.ParquetFile(stream).iter_batches(_PARQUET_ROWS)
            records = (record for batch in batches for record in batch.to_pylist())
            yield from _rows(enumerate(records, 1), f"{path}, row", settings)
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} does not read as Parquet: {' '.join(str(error).split())}"
        ) from None


def _rows(
    records: Iterable[tuple[int, object]], where: str, settings: DataSettings
) -> Iterator[Row]:
    for number, record in records:
        try:
            source, target = map(_text, sides := _sides(record, settings))
        except InputError as error:
            if not settings.skip_malformed:
                raise InputError(f"{where} {number:,}: {error} {SKIP_ADVICE}") from None
            yield MalformedRow(f"{record!r:.1000}", "", number)
        else:
            context = record.get("context") if isinstance(record, dict) else None
            is_text = isinstance(context, str) and not NOT_TEXT.search(context)
            written = (str(sides[0]), str(sides[1])) if "\n" in str(sides[0]) else None
            yield annotated(Row(source, target, number), context if is_text else None, "", written)


def _sides(record: object, settings: DataSettings) -> tuple[object, object]:
    if not isinstance(record, dict):
        raise InputError("not an object with a source and a target.")
    fields = record["translation"] if isinstance(record.get("translation"), dict) else record
    for candidate in (fields, record):
        if columns := find_columns(list(candidate), settings):
            values = list(candidate.values())
            return values[columns[0]], values[columns[1]]
    shown = ", ".join(name[:20] for name in list(fields)[:8])
    raise InputError(
        f"the keys ({shown}) do not name both the source and the target. {COLUMNS_ADVICE}"
    )


def _text(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise InputError(f"a sentence must be a string, and not {type(value).__name__}.")
    if len(value) > MAX_LINE_CHARACTERS:
        raise InputError(f"a sentence is longer than {MAX_LINE_CHARACTERS:,} characters.")
    if NOT_TEXT.search(value):
        raise InputError("a sentence has a NUL, or half of a surrogate pair.")
    return one_line(value)
