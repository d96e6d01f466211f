"""`Memory`: approved translations, and the nearest of them to a text."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping

import apsw
from more_itertools import unique_everseen
from rapidfuzz.distance import Levenshtein

from keras_transformer.config.settings import CleanSettings, DataSettings
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.data.reading.corpus_files import Input, find_pairs
from keras_transformer.data.reading.lines import NOT_TEXT
from keras_transformer.data.reading.rows import AnnotatedRow
from keras_transformer.documents.document import Match
from keras_transformer.errors import InputError
from keras_transformer.memory.index import FORMAT_VERSION, Entry, Index
from keras_transformer.memory.segment import Segment, in_layout_of
from keras_transformer.storage import files
from keras_transformer.storage.checksums import fingerprint

MIN_SIMILARITY = 50  # Per cent. Below it, a match gained nothing on validation messages.
MAX_NEAR_WORDS = 150  # The model reads no more of a match.
MAX_TEXT_CHARACTERS = 20_000
_ADVICE = re.compile(r"(?<=\.) [A-Z](?:(?!\. ).)*\b(?:data|clean)\.\w.*")


class Memory:
    """Approved translations, for `translate` to return or to follow.

    Its index is built once, in the user's cache folder. Each call of `translate` first takes in
    what has changed in the files.

    Args:
        path: A file in any corpus format, a folder of such files, or a name with a `*`.
        source: The source language's code.
        target: The same for the target.

    Example:
        memory = Memory("memory.tmx", source="en", target="de")
        translator.translate(["Could not open %s"], memory=memory)
    """

    def __init__(self, path: str | os.PathLike[str], *, source: str, target: str) -> None:
        if not (source and target and source != target):
            raise InputError('A memory needs two languages, as in source="en", target="de".')
        self._path = files.locate(os.fspath(path), os.getcwd())
        self._settings = DataSettings(dir=self._path, source=source, target=target)
        self._lock = threading.Lock()
        self._inputs()  # A wrong name should leave no index behind.
        (folder := files.cache_folder() / "memories").mkdir(0o700, parents=True, exist_ok=True)
        index = folder / f"{fingerprint(FORMAT_VERSION, self._path, source, target)[:16]}.sqlite"
        try:
            self._index = Index(index)
            self.refresh()
        except apsw.Error as error:
            raise InputError(f"{index}: {error}. It is only an index: delete it.") from None

    def refresh(self) -> None:
        """Takes in what has changed in the files."""
        with self._lock:
            inputs, stored = self._inputs(), self._index.states()
            described = {text.paths[0]: list(map(files.describe, text.paths)) for text in inputs}
            self._order = _file_ages({path: each[-1].modified for path, each in described.items()})
            for path in stored.keys() - self._order.keys():
                self._index.forget(path)
            for text in inputs:
                state = json.dumps(described[text.paths[0]])
                if state != stored.get(text.paths[0]):
                    self._index.update(text.paths[0], state, _entries(text))
            if self._index.is_empty():
                raise InputError(f"{self._path} has no approved translation.")

    def find(self, text: str, context: str | None = None) -> Match | None:
        """The exact match, or else the nearest, unless even that is too far.

        Args:
            text: A sentence or a message.
            context: What sets it apart from others of the same text, such as its `msgctxt`.
        """
        if (
            len(text) > MAX_TEXT_CHARACTERS
            or NOT_TEXT.search(text)
            or not any(map(str.isalpha, text))
        ):
            return None
        segment = Segment(text)
        with self._lock:
            alike = self._index.with_skeleton(segment)
            return self._exact(text, segment, alike, context) or self._near(segment, alike)

    def _exact(
        self, text: str, segment: Segment, alike: list[Entry], context: str | None
    ) -> Match | None:
        def rank(entry: Entry) -> tuple[object, ...]:
            return entry.context == (context or ""), entry.source == segment.text, self._age(entry)

        ranked = sorted(alike, key=rank, reverse=True)
        # A pair that was corrected since must not come back for another number.
        for entry in unique_everseen(ranked, lambda each: (each.source, each.context)):
            if context and entry.context not in ("", context):
                continue
            sides = Segment(entry.source), Segment(entry.target)
            if approved := segment.adapt(*sides, self._settings.target):
                return _match(entry, 100, in_layout_of(text, entry.source, approved))
        return None

    def _near(self, segment: Segment, alike: list[Entry]) -> Match | None:
        if len(words := segment.words) > MAX_NEAR_WORDS:
            return None
        scored = [
            (Levenshtein.normalized_similarity(words, entry.words.split()), self._age(entry), entry)
            for entry in {*alike, *self._index.sharing_terms(words)}
        ]
        if scored and (similarity := int(100 * max(scored)[0])) >= MIN_SIMILARITY:
            return _match(max(scored)[2], min(similarity, 99))
        return None

    def _age(self, entry: Entry) -> tuple[str, int, int]:
        """Higher for a newer one."""
        saved, place = self._order.get(entry.file, ("", -1))
        return entry.changed or saved, place, entry.line

    def _inputs(self) -> list[Input]:
        try:
            return find_pairs(self._path, self._settings)
        except InputError as error:
            raise _with_own_advice(error, self._settings) from None


def _file_ages(modified: Mapping[str, float]) -> dict[str, tuple[str, int]]:
    """Each file's time as TMX writes it, and its place by name.

    Files that differ only in their numbers share a time, since copying them changes it at random.
    """
    series = {
        path: re.sub(r"\d+", "0", path) for path in sorted(modified, key=modified.__getitem__)
    }
    latest = {name: modified[path] for path, name in series.items()}
    by_name = sorted(series, key=lambda path: re.sub(r"\d+", lambda n: n[0].rjust(20, "0"), path))
    return {
        path: (time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(latest[series[path]])), place)
        for place, path in enumerate(by_name)
    }


def _with_own_advice(error: InputError, settings: DataSettings) -> InputError:
    """The readers' advice names keys of a run's config, and a memory has none."""
    message = _ADVICE.sub("", str(error))
    if "data.encoding" in str(error) and "Save it" not in message:
        message += " Save it as UTF-8."
    elif re.search("data.header|source_column", str(error)):
        message += f" Name its two sides {settings.source} and {settings.target}."
    return InputError(message)


def _match(entry: Entry, similarity: int, approved: str = "") -> Match:
    return Match(entry.source, entry.target, similarity, entry.file, entry.line, approved)


def _entries(text: Input) -> Iterator[Entry]:
    """A file whose sides are swapped or out of step would give wrong translations as approved."""
    try:
        check_input(text, "translation", CleanSettings().drop)
        for row in text.rows():
            notes = row if isinstance(row, AnnotatedRow) else AnnotatedRow
            if row.source and row.target:
                yield Entry(*(notes.written or row[:2]), notes.context, notes.changed, row.line)
    except InputError as error:
        raise _with_own_advice(error, text.settings) from None
