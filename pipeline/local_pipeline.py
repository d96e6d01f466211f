"""The pipeline of a job on this machine."""

import re

from tfx.dsl.placeholder import placeholder
from tfx.orchestration.pipeline import Pipeline

from keras_transformer.cli.job import Job
from keras_transformer.data.files import absolute
from keras_transformer.workdir import Workdir
from pipeline.cache_keys import CacheKeys
from pipeline.graph import create_pipeline


def local_pipeline(job: Job, release: bool = True) -> Pipeline:
    data = job.config.data.read_from(absolute(job.files.location))
    return create_pipeline(
        re.sub(r"[^\w-]", "-", job.name)[:63],  # What TFX allows.
        job.config.model_copy(update={"data": data}),
        Workdir(job.workdir.root.resolve()),
        placeholder.execution_invocation().pipeline_run_id,
        CacheKeys.of(job),
        cached=job.cached,
        resume=job.cached,
        release=release,
    )
