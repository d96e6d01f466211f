"""The Beam transform behind back-translation, distillation and `bulk`."""

from collections.abc import Callable, Sequence
from pathlib import Path

import apache_beam as beam

from keras_transformer.stages.bulk import BulkJob, Record
from keras_transformer.synthesis.progress import reporting_progress


class TranslateShards(beam.PTransform):
    """Calls `translate` on each shard, in any worker, and passes the shard on.

    `translate` stores its own result, and skips a shard that has one. So a job goes on after a
    kill, and a runner may give a shard to two workers.
    """

    def __init__(self, shards: Sequence[Path], translate: Callable[[Path], None]) -> None:
        super().__init__()
        self._shards, self._translate = list(map(str, shards)), translate

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        return start | beam.Create(self._shards) | beam.ParDo(_Translate(self._translate))


class _Translate(beam.DoFn):
    def __init__(self, translate: Callable[[Path], None]) -> None:
        self._translate = translate

    def process(self, shard: str) -> list[str]:
        self._translate(Path(shard))
        return [shard]


def translate_in_bulk(job: BulkJob, pipeline: beam.Pipeline) -> Record:
    shards, write_part = job.start()
    with reporting_progress(job.output, set(job.part_names)):
        if shards:
            with pipeline:
                _ = pipeline | TranslateShards([each.absolute() for each in shards], write_part)
    return job.finish()
