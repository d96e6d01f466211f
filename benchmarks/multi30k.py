"""The real text that benchmarks run on. It is kept in files, which need only NumPy to read."""

import itertools
from pathlib import Path

import click
import numpy as np

import keras_transformer as kt
from benchmarks.race import SCRATCH
from keras_transformer.cli.screen import silenced
from keras_transformer.data.batching import token_batches

VOCABULARY_SIZE = 10_000  # That of the published Transformer-Tiny.

data_option = click.option("--data", metavar="DIR", help="Multi30k's files, or it is downloaded.")
preset_option = click.option("--preset", type=click.Choice(["tiny", "base"]), default="tiny")
rounds_option = click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)


def tokenizer(data: str | None) -> "kt.Tokenizer":
    with silenced():
        return kt.Tokenizer.train(kt.load_corpus("multi30k", data).train, VOCABULARY_SIZE)


def training_batches(data: str | None, batch_tokens: int, count: int) -> Path:
    path = SCRATCH / f"batches-{count}x{batch_tokens}.npz"
    if not path.exists():
        write_batches(path, data, tokenizer(data), batch_tokens, count)
    return path


def write_batches(
    path: Path, data: str | None, vocabulary: "kt.Tokenizer", batch_tokens: int, count: int
) -> None:
    encoded = filter(None, vocabulary.encode_pairs(kt.load_corpus("multi30k", data).train))
    pairs = [(np.array(s, np.int32), np.array(t, np.int32)) for s, t in encoded]
    rng = np.random.default_rng(0)
    batches = token_batches(pairs, vocabulary.special_ids, batch_tokens, rng)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    first = itertools.islice(batches, count)
    np.savez(path, *(ids for inputs, labels in first for ids in (*inputs, labels)))


def validation_sources(data: str | None) -> Path:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    lines = (f"{pair.source}\n" for pair in kt.load_corpus("multi30k", data).validation)
    (SCRATCH / "sources.txt").write_text("".join(lines), "utf-8")
    return SCRATCH / "sources.txt"
