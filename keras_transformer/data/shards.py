"""The work that grows with the corpus, one piece at a time. Beam and `train` both map over it."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from more_itertools import chunked

from keras_transformer.data import records
from keras_transformer.data.cleaning import SPLITS, Fates, rows_with_fates
from keras_transformer.data.inputs import Input
from keras_transformer.data.readers.row import Row
from keras_transformer.data.rejects import rejects_part
from keras_transformer.text.tokenizer import Tokenizer

MIN_PART_PAIRS = 50_000
# Of one input. Training reads from all parts at once.
MAX_PARTS = 16
TOKENIZED_SPLITS = ("train", "validation")  # Training never sees the test split.
_TOKENIZE_BATCH = 1024


def store_input(number: int, text: Input, fates: Fates, output: Path) -> Counter[str]:
    """Writes an input's pairs to their splits, or to the rejects, and counts each fate."""
    counts: Counter[str] = Counter()
    size = max(MIN_PART_PAIRS, math.ceil(len(fates) / MAX_PARTS))
    writers: dict[str, Callable[[str, Row], None]] = {}
    with rejects_part(output, f"{number:05d}") as reject, contextlib.ExitStack() as parts:
        for row, fate in rows_with_fates(text, fates):
            if fate not in SPLITS:
                reject(fate, text.paths[0], row)
            else:
                if counts[fate] % size == 0:
                    path = records.part_path(
                        output, fate, number * MAX_PARTS + counts[fate] // size
                    )
                    writers[fate] = parts.enter_context(records.row_writer(path))
                writers[fate](text.paths[0], row)
            counts[fate] += 1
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
        for batch in chunked(records.read_rows([part]), _TOKENIZE_BATCH):
            encoded = tokenizer.encode_pairs([row[:2] for _, row in batch])
            for (path, row), pair in zip(batch, encoded, strict=True):
                if max(map(len, pair)) <= max_length:
                    counts[split] += 1
                    yield pair
                else:
                    counts["too_many_tokens"] += 1
                    reject("too_many_tokens", path, row)

    with rejects_part(output, f"{split}-{part.stem}") as reject:
        records.write_id_pairs(output / part.parent.name / part.name, fitting(reject))
    return counts
