"""From stored pairs to token ids, a part at a time. Beam and `train` both map over the parts."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from more_itertools import chunked

from keras_transformer.data import records
from keras_transformer.data.cleaning.rejects import folders_with_rejects, join_rejects, rejects_part
from keras_transformer.data.reading.rows import Row
from keras_transformer.storage.workdir import VOCABULARY_FILE
from keras_transformer.text.tokenizer import Tokenizer

TOKENIZED_SPLITS = ("train", "validation")  # Training never sees the test split.
_TOKENIZE_BATCH = 1024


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
            encoded = tokenizer.encode_pairs((row[:2] for _, row in batch), max_length)
            for (path, row), ids in zip(batch, encoded, strict=True):
                if ids:
                    counts[split] += 1
                    yield ids
                else:
                    counts["too_many_tokens"] += 1
                    reject("too_many_tokens", path, row)

    with rejects_part(output, f"{split}-{part.stem}") as reject:
        records.write_id_pairs(output / f"Split-{split}" / part.name, fitting(reject))
    if split == "validation":
        (text := output / f"Split-{records.VALIDATION_TEXT}").mkdir(exist_ok=True)
        shutil.copyfile(part, text / part.name)
    return counts


def tokenize_corpus(examples: Path, max_length: int, tokens: Path) -> Counter[str]:
    """All parts in a plain loop. `tokens` already has the vocabulary."""
    tokenizer = Tokenizer.load(tokens / VOCABULARY_FILE)
    parts = plan_tokenizing(examples)
    return sum((tokenize_part(*each, tokenizer, max_length, tokens) for each in parts), Counter())


def list_rejects(examples: Path, tokens: Path, destination: Path) -> None:
    """All that cleaning, translating and tokenizing have dropped."""
    join_rejects([*folders_with_rejects(examples), tokens], destination)
