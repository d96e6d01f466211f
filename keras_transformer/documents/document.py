"""The `Document` interface that every format implements, and edits to a file's text."""

import abc
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from keras_transformer.config.languages import locale_of
from keras_transformer.errors import InputError

MAX_DOCUMENT_BYTES = 50_000_000  # A document is held in memory.


class Unit(NamedTuple):
    """One piece of a document that is translated on its own."""

    text: str  # The model's input.
    line: int
    context: str | None = None
    # The message as the file has it, if an approved translation of that can go in as it is.
    original: str | None = None


class Match(NamedTuple):
    """A pair in a translation memory."""

    source: str
    target: str
    similarity: int  # Per cent, by the words to change. Only an exact match has 100.
    file: str
    line: int
    approved: str = ""  # Of an exact match: `target` with the new placeholders, tags and numbers.

    @property
    def origin(self) -> str:
        """For a document, which should not carry the user's folders."""
        return os.path.basename(self.file)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class UnwritableTranslationError(ValueError):
    """A translation cannot be written into its document. The message says why."""


class Document(abc.ABC):
    units: list[Unit]  # The text that still needs translating.
    # The source and target languages that the file declares. Either may be empty.
    languages: Iterable[tuple[str, str]] = ()
    target_language = ""  # The model's, if it is known.

    def __init__(self, content: bytes, name: str) -> None:
        self.name = name  # The file's name, for error messages.
        self.matches: dict[int, Match] = {}  # By unit, for a format that can record them.
        self._read(content)

    @abc.abstractmethod
    def _read(self, content: bytes) -> None: ...

    def set_languages(self, source: str, target: str) -> None:
        """Takes the model's languages, and checks the file's. A region or script may differ."""
        self.target_language = target.replace("_", "-")
        for named in self.languages:
            for kind, theirs, ours in zip(("from", "into"), named, (source, target), strict=True):
                if theirs and locale_of(theirs).language != locale_of(ours).language:
                    raise InputError(
                        f"{self.name} is to be translated {kind} {theirs}, and the model "
                        f"translates {source}-{target}. If that is meant, pass --languages."
                    )

    def prepare_translation(self, index: int, translation: str) -> str:
        """Converts a unit's translation for `write`, or raises `UnwritableTranslationError`."""
        return translation

    def prepare_original(self, index: int, translation: str) -> str:
        """The same for a translation of the unit's `original`."""
        raise NotImplementedError

    def review(self, index: int, translation: str, notes: Sequence[str]) -> list[str]:
        """Takes a unit's warnings, as sentences, for a format that can show them to a reviewer.

        Gives any further ones that only the format knows of.
        """
        return []

    @abc.abstractmethod
    def write(self, translations: Sequence[str | None]) -> bytes:
        """The file with each unit's translation. A unit whose translation is None is unchanged."""


def read_whole(stream: BinaryIO, name: str) -> bytes:
    if len(content := stream.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{name} is over {MAX_DOCUMENT_BYTES:,} bytes. Split it.")
    return content


def decode(content: bytes, name: str, encoding: str = "utf-8") -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line:,}: not {encoding} text. Save it as UTF-8.") from None
    except (LookupError, ValueError):
        raise InputError(f"{name} declares the unknown encoding {encoding!r}.") from None


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """The text with the edits applied. They must not overlap."""

    def parts() -> Iterator[str]:
        done = 0
        for start, end, replacement in sorted(edits):
            yield text[done:start] + replacement
            done = end
        yield text[done:]

    return "".join(parts())


def line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
