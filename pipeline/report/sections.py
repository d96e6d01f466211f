"""What each section of the page shows of a run. One that has nothing to show gives None."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import keras
from tfx.types import Artifact

from components.artifacts import read_summary, synthetic_origins
from components.score_model import read_translations
from components.totals import read_total
from components.trainer import read_result
from keras_transformer.config.settings import Config
from keras_transformer.data.cleaning.rejects import dropped, first_rejects
from keras_transformer.data.reading.spans import describe_spans
from keras_transformer.evaluation.attention import choose_row_to_plot, read_attention
from keras_transformer.evaluation.metric import Metric, MetricChoice
from keras_transformer.evaluation.scored_set import limit_for_bootstrap
from keras_transformer.inference.loading import vocabulary_path
from keras_transformer.registry.manifest import Scores, read_manifest
from keras_transformer.registry.registry import Registry
from keras_transformer.stages.gate import CANDIDATE, SERVED
from keras_transformer.storage.mirror import outline
from keras_transformer.storage.workdir import MODEL_FILE, VOCABULARY_FILE, Workdir
from keras_transformer.tasks import TASKS
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.tensorboard_runs import read_scalars
from pipeline.ending import Ending
from pipeline.graph import SYNTHETIC_IDS
from pipeline.history import RunHistory, artifact_folder
from pipeline.report.comparison import Comparison
from pipeline.report.pictures import draw_curves

Section = dict[str, Any] | None

LISTED_REJECTS = 3
ATTENTION_CHOICES = 200


class EndedRun:
    def __init__(self, workdir: Workdir, history: RunHistory) -> None:
        ending = history.ending()
        self.workdir = workdir
        self.history = history
        self.name: str = ending["name"]
        self.verdict = Ending(**ending["verdict"])
        self.config = Config.model_validate(ending["config"])
        self.executions = history.executions()
        # The gate skips a model that was released before, so what it found then is shown.
        self.judged_in: str | None = history.run_id
        if earlier := self.verdict.earlier_release(workdir):
            self.judged_in = read_manifest(earlier).run_id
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
        return artifact and artifact_folder(self.workdir, artifact)


def quality(run: EndedRun) -> Section:
    vocabulary = run.folder("Vocabulary", "vocabulary")
    if candidate := run.folder("CandidateImporter", "saved_model"):
        vocabulary = vocabulary_path(next(candidate.iterdir())).parent
    if run.evaluation is None or vocabulary is None:
        return None
    rows = read_translations(run.evaluation / CANDIDATE)
    theirs = read_translations(run.evaluation / SERVED)
    ours, served = limit_for_bootstrap(rows), limit_for_bootstrap(theirs) if theirs else None
    comparison = Comparison(ours, served, run.metrics(row.reference for row in ours))
    sources = Tokenizer.load(vocabulary / VOCABULARY_FILE).encode([row.source for row in ours])
    gained, lost = comparison.gained_and_lost() if served else ([], [])
    return {
        "sentences": len(rows),
        "compared": len(ours),
        "sentence_metric": comparison.sentence_metric.name,
        "scores": comparison.scores(),
        "bands": comparison.by_length(list(map(len, sources))),
        "gained": gained,
        "lost": lost,
        "weakest": [] if served else comparison.weakest(),
    }


def learning(run: EndedRun) -> Section:
    """A row for each version that learned new spans, and for this run if it made no version."""
    judged = [
        (
            f"version {each.number}{', withdrawn' * (each.state == 'withdrawn')}",
            each.manifest.scores,
        )
        for each in Registry(run.workdir.versions).history()
        if not each.manifest.restored_from
    ]
    if run.verdict.outcome in ("refused", "canary"):
        scores = Scores.model_validate(run.gate_record("scores"))
        judged.append((f"this run: {run.verdict.outcome}", scores))
    key = run.metric.key
    steps = [
        {
            "start": each.served.version,
            "spans": describe_spans(each.editing.spans),
            "editing": each.editing,
            "result": result,
            "gain": each.of(key)["validation"] - (each.served.of(key) or 0),
        }
        for result, each in judged
        if each and each.editing and each.served and each.of(key)
    ]
    return {"steps": steps} if steps else None


def training(run: EndedRun) -> Section:
    if (folder := run.folder("Trainer", "model_run")) is None:
        return None
    result = read_result(folder)
    scalars = {
        name: read_scalars(outline(run.workdir.tensorboard / result.name / name))
        for name in ("train", "validation")
    }
    titles = {
        run.metric.key: f"Validation {run.metric.name}, decoding greedily",
        "loss": "Loss",
        "learning_rate": "Learning rate",
        "gradient_norm": "Gradient norm",
    }
    charts = {
        title: draw_curves(curves)
        for tag, title in titles.items()
        if (curves := {name: found[tag] for name, found in scalars.items() if tag in found})
    }
    return {"result": result, "charts": charts}


def attention(run: EndedRun) -> Section:
    if (folder := run.folder("Trainer", "model")) is None or run.evaluation is None:
        return None
    (model_file,) = folder.glob(f"*/{MODEL_FILE}")
    tokenizer = Tokenizer.load(model_file.with_name(VOCABULARY_FILE))
    row = choose_row_to_plot(
        read_translations(run.evaluation / CANDIDATE)[:ATTENTION_CHOICES], tokenizer
    )
    model = keras.saving.load_model(model_file, compile=False)
    return {"row": row, "maps": read_attention(model, tokenizer, row.source, row.translation)}


def data(run: EndedRun) -> Section:
    if (examples := run.folder("CorpusExampleGen", "examples")) is None:
        return None
    counts = Counter(read_total(examples, "counts"))
    stages, reasons = [examples], dropped(counts)
    if tokens := run.folder("Tokenize", "tokens"):
        stages.append(tokens)
        reasons |= dropped(read_total(tokens, "counts"))
    synthetic = {}
    for name, ids in SYNTHETIC_IDS.items():
        if folder := run.folder(ids.pairs, "extended"):
            pairs = run.executions[ids.pairs].outputs["extended"]
            own = Counter(json.loads(pairs.get_string_custom_property("counts")))
            listed = _listed_rejects([folder / name], dropped(own))
            synthetic[name] = {"counts": own, **synthetic_origins(pairs)[name], **listed}
    return {"counts": counts, "synthetic": synthetic, **_listed_rejects(stages, reasons)}


def _listed_rejects(folders: list[Path], reasons: dict[str, int]) -> dict[str, Any]:
    wanted = {reason: min(count, LISTED_REJECTS) for reason, count in reasons.items()}
    return {"reasons": reasons, "examples": first_rejects(folders, wanted)}


def lineage(run: EndedRun) -> Section:
    """From the last component back to the files."""
    steps = [
        {
            "component": component,
            "execution": execution,
            "summary": "".join(map(read_summary, execution.outputs.values())),
            "made_in": [run.history.run_that_made(each) for each in execution.outputs.values()],
        }
        for component, execution in reversed(run.executions.items())
    ]
    files: dict[str, str] = {}
    readers = {"CorpusExampleGen", *(ids.text for ids in SYNTHETIC_IDS.values())}
    for component in filter(readers.__contains__, run.executions):
        for artifact in run.executions[component].outputs.values():
            files |= json.loads(artifact.get_string_custom_property("checksums"))
    return {"steps": steps, "files": files | run.gate_record("checksums")}


def warnings(run: EndedRun) -> list[str]:
    outputs = (each for execution in run.executions.values() for each in execution.outputs.values())
    return [text for each in outputs if (text := each.get_string_custom_property("warning"))]
