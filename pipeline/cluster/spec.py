"""The pipeline as the YAML that Kubeflow Pipelines 2 and Vertex AI take."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from tfx.orchestration.kubeflow.v2.kubeflow_v2_dag_runner import (
    KubeflowV2DagRunner,
    KubeflowV2DagRunnerConfig,
)

from keras_transformer.config.settings import Config
from keras_transformer.config.user_code import FunctionName
from keras_transformer.errors import InputError, require_choice
from keras_transformer.storage.workdir import Workdir
from pipeline.cache_keys import CacheKeys
from pipeline.cluster.resources import Resources
from pipeline.graph import create_pipeline

STEP_COMMAND = ["python", "-m", "pipeline.cluster.step"]
RUN_ID = "{{$.pipeline_job_uuid}}"  # The platform fills it in.


def compile_spec(
    name: str,
    config: Config,
    workdir: Workdir,
    image: str,
    volumes: Sequence[tuple[str, str]],
    resources: Mapping[str, Resources],
) -> str:
    """A volume is a persistent volume claim, and its path in every container.

    No step is cached. A spec may be run for years, and the platform cannot see files change.
    """
    allowed_name = "-".join(re.findall("[a-z0-9]+", name.lower()))[:63] or "translator"
    if config.data.dir:
        config = config.model_copy(update={"data": config.data.read_from(config.data.dir)})
    command = list(STEP_COMMAND)
    if config.pipeline.customize and (
        folder := FunctionName.parse(config.pipeline.customize).folder
    ):
        command += ["--code_folder", folder]
    runner = KubeflowV2DagRunner(
        KubeflowV2DagRunnerConfig(
            default_image=image, default_commands=command, use_pipeline_spec_2_1=True
        )
    )
    pipeline = create_pipeline(
        allowed_name, config, workdir, RUN_ID, CacheKeys(), cached=False, resume=True
    )
    spec = runner.run(pipeline, write_out=False)["pipelineSpec"]
    for step, asked in resources.items():
        require_choice("The step of --resources", step, sorted(spec["components"]))
        if asked.gpus and not step.endswith("Trainer"):
            raise InputError(
                f"--resources {step}: gpus has no effect, since only a Trainer uses any."
            )
        executor = spec["deploymentSpec"]["executors"][spec["components"][step]["executorLabel"]]
        executor["container"]["resources"] = asked.as_spec()
    return yaml.safe_dump_all([spec, _mounts(spec, volumes)] if volumes else [spec])


def _mounts(spec: dict[str, Any], volumes: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """Kubeflow's second document, which TFX does not write."""
    executors = {
        executor: {"pvcMount": [{"constant": claim, "mountPath": path} for claim, path in volumes]}
        for executor in spec["deploymentSpec"]["executors"]
    }
    return {"platforms": {"kubernetes": {"deploymentSpec": {"executors": executors}}}}
