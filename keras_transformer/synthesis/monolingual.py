"""Cleans the sentences that a model will translate, and stores them in shards."""

import gzip
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from more_itertools import chunked

from keras_transformer.config.settings import CleanSettings
from keras_transformer.data import records
from keras_transformer.data.cleaning.filters import near_duplicate_key, reason_to_drop_sentence
from keras_transformer.data.cleaning.rejects import describe_dropped, rejects_part, with_dropped
from keras_transformer.data.reading.lines import UNREADABLE
from keras_transformer.errors import InputError
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.storage.mirror import read_file
from keras_transformer.synthesis.corpus import SyntheticCorpus
from keras_transformer.synthesis.held_out_text import HeldOutText

SHARD_SENTENCES = 1024  # The most that a kill loses, for each worker.

Sentence = tuple[str, int, str]  # Its file, its line and its text.


@dataclass(frozen=True)
class StoredText:
    """A folder of shards. Each is named by its sentences, and so is its translation."""

    folder: Path

    def shards(self) -> list[Path]:
        return sorted(self.folder.glob("shard-*.json.gz"))

    def counts(self) -> Counter[str]:
        """The kept sentences as "train", and the others by reason."""
        return Counter(json.loads((self.folder / "counts.json").read_bytes()))

    def held_out(self) -> HeldOutText:
        """Both sides of every pair that is scored."""
        return HeldOutText(json.loads(read_file(self.folder / "held_out.json")))


def read_shard(shard: Path) -> list[Sentence]:
    return list(map(tuple, json.loads(gzip.decompress(read_file(shard)))))


def content_name(shard: Path) -> str:
    return shard.name.rpartition("-")[2]


def store_text(
    corpus: SyntheticCorpus, examples: Path, judged: Iterable[tuple[str, str]], output: Path
) -> StoredText:
    """`examples` has the real pairs alone. A teacher translates their sources too.

    `judged` are the pairs that the gate judges by beside the validation split.
    """
    output.mkdir(parents=True, exist_ok=True)
    counts: Counter[str] = Counter()
    parts = [part for split in ("validation", "test") for part in records.parts(examples, split)]
    scored = [text for pair in (*records.read_pairs(parts), *judged) for text in pair if text]
    (output / "held_out.json").write_text(json.dumps(scored))
    held_out = HeldOutText(scored)
    cleaner = _Cleaner(corpus.languages.source, corpus.clean, held_out)

    def kept_text() -> Iterator[Sentence]:
        with rejects_part(output, "0-text") as reject:
            for text in corpus.text_files():
                for row in text.rows():
                    if reason := cleaner.reason_to_drop(row.source):
                        counts[reason] += 1
                        reject(reason, text.paths[0], corpus.row(row.source, "", row.line))
                    else:
                        yield text.paths[0], row.line, row.source

    def real_sources() -> Iterator[Sentence]:
        # A part at a time, so that pairs added at the end leave the earlier shards as they were.
        for part in [] if corpus.is_backward else records.parts(examples, "train"):
            for path, row in records.read_rows([part]):
                if not held_out.is_in(row.source) and cleaner.is_new(row.source):
                    yield path, row.line, row.source

    shards = (chunked(each, SHARD_SENTENCES) for each in (kept_text(), real_sources()))
    for number, sentences in enumerate(itertools.chain.from_iterable(shards)):
        name = fingerprint([sentence for *_, sentence in sentences])[:20]
        content = gzip.compress(json.dumps(sentences).encode(), compresslevel=1, mtime=0)
        (output / f"shard-{number:07d}-{name}.json.gz").write_bytes(content)
        counts["train"] += len(sentences)
    if not counts["train"]:
        raise InputError(f"{corpus.name}.text has no sentence left: {describe_dropped(counts)}.")
    (output / "counts.json").write_text(json.dumps(counts))
    return StoredText(output)


def describe_text(corpus: SyntheticCorpus, counts: Counter[str]) -> str:
    return with_dropped(f"{counts['train']:,} sentences in {corpus.languages.source}", counts)


class _Cleaner:
    """By the rules that need only one side. Held-out sentences go whatever `drop` says."""

    def __init__(self, language: str, settings: CleanSettings, held_out: HeldOutText) -> None:
        self._language, self._settings, self._held_out = language, settings, held_out
        self._seen: set[int] = set()
        self._seen_nearly: set[int] = set()

    def reason_to_drop(self, sentence: str) -> str | None:
        drop = self._settings.drop
        if UNREADABLE in sentence:
            return "malformed"
        if len(sentence) > self._settings.max_characters:
            return "too_long"
        if self._held_out.is_in(sentence):
            return "overlap"
        if reason := reason_to_drop_sentence(sentence, self._language, drop):
            return reason
        if not self.is_new(sentence) and "duplicate" in drop:
            return "duplicate"
        if "near_duplicate" in drop:
            is_new = _add(self._seen_nearly, near_duplicate_key(sentence, ""))
            return None if is_new else "near_duplicate"
        return None

    def is_new(self, sentence: str) -> bool:
        return _add(self._seen, sentence)


def _add(seen: set[int], text: str) -> bool:
    """Whether it was not there yet. The set lives in one process, so Python's hash will do."""
    before = len(seen)
    seen.add(hash(text))
    return len(seen) > before
