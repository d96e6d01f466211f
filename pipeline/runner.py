"""Runs a job's pipeline on this machine, a stage at a time, from the first to the report."""

import contextlib
import itertools
import logging
import re
from datetime import datetime

from tfx.dsl.compiler.constants import PIPELINE_RUN_ID_PARAMETER_NAME
from tfx.dsl.placeholder import placeholder
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter
from tfx.proto.orchestration import pipeline_pb2

from components.artifacts import is_refusal, is_skipped, read_summary
from components.trainer import read_result
from keras_transformer.cli.screen import Screen, as_one_line
from keras_transformer.config.settings import Config
from keras_transformer.config.user_code import blaming
from keras_transformer.errors import StoreError
from keras_transformer.runtime.hardware import hide_gpus_from_children
from keras_transformer.stages.job import Job
from keras_transformer.stages.prune import prune_workdir
from keras_transformer.stages.release import recorded_config
from keras_transformer.storage.files import absolute
from keras_transformer.storage.mirror import fetch_folder
from keras_transformer.storage.workdir import Workdir
from keras_transformer.training.user_callbacks import user_callbacks
from pipeline.beam_options import require_known_beam_options
from pipeline.cache_keys import CacheKeys
from pipeline.ending import Ending, finished_ending, log_ending, show_outcome, stopped_ending
from pipeline.graph import REQUIRED, create_pipeline
from pipeline.history import Execution, RunHistory, prune_artifacts, record_output_files
from pipeline.launching import launch
from pipeline.metadata import artifacts_folder
from pipeline.report.page import write_report

STAGES = {
    "ServedModel": "served",
    "CorpusExampleGen": "ingest",
    "StatisticsGen": "check",
    "CorpusSchema": "check",
    "ExampleValidator": "check",
    "CorpusGate": "check",
    "TargetText": "text",
    "ReverseModel": "reverse",
    "ReverseCorpus": "reverse",
    "ReverseVocabulary": "reverse",
    "ReverseTokenize": "reverse",
    "ReverseTrainer": "reverse",
    "ReverseExporter": "translate",
    "BackTranslator": "translate",
    "SourceText": "text",
    "Teacher": "teacher",
    "Distiller": "distil",
    "BaseModel": "base model",
    "Vocabulary": "vocabulary",
    "Tokenize": "tokenize",
    "RejectList": "tokenize",
    "Trainer": "train",
    "Exporter": "export",
    "CandidateImporter": "model",
    "BleuEvaluator": "gate",
    "ValidationScorer": "score",
    "ServingValidator": "validate",
    "Pusher": "push",
}

logger = logging.getLogger(__name__)


class StagedRunner(LocalDagRunner):
    """TFX's local runner, with a line on the screen for each stage.

    `LocalDagRunner` has no hooks, so this launches the components itself.
    """

    def __init__(self, workdir: Workdir, screen: Screen, customize: str | None = None) -> None:
        super().__init__()
        self._workdir = workdir
        self._screen = screen
        self._customize = customize
        self.history: RunHistory | None = None  # Also of a run that has failed.

    def run_with_ir(
        self, pipeline: pipeline_pb2.Pipeline, run_options: pipeline_pb2.RunOptions | None = None
    ) -> RunHistory:
        run_id = datetime.now().isoformat()
        substitute_runtime_parameter(pipeline, {PIPELINE_RUN_ID_PARAMETER_NAME: run_id})
        self.history = history = RunHistory(self._workdir, run_id)
        for label, nodes in itertools.groupby(pipeline.nodes, _stage_label):
            devices = contextlib.nullcontext() if label == "train" else hide_gpus_from_children()
            ran = []
            with self._screen.stage(label) as stage, devices:
                for node in nodes:
                    self._run_alone(node.pipeline_node, pipeline)
                    ran.append(history.executions()[node.pipeline_node.node_info.id])
                    record_output_files(ran[-1])
                # The last component that has outputs speaks for the stage.
                execution = next((each for each in reversed(ran) if each.outputs), ran[-1])
                stage.summary = _summary(execution)
                stage.outcome = _outcome(execution)
            for artifact in execution.outputs.values():
                self._screen.warn(artifact.get_string_custom_property("warning"))
        return history

    def _run_alone(self, node: pipeline_pb2.PipelineNode, pipeline: pipeline_pb2.Pipeline) -> None:
        name = node.node_info.id
        logger.info("Component %s is running.", name)
        if name in STAGES or not self._customize:
            launch(node, pipeline, self._workdir)
            return
        # TFX's cache would not notice an edit of the user's code or files.
        node.execution_options.caching_options.enable_cache = False
        with blaming(self._customize, f"The component {name} failed"):
            launch(node, pipeline, self._workdir)


def _stage_label(node: pipeline_pb2.Pipeline.PipelineOrNode) -> str:
    component: str = node.pipeline_node.node_info.id
    return "require" if component.startswith(REQUIRED) else STAGES.get(component, component)


def _outcome(execution: Execution) -> str:
    outputs = execution.outputs.values()
    if any(map(is_refusal, outputs)):
        return "refused"
    idle = any(is_skipped(each) or each.get_custom_property("pushed") == 0 for each in outputs)
    return "skipped" if idle else "done"


def _summary(execution: Execution) -> str:
    if model_run := execution.outputs.get("model_run"):
        summary = str(read_result(fetch_folder(model_run.uri)))
    else:
        summary = "".join(map(read_summary, execution.outputs.values()))
    return f"{summary} (cached)" if execution.cached else summary


def located_config(job: Job) -> Config:
    """With the folder or file that the corpus is read from."""
    data = job.config.data.read_from(job.files.location and absolute(job.files.location))
    return job.config.model_copy(update={"data": data})


def local_pipeline(job: Job, release: bool = True) -> Pipeline:
    workdir = Workdir(job.workdir.root.resolve(), job.workdir.places)
    return create_pipeline(
        re.sub(r"[^\w-]", "-", job.name)[:63],  # What TFX allows.
        located_config(job),
        workdir,
        placeholder.execution_invocation().pipeline_run_id,
        CacheKeys.of(job),
        cached=job.cached,
        resume=job.cached,
        release=release,
        candidate=job.candidate,
        artifacts=artifacts_folder(workdir),
        learned_spans=job.increment.learned if job.increment else None,
    )


def run_locally(job: Job, screen: Screen) -> str | None:
    """Returns the outcome."""
    require_known_beam_options(job.config.pipeline)
    user_callbacks(job.config.train.callbacks)  # A mistake there shows before the data stages.
    runner = StagedRunner(job.workdir, screen, job.config.pipeline.customize)
    try:
        runner.run(local_pipeline(job))
    except Exception as error:
        if runner.history:
            cause = str(as_one_line(error, job.workdir.log))
            if not isinstance(error, StoreError):  # The report would only meet it again.
                _report(job, runner.history, stopped_ending(cause, job.workdir), screen)
            pusher = runner.history.executions().get("Pusher")
            if (
                pusher
                and (pushed := pusher.outputs.get("pushed_model"))
                and _outcome(pusher) == "done"
            ):
                screen.warn(f"The run failed after it had released {read_summary(pushed)}.")
        raise
    if runner.history is None:
        return None  # `tfx pipeline create` intercepts the run: it only wants the pipeline's name.

    ending = finished_ending(runner.history.executions(), job.workdir)
    if job.increment:
        job.increment.remember(ending.outcome)
    prune_artifacts(job.workdir, job.config.pipeline.keep_runs)
    prune_workdir(job.workdir, job.config.pipeline.keep_runs)
    _report(job, runner.history, ending, screen)
    show_outcome(job, runner.history, ending, screen)
    return ending.outcome


def _report(job: Job, history: RunHistory, ending: Ending, screen: Screen) -> None:
    """A failure here must not hide a release, or the error that stopped the run."""
    try:
        job.workdir.report.unlink(missing_ok=True)  # It has an earlier run's verdict.
        with screen.waiting("report"):
            config = recorded_config(located_config(job), has_trained=not job.candidate)
            history.record_ending(name=job.name, verdict=ending._asdict(), config=config)
            write_report(job.workdir, history)
            log_ending(job.workdir, history, ending)
    except Exception as error:
        logger.exception("The report was not written.")
        screen.warn(f"The report was not written. {as_one_line(error, job.workdir.log)}")
