"""gettext's PO catalogues."""

import itertools
import re
from collections.abc import Iterator, Sequence

from keras_transformer.documents.document import (
    Document,
    Edit,
    Match,
    Unit,
    UnwritableTranslationError,
    apply_edits,
    line_ending,
)
from keras_transformer.documents.format_strings import FormatString
from keras_transformer.documents.plural_forms import PluralForms
from keras_transformer.documents.po_syntax import Entry, PoFile, with_field, written_targets
from keras_transformer.documents.prose import is_prose
from keras_transformer.documents.wrapping import WrappedText
from keras_transformer.errors import InputError

_NOTE = "# keras-transformer: "
_COLUMN_GAP = re.compile(r"(?<=[^\s.!?])(?=\t| {2})")
_COLUMN_BREAK = "\x1e"  # The model takes it for a line break, and so keeps the columns' spacing.
_MAX_LENGTH = re.compile(r"max-length:(\d{1,9})")  # Weblate's flag.


class _Message:
    """A msgid or a msgid_plural."""

    def __init__(self, entry: Entry, source: str) -> None:
        self.entry, self.source = entry, source
        self.notes: list[str] = []
        self.translation = ""
        self._format = FormatString.of_flags(entry.flags)
        self._wrapped = WrappedText(source)
        joined = self._wrapped.joined
        # gettext requires the same line breaks at both ends, so they are not left to the model.
        self._before = joined[: len(joined) - len(joined.lstrip())]
        self._after = joined[len(joined.rstrip()) :]
        self._neutral = self._format.neutral(joined.strip())
        self.row = _COLUMN_GAP.sub(_COLUMN_BREAK, self._neutral.row)

    def restore(self, translation: str) -> str:
        if not (translation := translation.replace(_COLUMN_BREAK, "").strip()):
            raise UnwritableTranslationError("its translation is empty")
        text = self._neutral.restore(self._format.escaped(translation))
        return self.checked(self._wrapped.wrap(self._before + text + self._after))

    def checked(self, text: str) -> str:
        if not self._format.takes_same_arguments(self.source, text):
            raise UnwritableTranslationError("its placeholders cannot be kept")
        return text


class Catalogue(Document):
    def _read(self, content: bytes) -> None:
        self._file = PoFile(content, self.name)
        self._newline = line_ending(self._file.text)
        self.languages = [("", self._file.language)]
        self._messages = [
            _Message(entry, source)
            for entry in self._file.entries
            if _needs_translating(entry)
            for source in entry.sources
        ]
        self.units = [
            Unit(each.row, each.entry.line, each.entry.context, each.source)
            for each in self._messages
        ]

    def prepare_translation(self, index: int, translation: str) -> str:
        return self._encodable(index, self._messages[index].restore(translation))

    def prepare_original(self, index: int, translation: str) -> str:
        return self._encodable(index, self._messages[index].checked(translation))

    def _encodable(self, index: int, text: str) -> str:
        self._messages[index].translation, encoding = text, self._file.encoding
        try:
            written = written_targets([text], False, "\n").encode(encoding).decode(encoding)
            is_kept = PoFile(f'msgid "a" {written}'.encode(), "").entries[0].targets == [text]
        except (UnicodeError, InputError):
            is_kept = False
        if not is_kept:
            raise UnwritableTranslationError(
                f"its translation is not {encoding}. Convert the file to UTF-8"
            )
        return text

    def review(self, index: int, translation: str, notes: Sequence[str]) -> list[str]:
        message = self._messages[index]
        own = []
        if limit := _MAX_LENGTH.search(" ".join(message.entry.flags)):
            length = len(message.translation)
            if length > int(limit[1]):
                own.append(f"its translation has {length:,} characters, and {limit[1]} fit")
        message.notes = [*notes, *own]
        return own

    def write(self, translations: Sequence[str | None]) -> bytes:
        language = self._file.language or self.target_language.replace("-", "_")
        header = next((each for each in self._file.entries if each.is_header), None)
        declared = PluralForms.parse(self._file.field("Plural-Forms"))
        plurals = declared or PluralForms.of_language(language)
        edits: list[Edit] = []
        remaining = zip(self._messages, translations, itertools.count())
        for first in remaining:
            entry, others = (
                first[0].entry,
                itertools.islice(remaining, len(first[0].entry.sources) - 1),
            )
            messages, texts, _ = zip(first, *others, strict=True)
            if None not in texts:
                edits.append(self._targets(entry, list(texts), plurals, has_rule=bool(header)))
                notes = dict.fromkeys(note for each in messages for note in each.notes)
                edits += self._comments(entry, list(notes), self.matches.get(first[2]))
        if edits and header:
            edits += self._header(header, language, None if declared else plurals)
        return apply_edits(self._file.text, edits).encode(self._file.encoding, "replace")

    def _targets(
        self, entry: Entry, texts: list[str], plurals: PluralForms | None, has_rule: bool
    ) -> Edit:
        """`has_rule` is false without a header, where the entry keeps its number of forms."""
        if is_plural := len(texts) > 1:
            if not (plurals and (has_rule or len(plurals.numbers) == len(entry.targets))):
                plurals = PluralForms.by_position(len(entry.targets))
            texts = [texts[index] for index in plurals.source_indices(entry.sources)]
        written = written_targets(texts, is_plural, self._newline)
        return Edit(entry.targets_start, entry.end, written)

    def _comments(self, entry: Entry, notes: list[str], match: Match | None) -> Iterator[Edit]:
        """Adds the notes, and `fuzzy`, which tells gettext that a person must review the entry.

        As with msgmerge, an exact match is not fuzzy, and a near one has its msgid as the previous.
        """
        text, comments = self._file.text, entry.comments
        # A memory does not say which plural form a translation is.
        is_approved = match and match.approved and not (notes or entry.sources[1:])
        if match:
            notes = [f"{match.similarity}% match in {match.origin}, line {match.line}", *notes]
        for each in comments:
            if each.text.startswith(_NOTE):  # It was about a translation that has been deleted.
                yield Edit(each.start, text.index("\n", each.start) + 1, "")

        def first_of(*marks: str) -> int:
            return next((c.start for c in comments if c.text.startswith(marks)), entry.start)

        # gettext's order: a translator's comments, the program's, the flags, the previous msgid.
        added = {first_of("#.", "#:", "#,", "#|"): [_NOTE + " ".join(n.split()) for n in notes]}
        if not (is_approved or "fuzzy" in entry.flags):
            if flags := [each for each in comments if each.text.startswith("#,")]:
                yield Edit(flags[-1].start + 2, flags[-1].start + 2, " fuzzy,")
            else:
                added.setdefault(first_of("#|"), []).append("#, fuzzy")
        if match and not match.approved and first_of("#|") == entry.start:
            previous = written_targets([match.source], False, "\n").replace("msgstr", "msgid", 1)
            previous = previous.encode(self._file.encoding, "replace").decode(self._file.encoding)
            added.setdefault(entry.start, []).extend(f"#| {each}" for each in previous.split("\n"))
        for place, lines in added.items():
            yield Edit(place, place, "".join(line + self._newline for line in lines))

    def _header(self, header: Entry, language: str, plurals: PluralForms | None) -> Iterator[Edit]:
        """Fills in what a template leaves open. `plurals` is None if the file has its own."""
        file, fields = self._file, header.targets[0]
        if language and not file.language:
            fields = with_field(fields, "Language", language)
        if not file.has_charset:
            fields = with_field(fields, "Content-Type", "text/plain; charset=UTF-8")
        has_plural = any(each.sources[1:] for each in file.entries)
        if plurals and (has_plural or file.field("Plural-Forms")):
            fields = with_field(fields, "Plural-Forms", plurals.field)
        if fields != header.targets[0]:
            written = written_targets([fields], False, self._newline)
            yield Edit(header.targets_start, header.end, written)


def _needs_translating(entry: Entry) -> bool:
    return (
        not any(entry.targets)
        and all(map(str.strip, entry.sources))
        and "read-only" not in entry.flags
        and any(is_prose(each, entry.context) for each in entry.sources)
    )
