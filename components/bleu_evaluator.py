"""BleuEvaluator: scores the candidate and the served model in Beam, and blesses or refuses."""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
from more_itertools import chunked
from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import Examples, Model, ModelBlessing, ModelEvaluation

from components.artifacts import (
    ServedVersion,
    export_identity,
    model_folder,
    set_blessing,
    set_skipped,
    waiting_canary,
)
from components.score_model import (
    CANDIDATE,
    CONVERTED,
    SERVED,
    ScoreModels,
    Scoring,
    choose_metrics,
    evenly_spaced,
    glossary_of,
    read_score_totals,
    read_translations,
)
from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data import records
from keras_transformer.data.cleaning.overlap import SEEN_FILE, count_seen
from keras_transformer.data.reading.corpus_files import find_validation_sets
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.evaluation.gate import Baseline, MandatedTerms, judge
from keras_transformer.evaluation.metric import EvaluationSet, Metric, MetricChoice
from keras_transformer.evaluation.totals import ScoredRow, ScoreTotals
from keras_transformer.tasks import TASKS, Task
from serving.manifest import CTRANSLATE2_FOLDER, extra_asset, read_manifest
from serving.signature import BATCH_ROWS

# If the glossary leaves a smaller share of a set's sentences to judge, the whole set is judged.
MIN_JUDGED_SHARE = 0.1


@component(use_beam=True)
def BleuEvaluator(
    saved_model: InputArtifact[Model],
    examples: InputArtifact[Examples],
    served: InputArtifact[ServedVersion],
    evaluation: OutputArtifact[ModelEvaluation],
    blessing: OutputArtifact[ModelBlessing],
    task: Parameter[str],
    settings: Parameter[str],
    data_settings: Parameter[str],
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
    base_model: InputArtifact[Model] = None,
    canary: Parameter[bool] = False,
) -> None:
    """The settings are `[gate]` and `[data]` as JSON. The test split decides nothing.

    While nothing is served, the `base_model` that was fine-tuned takes the served one's place.
    `canary` says that a blessed model becomes one, so the canary that waits is judged again only
    if the rules or the data have changed.
    """
    candidate, corpus, output = model_folder(saved_model), Path(examples.uri), Path(evaluation.uri)
    manifest = read_manifest(candidate)
    if version := _released_as(manifest, served):
        blessing.set_int_custom_property("released_as", version)
        set_skipped(blessing, f"this model is version {version}")
        return

    gate = GateSettings.model_validate_json(settings)
    data = DataSettings.model_validate_json(data_settings)
    held_out = artifact_utils.decode_split_names(examples.split_names)
    splits = {split: corpus for split in held_out if split != "train"}
    named = find_validation_sets(gate, data)
    checksums = {path: checksum for text in named for path, checksum in text.checksums().items()}
    waiting = waiting_canary(candidate, served) if canary else None
    if waiting and _was_judged_by(read_manifest(waiting), gate, data, examples, checksums):
        blessing.set_int_custom_property("waiting_as", int(waiting.name))
        set_skipped(blessing, f"this model is canary {waiting.name}")
        return

    blessing.set_string_custom_property("checksums", json.dumps(checksums))
    for number, text in enumerate(named):
        with records.row_writer(records.part_path(output, text.split, number)) as write:
            for row in filter(all, text.rows()):
                write(text.paths[0], row)
        splits[text.split] = output

    scorings = [Scoring(CANDIDATE, candidate, splits)]
    if weights := manifest.get("ctranslate2"):
        folder = extra_asset(candidate, CTRANSLATE2_FOLDER)
        scorings.append(Scoring(CONVERTED, folder, {"validation": corpus}))
    served_path = served.get_string_custom_property("path")
    if earlier := Path(served_path) if served_path else base_model and model_folder(base_model):
        # Its old score may be from other sentences, so it is scored again on today's.
        scorings.append(Scoring(SERVED, earlier, {"validation": corpus}))
        if served_path and read_manifest(earlier).get("model_id") == manifest["model_id"]:
            # A new export of the served model cannot gain on it.
            gate = gate.model_copy(update={"require_gain": False})
    metrics = choose_metrics(TASKS[task], MetricChoice.of(gate, data), corpus)
    with beam_pipeline as pipeline:
        _ = pipeline | ScoreModels(scorings, TASKS[task], metrics, output)

    judged = _JudgedSentences(scorings[0], earlier, TASKS[task], metrics, output)
    by_split = {split: judged.totals(CANDIDATE, split) for split in ("validation", *gate.sets)}
    baseline = judged.baseline("served" if served_path else "base") if earlier else None
    converted = judged.totals(CONVERTED, "validation") if weights else None
    blessed, reason = judge(by_split, baseline, judged.ceiling(), gate, metrics, converted)
    if count := judged.set_aside["validation"]:
        reason += f" (apart from {count:,} validation sentences with a mandated term)"
    set_blessing(blessing, blessed, reason)
    scores = _scores(output, list(splits), metrics) | {
        "set_aside": judged.set_aside,
        "served": _served_scores(baseline, earlier, served, output, metrics) if baseline else None,
    }
    if weights:
        scores["ctranslate2"] = {"weights": weights, **_on_validation(output / CONVERTED, metrics)}
    blessing.set_string_custom_property("scores", json.dumps(scores))


def _released_as(manifest: dict[str, Any], served: ServedVersion) -> int:
    """0 if it is new, or counts as new again.

    The served model does in any other export, and one that was never withdrawn does once it has a
    CTranslate2 model that it lacked.
    """
    released = json.loads(served.get_string_custom_property("released"))
    model_id, *export = export_identity(manifest)
    same = {n: theirs for n, _, model, *theirs in released if model == model_id}
    if served.get_int_custom_property("version") in same:
        return max((n for n, theirs in same.items() if theirs == export), default=0)
    is_withdrawn = any(n in same and state == "withdrawn" for n, state, *_ in released)
    if (weights := manifest.get("ctranslate2")) and not is_withdrawn:
        return max((n for n, (_, theirs) in same.items() if theirs == weights), default=0)
    return max(same, default=0)


def _was_judged_by(
    manifest: dict[str, Any],
    gate: GateSettings,
    data: DataSettings,
    examples: Examples,
    gate_checksums: dict[str, str],
) -> bool:
    """Whether a release passed these very rules, on these very sentences."""
    rules = {"gate": gate.model_dump(mode="json"), "data": data.model_dump(mode="json")}
    sentences = {
        "data_checksums": json.loads(examples.get_string_custom_property("checksums")),
        "gate_checksums": gate_checksums,
    }
    recorded = manifest.get("config", {}) | manifest
    return all(recorded.get(key) == value for key, value in (rules | sentences).items())


class _JudgedSentences:
    """What `ScoreModels` wrote, less the sentences that a glossary makes unfair to judge."""

    def __init__(
        self,
        candidate: Scoring,
        earlier: Path | None,
        task: Task,
        metrics: Sequence[Metric],
        output: Path,
    ) -> None:
        self._task, self._metrics, self._output = task, metrics, output
        self._fair: dict[str, list[bool]] = {}  # For each set that loses any sentence.
        ours, theirs = glossary_of(candidate.model), glossary_of(earlier or candidate.model)
        splits = [split for split in candidate.splits if split != "test"]
        for split in splits if ours or theirs else ():
            # The served model is compared on validation alone.
            terms = MandatedTerms(ours, theirs if split == "validation" else ours)
            batches = chunked(read_translations(output / CANDIDATE, split), BATCH_ROWS)
            fair = [each for batch in batches for each in terms.is_fair(batch)]
            if MIN_JUDGED_SHARE * len(fair) <= sum(fair) < len(fair):
                self._fair[split] = fair
        self.set_aside = {split: self._fair.get(split, []).count(False) for split in splits}

    def totals(self, model: str, split: str) -> ScoreTotals:
        """Faults are counted on every sentence, since no glossary excuses them."""
        whole = read_score_totals(self._output / model, split)
        if split not in self._fair:
            return whole
        batches = chunked(self._rows(model, split), BATCH_ROWS)
        part = ScoreTotals.total(
            ScoreTotals.of(rows, self._metrics, self._task.find_fault) for rows in batches
        )
        return whole._replace(statistics=part.statistics)

    def baseline(self, role: str) -> Baseline:
        theirs, ours = self._sample(SERVED), self._sample(CANDIDATE)
        outputs = [row.translation for row in theirs], [row.translation for row in ours]
        data = EvaluationSet.of(ours)
        p_values = {metric.key: metric.resample(*outputs, data).p_value for metric in self._metrics}
        return Baseline(self.totals(SERVED, "validation"), p_values, role)

    def ceiling(self) -> float:
        """What a model that wrote the references would score."""
        data = EvaluationSet.of(self._sample(CANDIDATE))
        return self._metrics[0].score(data.references[0], data)

    def _sample(self, model: str) -> list[ScoredRow]:
        count = read_score_totals(self._output / model, "validation").counts["sentences"]
        return evenly_spaced(self._rows(model, "validation"), count - self.set_aside["validation"])

    def _rows(self, model: str, split: str) -> Iterator[ScoredRow]:
        fair = self._fair.get(split, itertools.repeat(True))
        return itertools.compress(read_translations(self._output / model, split), fair)


def _scores(output: Path, splits: Sequence[str], metrics: Sequence[Metric]) -> dict[str, Any]:
    """On every sentence, as the `sacrebleu` command would score the output of `translate`."""
    by_split = {split: read_score_totals(output / CANDIDATE, split) for split in splits}
    return {
        **{
            metric.key: {split: totals.score(metric) for split, totals in by_split.items()}
            for metric in metrics
        },
        "untranslated": {
            split: totals.counts["untranslated"] for split, totals in by_split.items()
        },
        "faults": _faults(by_split["validation"]),
        "signature": metrics[0].signature(),
        "signatures": {metric.key: metric.signature() for metric in metrics},
    }


def _faults(totals: ScoreTotals) -> dict[str, int]:
    return {fault: totals.counts[fault] for fault in FAULTS}


def _on_validation(output: Path, metrics: Sequence[Metric]) -> dict[str, Any]:
    """Of a model that the candidate is compared with, on every sentence."""
    whole = read_score_totals(output, "validation")
    return {**{metric.key: whole.score(metric) for metric in metrics}, "faults": _faults(whole)}


def _served_scores(
    baseline: Baseline, model: Path, served: ServedVersion, output: Path, metrics: Sequence[Metric]
) -> dict[str, Any]:
    seen = extra_asset(model, SEEN_FILE)
    sources = (row.source for row in read_translations(output / SERVED, "validation"))
    return {
        "version": served.get_int_custom_property("version"),  # 0 is the base model.
        **_on_validation(output / SERVED, metrics),
        "p_value": baseline.p_values[metrics[0].key],
        "p_values": baseline.p_values,
        # A model that the pipeline did not release has no such file.
        "validation_seen": count_seen(sources, seen) if seen.exists() else None,
    }
