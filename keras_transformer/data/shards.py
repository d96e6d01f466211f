"""The work that grows with the corpus, one piece at a time. Beam and `train` both map over it."""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from keras_transformer.data import records
from keras_transformer.data.cleaning.rejects import rejects_part
from keras_transformer.data.cleaning.rules import SPLITS, Assignments, assigned_rows
from keras_transformer.data.corpus import Corpus
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.rows import Row
from keras_transformer.text.new_pieces import with_pieces_for
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.workdir import VOCABULARY_FILE

MIN_PART_PAIRS = 50_000
# Of one input. Training reads from all parts at once.
MAX_PARTS = 16
TOKENIZED_SPLITS = ("train", "validation")  # Training never sees the test split.


def store_input(number: int, text: Input, assignments: Assignments, output: Path) -> Counter[str]:
    """Writes an input's pairs to their splits, or to the rejects, and counts each destination."""
    counts: Counter[str] = Counter()
    size = max(MIN_PART_PAIRS, math.ceil(len(assignments) / MAX_PARTS))
    writers: dict[str, Callable[[str, Row], None]] = {}
    with rejects_part(output, f"{number:05d}") as reject, contextlib.ExitStack() as parts:
        for row, destination in assigned_rows(text, assignments):
            if destination not in SPLITS:
                reject(destination, text.paths[0], row)
            else:
                if counts[destination] % size == 0:
                    path = records.part_path(
                        output,
                        destination,
                        number * MAX_PARTS + counts[destination] // size,
                        text.corpus,
                    )
                    writers[destination] = parts.enter_context(records.row_writer(path))
                writers[destination](text.paths[0], row)
            counts[destination] += 1
    return counts


def plan_tokenizing(examples: Path) -> list[tuple[str, Path]]:
    """The parts that training reads, with their splits."""
    return [(split, part) for split in TOKENIZED_SPLITS for part in records.parts(examples, split)]


def tokenize_part(
    split: str, part: Path, tokenizer: Tokenizer, max_length: int, output: Path
) -> Counter[str]:
    """Stores a part's token ids. Counts pairs under the split's name, or as `too_many_tokens`."""
    counts: Counter[str] = Counter()

    def fitting(reject: Callable[[str, str, Row], None]) -> Iterator[tuple[list[int], list[int]]]:
        rows, ahead = itertools.tee(records.read_rows([part]))
        encoded = tokenizer.encode_pairs((row[:2] for _, row in ahead), max_length)
        for (path, row), pair in zip(rows, encoded, strict=True):
            if pair:
                counts[split] += 1
                yield pair
            else:
                counts["too_many_tokens"] += 1
                reject("too_many_tokens", path, row)

    with rejects_part(output, f"{split}-{part.stem}") as reject:
        records.write_id_pairs(output / part.parent.name / part.name, fitting(reject))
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
    return Tokenizer.train(records.read_pairs(parts), size, symbols=symbols)


def store_corpus(corpus: Corpus, examples: Path) -> Counter[str]:
    """What CorpusExampleGen stores, in a plain loop."""
    stored = (
        store_input(n, text, assignments, examples)
        for n, (text, assignments) in enumerate(corpus.inputs)
    )
    return sum(stored, Counter())


def tokenize_corpus(
    examples: Path, tokenizer: Tokenizer, max_length: int, tokens: Path
) -> Counter[str]:
    """What Tokenize stores, in a plain loop."""
    counts: Counter[str] = Counter()
    for split, part in plan_tokenizing(examples):
        counts.update(tokenize_part(split, part, tokenizer, max_length, tokens))
    tokenizer.save(tokens / VOCABULARY_FILE)
    return counts
