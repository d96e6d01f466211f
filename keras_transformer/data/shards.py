"""The work that grows with the corpus, one shard at a time. Beam and `train` both map over it."""

import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from more_itertools import chunked

from keras_transformer.data import records
from keras_transformer.data.corpus import Corpus, ParallelText
from keras_transformer.text.tokenizer import Tokenizer

MIN_SHARD_LINES = 50_000
# Gzip cannot seek, so a shard reads past the lines before it. The cap keeps the total linear.
MAX_SHARDS = 16
TOKENIZED_SPLITS = ("train", "validation")  # Training never sees the test split.
_TOKENIZE_BATCH = 1024


class Shard(NamedTuple):
    split: str
    number: int
    text: ParallelText
    start: int
    stop: int


def plan_shards(corpus: Corpus) -> list[Shard]:
    shards = []
    for split, text in corpus.splits.items():
        lines = text.check()
        size = max(MIN_SHARD_LINES, math.ceil(lines / MAX_SHARDS))
        for number, start in enumerate(range(0, lines, size)):
            shards.append(Shard(split, number, text, start, min(start + size, lines)))
    return shards


def ingest_shard(shard: Shard, output: Path) -> Counter[str]:
    """Stores a shard's pairs. Counts them under the split's name, and those dropped as `blank`."""
    pairs = (pair for pair in shard.text.lines(shard.start, shard.stop) if all(pair))
    kept = records.write_pairs(records.part_path(output, shard.split, shard.number), pairs)
    return Counter({shard.split: kept, "blank": shard.stop - shard.start - kept})


def plan_tokenizing(examples: Path) -> list[tuple[str, Path]]:
    """The parts that training reads, with their splits."""
    return [(split, part) for split in TOKENIZED_SPLITS for part in records.parts(examples, split)]


def tokenize_part(
    split: str, part: Path, tokenizer: Tokenizer, max_length: int, output: Path
) -> Counter[str]:
    """Stores a part's token ids. Counts pairs under the split's name, or as `too_long`."""
    counts: Counter[str] = Counter()

    def fits(pair: tuple[list[int], list[int]]) -> bool:
        fitting = max(map(len, pair)) <= max_length
        counts[split if fitting else "too_long"] += 1
        return fitting

    encoded = (
        pair
        for batch in chunked(records.read_pairs([part]), _TOKENIZE_BATCH)
        for pair in tokenizer.encode_pairs(batch)
    )
    records.write_id_pairs(output / part.parent.name / part.name, filter(fits, encoded))
    return counts
