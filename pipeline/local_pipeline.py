"""The pipeline of a job on this machine."""

import re

from tfx.dsl.placeholder import placeholder
from tfx.orchestration.pipeline import Pipeline

from keras_transformer.cli.job import Job
from keras_transformer.config.settings import Config
from keras_transformer.data.files import absolute
from keras_transformer.workdir import Workdir
from pipeline.cache_keys import CacheKeys
from pipeline.graph import create_pipeline


def located_config(job: Job) -> Config:
    """With the folder or file that the corpus is read from."""
    data = job.config.data.read_from(absolute(job.files.location))
    return job.config.model_copy(update={"data": data})


def local_pipeline(job: Job, release: bool = True) -> Pipeline:
    return create_pipeline(
        re.sub(r"[^\w-]", "-", job.name)[:63],  # What TFX allows.
        located_config(job),
        Workdir(job.workdir.root.resolve()),
        placeholder.execution_invocation().pipeline_run_id,
        CacheKeys.of(job),
        cached=job.cached,
        resume=job.cached,
        release=release,
    )
