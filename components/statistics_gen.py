"""StatisticsGen: TFX's own component, with an executor that reads the parts three times as fast.

The stock executor reads each record in Python, and decodes the sentences that it then leaves out.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import tensorflow_data_validation as tfdv
from tfx import components
from tfx.components.statistics_gen.executor import DEFAULT_FILE_NAME
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.types import Artifact, artifact_utils

from components.beam_workers import writing_to
from keras_transformer.data import records
from keras_transformer.storage.mirror import borrowed, write_file


class Executor(BaseBeamExecutor):
    def Do(
        self,
        input_dict: dict[str, list[Artifact]],
        output_dict: dict[str, list[Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        (examples,), (statistics,) = input_dict["examples"], output_dict["statistics"]
        options = tfdv.StatsOptions.from_json(exec_properties["stats_options_json"])
        statistics.split_names = examples.split_names
        with writing_to(Path(statistics.uri), self._make_beam_pipeline()) as pipeline:
            for split in artifact_utils.decode_split_names(examples.split_names):
                path = Path(artifact_utils.get_split_uri([statistics], split), DEFAULT_FILE_NAME)
                _ = (
                    pipeline
                    | f"Parts of {split}" >> beam.Create(records.parts(Path(examples.uri), split))
                    | f"Read {split}" >> beam.FlatMap(_read)
                    | f"Describe {split}" >> tfdv.GenerateStatistics(options)
                    | f"Write {split}" >> beam.Map(_write, path)
                )


class StatisticsGen(components.StatisticsGen):
    EXECUTOR_SPEC = BeamExecutorSpec(Executor)


def _write(statistics: Any, path: Path) -> None:
    write_file(path, statistics.SerializeToString())


def _read(part: Path) -> Iterator[pa.RecordBatch]:
    with borrowed(part) as file:
        yield from _record_batches(file)


def _record_batches(part: Path) -> Iterator[pa.RecordBatch]:
    """To TFDV, a missing feature is a null and not an empty list, or else no column at all."""
    for batch in records.read_descriptions(part):
        columns = {}
        for name, ragged in batch.items():
            offsets, values = ragged.row_splits.numpy(), ragged.values.numpy()
            is_missing = np.append(np.diff(offsets) == 0, False)
            if len(values):
                columns[name] = pa.ListArray.from_arrays(pa.array(offsets, mask=is_missing), values)
        yield pa.RecordBatch.from_pydict(columns)
