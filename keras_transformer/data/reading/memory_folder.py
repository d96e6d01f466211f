"""A folder of translators' files as one corpus, such as a project's `po/` or `locale/`."""

import os
import re
from collections.abc import Collection

from keras_transformer.config.languages import locale_of, same_language
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.formats import FORMATS, format_of
from keras_transformer.data.reading.localization import read_catalogue
from keras_transformer.data.reading.rows import LeftOutRow, OtherLanguagesError
from keras_transformer.errors import InputError
from keras_transformer.storage import files

_DEPTH = 5  # Enough for app/locale/de/LC_MESSAGES/django.po.
_LANGUAGE_IN_PATH = re.compile(r"/([a-z]{2}(?:[_-][A-Z]{2})?)(?:\.po|/LC_MESSAGES/)")


def find_memories(
    folder: str, settings: DataSettings, taken: Collection[str]
) -> tuple[list[str], list[str]]:
    """The files to read, and those that are empty or in other languages. None is in `taken`."""
    patterns = (os.path.join(folder, *["*"] * depth) for depth in range(1, _DEPTH + 1))
    paths = sorted({path for each in patterns for path in files.matches(each)} - set(taken))
    paths = [each for each in paths if format_of(each) and FORMATS[format_of(each)].is_memory]
    for path in paths:
        files.require_regular(path)
    usable = [each for each in paths if _has_rows(each, settings)]
    # A catalogue does not name the language of its msgids, so the English one fits any corpus.
    usable = [each for each in usable if not _is_english_catalogue(each)] or usable
    if paths and not usable:
        raise InputError(
            f"No file in {folder} has a translation for {settings.languages}. "
            "Check data.source and data.target."
        )
    return usable, sorted(set(paths) - set(usable))


def _has_rows(path: str, settings: DataSettings) -> bool:
    language = _catalogue_language(path)
    named = settings.source_column or settings.source, settings.target_column or settings.target
    if language and not any(same_language(language, str(each)) for each in named):
        return False
    try:
        return any(
            isinstance(row, LeftOutRow) or all(row[:2])
            for row in FORMATS[format_of(path)].read(path, settings)
        )
    except OtherLanguagesError:
        return False


def _is_english_catalogue(path: str) -> bool:
    return locale_of(_catalogue_language(path)).language == "en"


def _catalogue_language(path: str) -> str:
    """By its header, or else by its name. Empty for other formats."""
    if format_of(path) != "po":
        return ""
    in_path = _LANGUAGE_IN_PATH.search(path)
    return read_catalogue(path).language or (in_path[1] if in_path else "")
