"""A pair as it was read, and which of a file's named columns hold its two sides."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from keras_transformer.config.languages import same_language
from keras_transformer.config.settings import DataSettings
from keras_transformer.errors import InputError

COLUMNS_ADVICE = "Set data.source_column and data.target_column."
# As in en-US, es-419 and zh-Hans-CN. Any four letters would make en_note a language too.
_REGION = r"(?:[-_](?:hans|hant|latn|cyrl|arab))?(?:[-_](?:[a-z]{2}|\d{3}))?"
# As in "Deutsch (de-DE)".
BRACKETED_CODE = re.compile(rf"(?i)[^\W\d][\w ()-]*[(\[]([a-z]{{2,3}}{_REGION})[)\]]")


class Row(NamedTuple):
    source: str
    target: str
    line: int  # Where it starts. In Parquet, the row's number.


class AnnotatedRow(Row):
    """With what a translation memory needs, and training does not."""

    context = ""  # Such as gettext's msgctxt.
    changed = ""  # As TMX writes a time.
    written: tuple[str, str] | None = None  # Both sides with their tags and line breaks.


def annotated(
    row: Row, context: str | None = None, changed: str = "", written: tuple[str, str] | None = None
) -> Row:
    if isinstance(row, LeftOutRow) or not (context or changed or written not in (None, row[:2])):
        return row
    row = AnnotatedRow(*row)
    row.context, row.changed, row.written = context or "", changed, written
    return row


class LeftOutRow(Row):
    """A row that is only counted. Its `target` is empty, so that nothing takes it for a pair."""

    reason = ""


class MalformedRow(LeftOutRow):
    """A row that could not be parsed. `source` holds what was read of it."""

    reason = "malformed"


class DraftRow(LeftOutRow):
    """Its translation is fuzzy, unconfirmed or rejected, or a machine's that nobody has edited."""

    reason = "draft"


class NotProseRow(LeftOutRow):
    """Its target is no translation, but the translators' names, say, or a pattern for dates."""

    reason = "not_prose"


class OtherLanguagesError(InputError):
    """A file is in other languages than the corpus."""


def one_line(text: str) -> str:
    """A sentence may be wrapped in its cell or element. A model reads it as one line."""
    return (
        " ".join(filter(None, map(str.strip, text.split("\n")))) if "\n" in text else text.strip()
    )


def find_columns(names: Sequence[str], settings: DataSettings) -> tuple[int, int] | None:
    """The indices of the source and the target, or None.

    Their names are those in the settings, or else the languages, or else "source" and "target".
    Case is ignored.
    """
    folded = [name.strip().casefold() for name in names]
    if settings.source_column is settings.target_column is None:
        for language in (settings.source.casefold(), settings.target.casefold()):
            if language not in folded:
                folded = [language if _names_language(name, language) else name for name in folded]
    defaults = [(settings.source, settings.target), ("source", "target"), ("src", "tgt")]
    for source, target in defaults:
        wanted = str(settings.source_column or source), str(settings.target_column or target)
        if all(folded.count(name.casefold()) == 1 for name in wanted):
            return folded.index(wanted[0].casefold()), folded.index(wanted[1].casefold())
    return None


def _names_language(name: str, language: str) -> bool:
    code = found[1] if (found := BRACKETED_CODE.fullmatch(name)) else name
    is_code = re.fullmatch(f"(?:{re.escape(language)}|[a-z]{{2,3}}){_REGION}", code)
    return bool(is_code) and same_language(code, language)
