"""A run that has ended, and where its files are."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfx.types import Artifact

from keras_transformer.config.settings import Config
from keras_transformer.evaluation.metric import Metric, MetricChoice
from keras_transformer.tasks import TASKS
from keras_transformer.workdir import Workdir
from pipeline.history import RunHistory, place_of
from pipeline.verdict import Verdict
from serving.manifest import read_manifest


class EndedRun:
    def __init__(self, workdir: Workdir, history: RunHistory) -> None:
        ending = history.ending()
        self.workdir = workdir
        self.history = history
        self.name: str = ending["name"]
        self.verdict = Verdict(**ending["verdict"])
        self.config = Config.model_validate(ending["config"])
        self.executions = history.executions()
        # The gate skips a model that was released before, so what it found then is shown.
        self.judged_in: str | None = history.run_id
        if self.verdict.version and self.verdict.outcome != "released":
            manifest = read_manifest(workdir.versions / str(self.verdict.version))
            self.judged_in = manifest.get("run_id")
        judging = RunHistory(workdir, self.judged_in or "").executions().get("BleuEvaluator")
        self._gate = judging.outputs if judging else {}
        self.metric = self.metrics()[0]

    def metrics(self, references: Iterable[str] = ()) -> list[Metric]:
        choice = MetricChoice.of(self.config.gate, self.config.data)
        if "signatures" not in self.gate_record("scores"):  # Format 1 had no other tokenizer.
            choice = choice._replace(tokenizer="13a")
        return TASKS[self.config.task].metrics(choice, references)

    def folder(self, component: str, output: str) -> Path | None:
        """None if the run did not get that far, or if the folder was deleted."""
        execution = self.executions.get(component)
        return self._folder(execution.outputs.get(output) if execution else None)

    @property
    def evaluation(self) -> Path | None:
        return self._folder(self._gate.get("evaluation"))

    def gate_record(self, name: str) -> dict[str, Any]:
        """`scores` or `checksums`, as the manifest has them."""
        blessing = self._gate.get("blessing")
        return dict(json.loads((blessing and blessing.get_string_custom_property(name)) or "{}"))

    def _folder(self, artifact: Artifact | None) -> Path | None:
        folder = artifact and self.workdir.root / place_of(artifact.uri)
        return folder if folder and folder.is_dir() else None
