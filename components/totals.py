"""Brings what Beam's workers counted back to the component."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import apache_beam as beam

from keras_transformer.storage.mirror import write_file


def add_counters(counters: Iterable[Counter[str]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for counter in counters:
        total.update(counter)
    return total


class WriteTotals(beam.PTransform):
    """Adds up the values of each key, and writes them to `<folder>/<key>.json`.

    It uses `GroupByKey` and not `CombinePerKey`, which Beam's Dask runner lacks.
    """

    def __init__(self, folder: Path, add: Callable[[Iterable[Any]], object]) -> None:
        super().__init__()
        self._folder = folder
        self._add = add

    def expand(self, keyed: beam.PCollection) -> beam.PCollection:
        return keyed | beam.GroupByKey() | beam.MapTuple(self._write)

    def _write(self, key: str, values: Iterable[Any]) -> None:
        write_file(self._folder / f"{key}.json", json.dumps(self._add(values)).encode())


def has_total(folder: Path, key: str) -> bool:
    """A key that got no value has none."""
    return (folder / f"{key}.json").exists()


def read_total(folder: Path, key: str) -> Any:
    return json.loads((folder / f"{key}.json").read_bytes())
