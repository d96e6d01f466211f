"""Runs a Beam pipeline whose workers may share nothing with the component but a bucket."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import apache_beam as beam

from keras_transformer.storage import mirror


@contextlib.contextmanager
def writing_to(output: Path, pipeline: beam.Pipeline) -> Iterator[beam.Pipeline]:
    """Workers can read what `output` holds so far. Afterwards, it also holds what they wrote."""
    with pipeline:
        yield pipeline
        mirror.push(output)
    mirror.fetch_folder(output)
