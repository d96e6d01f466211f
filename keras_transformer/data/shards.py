"""The work that grows with the corpus, one piece at a time. Beam and `train` both map over it."""

import contextlib
import functools
import itertools
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from more_itertools import chunked

from keras_transformer.data import records
from keras_transformer.data.cleaning.checks import TrainingSample
from keras_transformer.data.cleaning.overlap import SEEN_FILE, write_seen
from keras_transformer.data.cleaning.rejects import rejects_part
from keras_transformer.data.cleaning.rules import SPLITS, Assignments, assigned_rows
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.example_bytes import count_packed
from keras_transformer.data.freed_memory import returning_freed_memory
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.rows import Row
from keras_transformer.data.word_cache import PackedEncoder
from keras_transformer.storage.workdir import VOCABULARY_FILE
from keras_transformer.text.new_pieces import with_pieces_for
from keras_transformer.text.tokenizer import MAX_TRAINING_SENTENCES, Tokenizer

MIN_PART_PAIRS = 50_000
# Of one input. Training reads from all parts at once.
MAX_PARTS = 16
MAX_SAMPLED_PAIRS = 100_000
TOKENIZED_SPLITS = ("train", "validation")  # Training never sees the test split.
_TOKENIZE_BATCH = 1024

AssignedRange: TypeAlias = tuple[Input, Assignments]
StoringTask: TypeAlias = Callable[[], Counter[str]]  # It writes one file, and counts its rows.


def plan_storing(
    number: int, ranges: Sequence[AssignedRange], output: Path
) -> Iterator[StoringTask]:
    """What `_store_input` writes of the input with these ranges, in tasks for any worker."""
    size = _part_size(sum(len(assignments) for _, assignments in ranges))
    for index, split in enumerate(SPLITS):
        # How many of the split's pairs come before each range, and after the last.
        before = [0, *itertools.accumulate(int((each == index).sum()) for _, each in ranges)]
        for start in range(0, before[-1], size):
            path = _part_path(output, split, number, start // size, ranges[0][0])
            first, end = bisect_right(before, start) - 1, bisect_left(before, start + size)
            skipped = start - before[first]
            yield functools.partial(_store_part, ranges[first:end], split, skipped, size, path)
    for index, (text, assignments) in enumerate(ranges):
        if (assignments >= len(SPLITS)).any():
            name = f"{number:05d}-{index:06d}"
            yield functools.partial(_store_rejects, text, assignments, output, name)


def _store_part(
    ranges: Sequence[AssignedRange], split: str, skipped: int, size: int, path: Path
) -> Counter[str]:
    rows = (
        row for each in ranges for row, destination in assigned_rows(*each) if destination == split
    )
    file, count = ranges[0][0].paths[0], 0
    with records.row_writer(path) as write:
        for row in itertools.islice(rows, skipped, skipped + size):
            write(file, row)
            count += 1
    return Counter({split: count})


def _store_rejects(text: Input, assignments: Assignments, output: Path, name: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    with rejects_part(output, name) as reject:
        for row, destination in assigned_rows(text, assignments):
            if destination not in SPLITS:
                reject(destination, text.paths[0], row)
                counts[destination] += 1
    return counts


def _store_input(number: int, text: Input, assignments: Assignments, output: Path) -> Counter[str]:
    """Writes an input's pairs to their splits, or to the rejects, in one pass."""
    counts: Counter[str] = Counter()
    size = _part_size(len(assignments))
    writers: dict[str, Callable[[str, Row], None]] = {}
    with rejects_part(output, f"{number:05d}") as reject, contextlib.ExitStack() as parts:
        for row, destination in assigned_rows(text, assignments):
            if destination not in SPLITS:
                reject(destination, text.paths[0], row)
            else:
                if counts[destination] % size == 0:
                    part = counts[destination] // size
                    path = _part_path(output, destination, number, part, text)
                    writers[destination] = parts.enter_context(records.row_writer(path))
                writers[destination](text.paths[0], row)
            counts[destination] += 1
    return counts


def _part_size(rows: int) -> int:
    return max(MIN_PART_PAIRS, math.ceil(rows / MAX_PARTS))


def _part_path(output: Path, split: str, number: int, part: int, text: Input) -> Path:
    return records.part_path(output, split, number * MAX_PARTS + part, text.corpus)


def sample_training(examples: Path, count: int) -> TrainingSample:
    """Of `count` stored pairs, what `check` draws. Of very many, it sees the start of each part."""
    parts = records.parts(examples, "train")
    sizes = [part.stat().st_size for part in parts]
    pairs: list[tuple[str, str]] = []
    for part, size in zip(parts, sizes, strict=True):
        share = math.ceil(MAX_SAMPLED_PAIRS * size / sum(sizes))
        wanted = share if count > MAX_SAMPLED_PAIRS else count
        pairs += itertools.islice(records.read_pairs([part]), wanted)
    return TrainingSample.of(pairs, len(pairs))


def write_training_sources(examples: Path, inherited: Path | None, folder: Path) -> Path:
    """The hashes of all that a model was trained on, for later runs to check their splits by.

    `inherited` is that file of the model that it started from.
    """
    sources = (pair.source for pair in records.read_pairs(records.parts(examples, "train")))
    write_seen(sources, folder / SEEN_FILE, inherited)
    return folder / SEEN_FILE


def plan_tokenizing(examples: Path) -> list[tuple[str, Path]]:
    """The parts that training reads, with their splits."""
    return [(split, part) for split in TOKENIZED_SPLITS for part in records.parts(examples, split)]


def tokenize_part(
    split: str, part: Path, encoder: PackedEncoder, max_length: int, output: Path
) -> Counter[str]:
    """Stores a part's token ids. Counts pairs under the split's name, or as `too_many_tokens`."""
    counts: Counter[str] = Counter()

    def fitting(reject: Callable[[str, str, Row], None]) -> Iterator[tuple[bytes, bytes]]:
        for batch in chunked(records.read_rows([part]), _TOKENIZE_BATCH):
            encoded = encoder.encode([row for _, row in batch])
            for (path, row), (source, target) in zip(batch, encoded, strict=True):
                if count_packed(source) <= max_length and count_packed(target) <= max_length:
                    counts[split] += 1
                    yield source, target
                else:
                    counts["too_many_tokens"] += 1
                    reject("too_many_tokens", path, row)

    with rejects_part(output, f"{split}-{part.stem}") as reject:
        records.write_packed_pairs(output / part.parent.name / part.name, fitting(reject))
    return counts


def make_tokenizer(
    examples: Path,
    size: int,
    find_symbols: Callable[[Iterable[tuple[str, str]]], list[str]],
    base_vocabulary: Path | None = None,
    add_pieces: bool = True,
) -> Tokenizer:
    """Learned from the training split alone, or else the base model's, with what that needs."""
    parts = records.parts(examples, "train")
    if base_vocabulary:
        base = Tokenizer.load(base_vocabulary)
        return with_pieces_for(base, records.read_pairs(parts)) if add_pieces else base
    symbols = find_symbols(records.read_pairs(parts))
    with returning_freed_memory():
        return Tokenizer.train(_vocabulary_sample(parts), size, symbols=symbols)


def _vocabulary_sample(parts: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """SentencePiece would draw its own sample of a large corpus, and another in every process."""
    count = records.count_records(parts)
    is_drawn = np.random.default_rng(0).permutation(count) < MAX_TRAINING_SENTENCES // 2
    return itertools.compress(records.read_pairs(parts), is_drawn.tobytes())


def store_corpus(corpus: Corpus, examples: Path) -> Counter[str]:
    """What CorpusExampleGen stores, in a plain loop."""
    stored = (
        _store_input(n, text, assignments, examples)
        for n, (text, assignments) in enumerate(corpus.inputs)
    )
    return sum(stored, Counter())


def tokenize_corpus(
    examples: Path, tokenizer: Tokenizer, max_length: int, tokens: Path
) -> Counter[str]:
    """What Tokenize stores, in a plain loop."""
    counts: Counter[str] = Counter()
    encoder = PackedEncoder(tokenizer)
    for split, part in plan_tokenizing(examples):
        counts.update(tokenize_part(split, part, encoder, max_length, tokens))
    tokenizer.save(tokens / VOCABULARY_FILE)
    return counts
