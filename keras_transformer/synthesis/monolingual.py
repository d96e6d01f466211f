"""Cleans the sentences that a model will translate, and stores them in shards."""

import gzip
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from more_itertools import chunked

from keras_transformer.config.settings import CleanSettings
from keras_transformer.data import records
from keras_transformer.data.cleaning.filters import near_duplicate_key, reason_to_drop_sentence
from keras_transformer.data.cleaning.overlap import sentence_hash
from keras_transformer.data.cleaning.rejects import describe_dropped, rejects_part, with_dropped
from keras_transformer.data.reading.lines import UNREADABLE
from keras_transformer.errors import InputError
from keras_transformer.fingerprint import fingerprint
from keras_transformer.synthesis.corpus import SyntheticCorpus

SHARD_SENTENCES = 1024  # The most that a kill loses, for each worker.

Sentence = tuple[str, int, str]  # Its file, its line and its text.


def held_out_key(sentence: str) -> int:
    """By letters and digits alone: a crawl has test sentences with other quotes or no full stop."""
    return sentence_hash("".join(filter(str.isalnum, sentence)) or sentence)


@dataclass(frozen=True)
class StoredText:
    """A folder of shards. Each is named by its sentences, and so is its translation."""

    folder: Path

    def shards(self) -> list[Path]:
        return sorted(self.folder.glob("shard-*.json.gz"))

    def counts(self) -> Counter[str]:
        """The kept sentences as "train", and the others by reason."""
        return Counter(json.loads((self.folder / "counts.json").read_bytes()))

    def held_out(self) -> set[int]:
        """The `held_out_key` of both sides of every validation and test pair."""
        return set(np.load(self.folder / "held_out.npy").tolist())


def read_shard(shard: Path) -> list[Sentence]:
    return list(map(tuple, json.loads(gzip.decompress(shard.read_bytes()))))


def content_name(shard: Path) -> str:
    return shard.name.rpartition("-")[2]


def store_text(corpus: SyntheticCorpus, examples: Path, output: Path) -> StoredText:
    """`examples` has the real pairs alone. A teacher translates their sources too."""
    output.mkdir(parents=True, exist_ok=True)
    counts: Counter[str] = Counter()
    held_out = set(map(held_out_key, _held_out_sentences(corpus, examples)))
    cleaner = _Cleaner(corpus.languages[0], corpus.clean, held_out)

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
                if held_out_key(row.source) not in held_out and cleaner.is_new(row.source):
                    yield path, row.line, row.source

    shards = (chunked(each, SHARD_SENTENCES) for each in (kept_text(), real_sources()))
    for number, sentences in enumerate(itertools.chain.from_iterable(shards)):
        name = fingerprint([sentence for *_, sentence in sentences])[:20]
        content = gzip.compress(json.dumps(sentences).encode(), compresslevel=1, mtime=0)
        (output / f"shard-{number:07d}-{name}.json.gz").write_bytes(content)
        counts["train"] += len(sentences)
    if not counts["train"]:
        raise InputError(f"{corpus.name}.text has no sentence left: {describe_dropped(counts)}.")
    np.save(output / "held_out.npy", np.array(sorted(held_out), np.uint64))
    (output / "counts.json").write_text(json.dumps(counts))
    return StoredText(output)


def describe_text(corpus: SyntheticCorpus, counts: Counter[str]) -> str:
    return with_dropped(f"{counts['train']:,} sentences in {corpus.languages[0]}", counts)


def _held_out_sentences(corpus: SyntheticCorpus, examples: Path) -> Iterator[str]:
    parts = [part for split in ("validation", "test") for part in records.parts(examples, split)]
    for pair in records.read_pairs(parts):
        yield from pair
    for text in corpus.validation_sets():
        for row in text.rows():
            yield from (row.source, row.target)


class _Cleaner:
    """The reasons of pairs that one side can have. Held-out sentences go whatever `drop` says."""

    def __init__(self, language: str, settings: CleanSettings, held_out: set[int]) -> None:
        self._language, self._settings, self._held_out = language, settings, held_out
        self._seen: set[int] = set()
        self._seen_nearly: set[int] = set()

    def reason_to_drop(self, sentence: str) -> str | None:
        drop = self._settings.drop
        if UNREADABLE in sentence:
            return "malformed"
        if len(sentence) > self._settings.max_characters:
            return "too_long"
        if held_out_key(sentence) in self._held_out:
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
