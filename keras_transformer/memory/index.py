"""A memory's pairs in SQLite, with a full-text index of their sources' words and pairs of words."""

import hashlib
import heapq
import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

# Not `sqlite3`: imported after TensorFlow 2.20, that gets its SQLite, which has no full-text index.
import apsw

from keras_transformer.memory.segment import Segment

FORMAT_VERSION = 1  # It is in the file's name, so another is simply built anew.
# These bound a lookup, whatever the memory's size. A commoner term gives only its newest pairs.
MAX_TERMS, MAX_PAIRS_OF_TERM, CANDIDATES = 40, 1000, 300
_WAIT_SECONDS = 3600  # For another process that is building the same index.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path TEXT UNIQUE, state TEXT);
CREATE TABLE IF NOT EXISTS pairs (
    id INTEGER PRIMARY KEY, source TEXT, target TEXT, context TEXT, changed TEXT, line INTEGER,
    file INTEGER, digest INTEGER, skeleton INTEGER, words TEXT
);
CREATE INDEX IF NOT EXISTS by_skeleton ON pairs (skeleton);
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (
    listed, content='', detail=none, columnsize=0, tokenize=ascii
);
"""
_SELECT = (
    "SELECT source, target, context, changed, line, path, words "
    "FROM pairs JOIN files ON file = files.id"
)


class Entry(NamedTuple):
    source: str
    target: str
    context: str
    changed: str  # As TMX writes a time, or empty.
    line: int
    file: str = ""
    words: str = ""  # Those of its source's `Segment`, between spaces.


class Index:
    def __init__(self, path: Path) -> None:
        self._database = apsw.Connection(str(path))
        self._database.set_busy_timeout(1000 * _WAIT_SECONDS)
        self._database.transaction_mode = "IMMEDIATE"
        self._database.execute(_SCHEMA)

    def states(self) -> dict[str, str]:
        """Of each file, when it was last read."""
        return dict(self._database.execute("SELECT path, state FROM files"))

    def is_empty(self) -> bool:
        return not self._database.execute("SELECT 1 FROM pairs LIMIT 1").fetchall()

    def update(self, path: str, state: str, entries: Iterable[Entry]) -> None:
        """Indexes only the pairs that are new to the file, and drops those that it has lost."""
        run = self._database.execute
        with self._database:
            run("INSERT OR IGNORE INTO files (path) VALUES (?)", [path])
            ((file,),) = run("SELECT id FROM files WHERE path = ?", [path])
            run("UPDATE files SET state = ? WHERE id = ?", [state, file])
            stored = run("SELECT digest, id, line FROM pairs WHERE file = ?", [file])
            known = {digest: (number, line) for digest, number, line in stored}
            unseen = set(known)
            for entry in entries:
                unseen.discard(digest := _digest(json.dumps(entry[:4])))
                if digest not in known:
                    known[digest] = self._add(entry, file, digest), entry.line
                elif (number := known[digest][0]) and known[digest][1] != entry.line:
                    known[digest] = number, entry.line
                    run("UPDATE pairs SET line = ? WHERE id = ?", [entry.line, number])
            for digest in unseen:
                self._delete(known[digest][0])
            if not state:
                run("DELETE FROM files WHERE id = ?", [file])

    def forget(self, path: str) -> None:
        self.update(path, "", [])

    def with_skeleton(self, segment: Segment) -> list[Entry]:
        """Those with its very text come first, since very many may differ only in a number."""
        query = f"{_SELECT} WHERE skeleton = ? ORDER BY source = ? DESC, pairs.id DESC LIMIT ?"
        values = _digest(segment.skeleton), segment.text, CANDIDATES
        return list(itertools.starmap(Entry, self._database.execute(query, values)))

    def sharing_terms(self, words: Sequence[str]) -> list[Entry]:
        """The pairs that share the most terms with these words. A rare term counts for more."""
        query = (
            "SELECT json_group_array(rowid) FROM "
            "(SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rowid DESC LIMIT ?)"
        )
        scores: Counter[int] = Counter()
        for term in heapq.nlargest(MAX_TERMS, _terms(words), key=len):
            ((found,),) = self._database.execute(query, [f'"{term}"', MAX_PAIRS_OF_TERM])
            numbers = json.loads(found)
            weight = round(math.log2(2 * MAX_PAIRS_OF_TERM / max(len(numbers), 1)) / 2 + 0.5)
            scores.update(numbers * weight)
        best = json.dumps([number for number, _ in scores.most_common(CANDIDATES)])
        query = f"{_SELECT} WHERE pairs.id IN (SELECT value FROM json_each(?))"
        return list(itertools.starmap(Entry, self._database.execute(query, [best])))

    def _add(self, entry: Entry, file: int, digest: int) -> int:
        run, segment = self._database.execute, Segment(entry.source)
        words = segment.words
        values = segment.text, *entry[1:5], file, digest, _digest(segment.skeleton), " ".join(words)
        run("INSERT INTO pairs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        number = self._database.last_insert_rowid()
        run("INSERT INTO terms (rowid, listed) VALUES (?, ?)", [number, " ".join(_terms(words))])
        return number

    def _delete(self, number: int) -> None:
        run = self._database.execute
        ((words,),) = run("SELECT words FROM pairs WHERE id = ?", [number])
        terms = " ".join(_terms(words.split()))
        run("INSERT INTO terms (terms, rowid, listed) VALUES ('delete', ?, ?)", [number, terms])
        run("DELETE FROM pairs WHERE id = ?", [number])


def _terms(words: Sequence[str]) -> list[str]:
    """SQLite's `ascii` tokenizer cuts at ASCII's punctuation, and keeps all else."""
    kept = [word for word in words if word.isalnum() or not word.isascii()]
    return list(dict.fromkeys([*kept, *map("·".join, itertools.pairwise(kept))]))


def _digest(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
