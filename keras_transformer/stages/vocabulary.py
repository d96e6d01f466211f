"""Learns a vocabulary from the training split alone, or extends the base model's for it."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from keras_transformer.config.settings import Config, VocabularySettings
from keras_transformer.data import records
from keras_transformer.errors import InputError
from keras_transformer.inference.loading import vocabulary_path
from keras_transformer.storage.workdir import VOCABULARY_FILE
from keras_transformer.tasks import TASKS
from keras_transformer.text.new_pieces import with_pieces_for
from keras_transformer.text.tokenizer import MAX_TRAINING_SENTENCES, Tokenizer


class VocabularyPlan(BaseModel):
    """The part of a config that the vocabulary depends on. The component takes it as JSON."""

    task: str = "translation"
    size: int = VocabularySettings().size
    adds_pieces: bool = True  # Only training can teach a base model new ones.

    @classmethod
    def of(cls, config: Config) -> "VocabularyPlan":
        trains = config.train.max_steps > 0
        return cls(task=config.task, size=config.vocabulary.size, adds_pieces=trains)


def make_vocabulary(examples: Path, plan: VocabularyPlan, base: Path | None, output: Path) -> str:
    """Writes it into the folder `output`, and gives a summary."""
    parts, origin = records.parts(examples, "train"), ""
    if not parts:
        raise InputError(f"{examples} has no split `train` of gzipped TFRecords.")
    if base:
        tokenizer = own = Tokenizer.load(vocabulary_path(base))
        if plan.adds_pieces:
            tokenizer = with_pieces_for(own, records.read_pairs(parts))
        added = " ".join(map(_visible, tokenizer.pieces()[own.vocabulary_size :]))
        listed = textwrap.shorten(added, 60, placeholder=" …")
        origin = f": the base model's, and {listed}" if added else " of the base model"
    else:
        symbols = TASKS[plan.task].symbols(records.read_pairs(parts))
        tokenizer = Tokenizer.train(_vocabulary_sample(parts), plan.size, symbols=symbols)
    output.mkdir(parents=True, exist_ok=True)
    tokenizer.save(output / VOCABULARY_FILE)
    return f"{tokenizer.vocabulary_size:,} pieces{origin}"


def _vocabulary_sample(parts: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """SentencePiece would draw its own sample of a large corpus, and another in every process."""
    count = records.count_records(parts)
    is_drawn = np.random.default_rng(0).permutation(count) < MAX_TRAINING_SENTENCES // 2
    return itertools.compress(records.read_pairs(parts), is_drawn.tobytes())


def _visible(piece: str) -> str:
    return f"U+{ord(piece[0]):04X}" if piece.isspace() else piece
