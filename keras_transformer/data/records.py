"""Pairs on disk, as TFX lays out examples: `Split-<name>/part-<n>.gz`, gzipped TFRecords."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_transformer.data.batching import IdPair, Ids
from keras_transformer.data.cleaning.profile import sample_script
from keras_transformer.data.cleaning.rules import ratio_length
from keras_transformer.data.corpus import Pair
from keras_transformer.data.reading.rows import Row
from keras_transformer.errors import InputError, first_line

_PARSE_BATCH, _DESCRIPTIONS_BATCH = 1024, 8192
OPEN_PARTS = 256
VALIDATION_TEXT = "validation_text"  # Beside the token ids, since training scores on real text.
_FAST_GZIP = tf.io.TFRecordOptions("GZIP", compression_level=1)  # Half the time, 5% more bytes.
_SIDES = dict.fromkeys(Pair._fields, tf.io.FixedLenFeature([], tf.string))
# What TensorFlow Data Validation describes. Statistics of the sentences themselves say nothing.
DESCRIBED_FEATURES = {
    "source_characters": tf.int64,
    "target_characters": tf.int64,
    "source_script": tf.string,
    "target_script": tf.string,
    "length_ratio": tf.float32,
}


def part_path(folder: Path, split: str, number: int, corpus: str = "") -> Path:
    """`corpus` is a name in `data.corpora`."""
    return folder / f"Split-{split}" / f"part-{number:05d}{corpus and f'-{corpus}'}.gz"


def corpus_of(part: Path) -> str:
    is_ours = part.stem.startswith("part-")
    return part.stem.removeprefix("part-").partition("-")[2] if is_ours else ""


def parts(folder: Path, split: str) -> list[Path]:
    """Also those of TFX's own ExampleGens, which call the validation split `eval`."""
    directory = folder / f"Split-{split}"
    if split == "validation" and not directory.exists():
        directory = folder / "Split-eval"
    return sorted(directory.glob("part-*.gz")) or sorted(directory.glob("data_tfrecord-*.gz"))


@contextlib.contextmanager
def row_writer(path: Path) -> Iterator[Callable[[str, Row], None]]:
    """Yields a function of a row's file and the row."""
    with _writer(path) as write:
        yield lambda file, row: write(_text_example(file, row))


def read_rows(paths: Sequence[Path]) -> Iterator[tuple[str, Row]]:
    """Another ExampleGen's examples say nothing of their file and line."""
    defaults = {"file": os.fsencode(paths[0]) if paths else b"", "line": 0}
    origin = {
        name: tf.io.FixedLenFeature([], dtype, defaults[name])
        for name, dtype in (("file", tf.string), ("line", tf.int64))
    }
    for batch in _read(paths, _SIDES | origin):
        columns = (batch[name].numpy().tolist() for name in ("file", "source", "target", "line"))
        for file, source, target, line in zip(*columns, strict=True):
            yield os.fsdecode(file), Row(source.decode(), target.decode(), line)


def read_pairs(paths: Sequence[Path]) -> Iterator[Pair]:
    for batch in _read(paths, _SIDES):
        yield from map(Pair, *(map(bytes.decode, batch[side].numpy()) for side in Pair._fields))


def read_descriptions(path: Path) -> Iterator[dict[str, tf.RaggedTensor]]:
    """Batches of `DESCRIBED_FEATURES`. A sentence without a letter has no script."""
    features = {name: tf.io.RaggedFeature(dtype) for name, dtype in DESCRIBED_FEATURES.items()}
    return _read([path], features, _DESCRIPTIONS_BATCH)


def count_records(paths: Sequence[Path]) -> int:
    records = tf.data.TFRecordDataset([str(path) for path in paths], "GZIP")
    return sum(map(len, without_autotuning(records.batch(_PARSE_BATCH))))


def write_id_pairs(path: Path, pairs: Iterable[tuple[list[int], list[int]]]) -> None:
    with _writer(path) as write:
        for source, target in pairs:
            write(_id_example(source, target))


def read_id_pairs(paths: Sequence[Path]) -> Iterator[IdPair]:
    def rows(ragged: tf.RaggedTensor) -> list[Ids]:
        return np.split(ragged.values.numpy().astype(np.int32), ragged.row_splits.numpy()[1:-1])

    feature = tf.io.RaggedFeature(tf.int64)
    for batch in _read(paths, {"source_ids": feature, "target_ids": feature}):
        yield from zip(rows(batch["source_ids"]), rows(batch["target_ids"]), strict=True)


def count_id_pairs(path: Path) -> tuple[int, int]:
    """A part's pairs, and their target tokens."""
    pairs = tokens = 0
    for batch in _read([path], {"target_ids": tf.io.RaggedFeature(tf.int64)}):
        pairs += batch["target_ids"].shape[0]
        tokens += batch["target_ids"].values.shape[0]
    return pairs, tokens


def _text_example(file: str, row: Row) -> tf.train.Example:
    example = tf.train.Example()
    features = example.features.feature
    features["file"].bytes_list.value.append(os.fsencode(file))
    features["line"].int64_list.value.append(row.line)
    ratio = ratio_length(row.target) / ratio_length(row.source)
    features["length_ratio"].float_list.value.append(ratio)
    for side, text in (("source", row.source), ("target", row.target)):
        features[side].bytes_list.value.append(text.encode())
        features[f"{side}_characters"].int64_list.value.append(len(text))
        if script := sample_script(text):
            features[f"{side}_script"].bytes_list.value.append(script.encode())
    return example


def _id_example(source: list[int], target: list[int]) -> tf.train.Example:
    example = tf.train.Example()
    example.features.feature["source_ids"].int64_list.value.extend(source)
    example.features.feature["target_ids"].int64_list.value.extend(target)
    return example


@contextlib.contextmanager
def _writer(path: Path) -> Iterator[Callable[[tf.train.Example], None]]:
    """The same examples give the same bytes, so a part's checksum names its content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), _FAST_GZIP) as writer:
        yield lambda example: writer.write(example.SerializeToString(deterministic=True))


def _read(
    paths: Sequence[Path], features: dict[str, object], batch: int = _PARSE_BATCH
) -> Iterator[dict[str, tf.Tensor]]:
    """Takes from all parts in turn, so that the first pairs span the whole corpus."""
    if not paths:
        return
    records = tf.data.TFRecordDataset(
        [str(path) for path in paths], "GZIP", num_parallel_reads=min(len(paths), OPEN_PARTS)
    )
    for serialized in without_autotuning(records.batch(batch)):
        try:
            yield tf.io.parse_example(serialized, features)
        except tf.errors.InvalidArgumentError as error:
            raise InputError(
                f"Every example in {paths[0].parent} must have a text in `source` and in `target`, "
                f"and one has not. {re.sub('{{.*?}} ', '', first_line(error))}"
            ) from None


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turns off tf.data's autotuner, which has nothing to tune in these datasets.

    On a busy core its thread misses the signal to stop, and closing an iterator then waits until
    the thread wakes: up to a minute, at the end of every epoch.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
