"""TFX's local runner, with a line on the screen for each stage."""

import contextlib
import copy
import itertools
from datetime import datetime
from pathlib import Path

from tfx.dsl.compiler.constants import PIPELINE_RUN_ID_PARAMETER_NAME
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter
from tfx.proto.orchestration import pipeline_pb2
from tfx.types.standard_artifacts import Examples

from components.artifacts import is_skipped, read_summary
from components.trainer import read_result
from keras_transformer.cli.screen import Screen
from keras_transformer.data.rejects import join_rejects
from keras_transformer.gpu import children_off_gpu
from keras_transformer.workdir import Workdir
from pipeline.history import Execution, RunHistory
from pipeline.verdict import is_refusal

STAGES = {
    "ServedModel": "served",
    "CorpusExampleGen": "ingest",
    "StatisticsGen": "check",
    "CorpusSchema": "check",
    "ExampleValidator": "check",
    "CorpusGate": "check",
    "Vocabulary": "vocabulary",
    "Tokenize": "tokenize",
    "Trainer": "train",
    "Exporter": "export",
    "BleuEvaluator": "gate",
    "ValidationScorer": "score",
    "ServingValidator": "validate",
    "Pusher": "push",
}


class StagedRunner(LocalDagRunner):
    """`LocalDagRunner` has no hooks, so this hands it one component at a time under one run id."""

    def __init__(self, workdir: Workdir, screen: Screen) -> None:
        super().__init__()
        self._workdir = workdir
        self._screen = screen
        self.history: RunHistory | None = None  # Also of a run that has failed.

    def run_with_ir(
        self, pipeline: pipeline_pb2.Pipeline, run_options: pipeline_pb2.RunOptions | None = None
    ) -> RunHistory:
        run_id = datetime.now().isoformat()
        substitute_runtime_parameter(pipeline, {PIPELINE_RUN_ID_PARAMETER_NAME: run_id})
        self.history = history = RunHistory(self._workdir, run_id)
        examples: list[Path] = []
        for label, nodes in itertools.groupby(pipeline.nodes, _stage_label):
            devices = contextlib.nullcontext() if label == "train" else children_off_gpu()
            with self._screen.stage(label) as stage, devices:
                for node in nodes:
                    alone = copy.deepcopy(pipeline)
                    del alone.nodes[:]
                    alone.nodes.append(node)
                    super().run_with_ir(alone, run_options)
                execution = history.executions()[node.pipeline_node.node_info.id]
                stage.summary = _summary(execution)
                stage.outcome = _outcome(execution)
            for artifact in execution.outputs.values():
                self._screen.warn(artifact.get_string_custom_property("warning"))
                if isinstance(artifact, Examples):
                    examples.append(Path(artifact.uri))
            if label == "tokenize":  # It drops further pairs, after CorpusGate has listed them.
                join_rejects(examples, self._workdir.rejects)
        return history


def _stage_label(node: pipeline_pb2.Pipeline.PipelineOrNode) -> str:
    component: str = node.pipeline_node.node_info.id
    return STAGES.get(component, component)


def _outcome(execution: Execution) -> str:
    outputs = execution.outputs.values()
    if any(map(is_refusal, outputs)):
        return "refused"
    idle = any(is_skipped(each) or each.get_custom_property("pushed") == 0 for each in outputs)
    return "skipped" if idle else "done"


def _summary(execution: Execution) -> str:
    if model_run := execution.outputs.get("model_run"):
        summary = str(read_result(Path(model_run.uri)))
    else:
        summary = "".join(map(read_summary, execution.outputs.values()))
    return f"{summary} (cached)" if execution.cached else summary
