"""Pairs on disk, as TFX lays out examples: `Split-<name>/part-<n>.gz`, gzipped TFRecords."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_transformer.data.batching import IdPair, Ids
from keras_transformer.data.corpus import Pair

_PARSE_BATCH = 1024
# What TensorFlow Data Validation describes. Statistics of the sentences themselves say nothing.
DESCRIBED_FEATURES = ("source_characters", "target_characters", "length_ratio", "copied")


def part_path(folder: Path, split: str, number: int) -> Path:
    return folder / f"Split-{split}" / f"part-{number:05d}.gz"


def parts(folder: Path, split: str) -> list[Path]:
    return sorted((folder / f"Split-{split}").glob("part-*.gz"))


def write_pairs(path: Path, pairs: Iterable[Pair]) -> int:
    return _write(path, map(_text_example, pairs))


def read_pairs(paths: Sequence[Path]) -> Iterator[Pair]:
    feature = tf.io.FixedLenFeature([], tf.string)
    for batch in _read(paths, dict.fromkeys(Pair._fields, feature)):
        for source, target in zip(batch["source"].numpy(), batch["target"].numpy(), strict=True):
            yield Pair(source.decode(), target.decode())


def write_id_pairs(path: Path, pairs: Iterable[tuple[list[int], list[int]]]) -> int:
    return _write(path, (_id_example(source, target) for source, target in pairs))


def read_id_pairs(paths: Sequence[Path]) -> Iterator[IdPair]:
    def rows(ragged: tf.RaggedTensor) -> list[Ids]:
        return np.split(ragged.values.numpy().astype(np.int32), ragged.row_splits.numpy()[1:-1])

    feature = tf.io.RaggedFeature(tf.int64)
    for batch in _read(paths, {"source_ids": feature, "target_ids": feature}):
        yield from zip(rows(batch["source_ids"]), rows(batch["target_ids"]), strict=True)


def _text_example(pair: Pair) -> tf.train.Example:
    example = tf.train.Example()
    features = example.features.feature
    for side, text in pair._asdict().items():
        features[side].bytes_list.value.append(text.encode())
        features[f"{side}_characters"].int64_list.value.append(len(text))
    features["length_ratio"].float_list.value.append(len(pair.target) / len(pair.source))
    features["copied"].float_list.value.append(float(pair.source == pair.target))
    return example


def _id_example(source: list[int], target: list[int]) -> tf.train.Example:
    example = tf.train.Example()
    example.features.feature["source_ids"].int64_list.value.extend(source)
    example.features.feature["target_ids"].int64_list.value.extend(target)
    return example


def _write(path: Path, examples: Iterable[tf.train.Example]) -> int:
    """The same examples give the same bytes, so a part's checksum names its content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    count = 0
    with tf.io.TFRecordWriter(str(path), "GZIP") as writer:
        for example in examples:
            writer.write(example.SerializeToString(deterministic=True))
            count += 1
    return count


def _read(paths: Sequence[Path], features: dict[str, object]) -> Iterator[dict[str, tf.Tensor]]:
    """Takes from all parts in turn, so that any stretch of pairs spans the whole corpus."""
    records = tf.data.TFRecordDataset(
        [str(path) for path in paths], "GZIP", num_parallel_reads=len(paths)
    )
    for serialized in records.batch(_PARSE_BATCH):
        yield tf.io.parse_example(serialized, features)
