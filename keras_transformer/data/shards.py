"""Stores a cleaned corpus in parts: as tasks that Beam spreads, or in one pass."""

import contextlib
import functools
import itertools
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from keras_transformer.data import records
from keras_transformer.data.cleaning.checks import TrainingSample
from keras_transformer.data.cleaning.rejects import rejects_part
from keras_transformer.data.cleaning.rules import SPLITS, Assignments, assigned_rows
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.rows import Row
from keras_transformer.storage.mirror import delivering

MIN_PART_PAIRS = 50_000
# Of one input. Training reads from all parts at once.
MAX_PARTS = 16
MAX_SAMPLED_PAIRS = 100_000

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
    with delivering(path.parent) as folder, records.row_writer(folder / path.name) as write:
        for row in itertools.islice(rows, skipped, skipped + size):
            write(file, row)
            count += 1
    return Counter({split: count})


def _store_rejects(text: Input, assignments: Assignments, output: Path, name: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    with delivering(output) as folder, rejects_part(folder, name) as reject:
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
    return records.part_path(output, split, number * MAX_PARTS + part, text.mixed_as)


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


def store_corpus(corpus: Corpus, examples: Path) -> Counter[str]:
    """What CorpusExampleGen stores, in a plain loop."""
    stored = (
        _store_input(n, text, assignments, examples)
        for n, (text, assignments) in enumerate(corpus.inputs)
    )
    return sum(stored, Counter())
