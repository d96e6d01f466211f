"""The gate's stage: what must be translated, and from the translations, a verdict."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data.cleaning.overlap import SEEN_FILE, are_seen, sentence_hash
from keras_transformer.data.reading.corpus_files import find_validation_sets
from keras_transformer.evaluation.editing import edit_rate
from keras_transformer.evaluation.faults import FAULTS, is_copy
from keras_transformer.evaluation.gate import Comparison, Evidence, Gate
from keras_transformer.evaluation.metric import MetricChoice
from keras_transformer.evaluation.scored_set import ScoredRow, ScoredSet
from keras_transformer.evaluation.verdict import Verdict
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.inference.loading import load_engine
from keras_transformer.inference.pair_translator import PairTranslator
from keras_transformer.registry.buckets import model_path
from keras_transformer.registry.corpus_records import corpus_record
from keras_transformer.registry.held_out import set_origins
from keras_transformer.registry.manifest import (
    CTRANSLATE2_FOLDER,
    Editing,
    Manifest,
    Scores,
    extra_asset,
    read_manifest,
)
from keras_transformer.registry.passed_sets import SAMPLE_PAIRS, PassedSet
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.withdrawals import Identity
from keras_transformer.storage.mirror import fetch_folder
from keras_transformer.tasks import Task, task_named

CANDIDATE, CONVERTED, UNQUANTIZED, SERVED = "candidate", "ctranslate2", "float32", "served"
EARLIER, NEW_SPANS = "earlier.sets", "new.spans"  # Splits that no set of the user's can be named.

Pairs = Sequence[tuple[str, str]]


class Models(NamedTuple):
    candidate: Path
    served: Path | None = None
    base: Path | None = None  # If the candidate was trained from one.
    init_from: str | None = None  # Where that was taken from. A version brings its passed sets.


class Corrections(NamedTuple):
    """The training pairs of the spans that are new to the model which a run started from."""

    spans: list[int]
    pairs: Iterable[tuple[str, str]]


class Judgement(NamedTuple):
    verdict: Verdict
    scores: Scores
    passed: list[PassedSet]  # What to remember, if the candidate is released.


class GateInputs:
    """The rules and the files by which a run's gate judges."""

    def __init__(
        self, gate: GateSettings, data: DataSettings, data_checksums: dict[str, str]
    ) -> None:
        self._gate, self._data, self._data_checksums = gate, data, data_checksums
        self._named = find_validation_sets(gate, data)
        self.checksums = {k: v for text in self._named for k, v in text.checksums().items()}

    def named_sets(self) -> dict[str, list[tuple[str, str]]]:
        """The pairs of each of `gate.sets`."""
        sets: dict[str, list[tuple[str, str]]] = {}
        for text in self._named:
            sets.setdefault(text.split, []).extend(row[:2] for row in text.rows() if all(row[:2]))
        return sets

    def origins(self) -> dict[str, str]:
        return set_origins(self._data_checksums, self._data, self._gate)

    def match_release(self, release: Manifest) -> bool:
        """Whether it passed these very rules, on these very sentences."""
        rules = self._gate.model_dump(mode="json"), self._data.model_dump(mode="json")
        theirs = release.config.get("gate"), release.config.get("data")
        files = release.data_checksums | release.gate_checksums
        return theirs == rules and files == self._data_checksums | self.checksums


class Skip(NamedTuple):
    """The version or canary that already holds the candidate."""

    number: int
    is_canary: bool = False

    def __str__(self) -> str:
        return f"this model is {'canary' if self.is_canary else 'version'} {self.number}"


def reason_to_skip(
    candidate: Path, registry: Registry, inputs: GateInputs, as_canary: bool
) -> Skip | None:
    """The canary that waits is judged again only if the rules or the data have changed."""
    manifest = read_manifest(candidate)
    if version := registry.released_as(manifest):
        return Skip(version)
    waiting = registry.waiting_canary(manifest) if as_canary else None
    is_judged = waiting and inputs.match_release(waiting.manifest)
    return Skip(waiting.number, is_canary=True) if waiting and is_judged else None


def load_for_gate(name: str, model: Path) -> PairTranslator:
    """For an entry of `GateStage.work`. No SavedModel runs a quantized one's float32 weights."""
    manifest = read_manifest(model := fetch_folder(model))
    if name == UNQUANTIZED:
        engine = KerasEngine(*read_saved_model(model), task_named(manifest.task))
        return PairTranslator(engine, manifest.glossary)
    return PairTranslator(load_engine(model), manifest.glossary)


class GateStage:
    """`sets` are `validation`, each of `gate.sets`, and any `test`, which decides nothing."""

    def __init__(
        self,
        models: Models,
        sets: Mapping[str, Pairs],
        registry: Registry,
        task: Task,
        settings: GateSettings,
        data: DataSettings,
        corrections: Corrections | None = None,
    ) -> None:
        self._models, self._registry, self._settings = models, registry, settings
        self._manifest = read_manifest(models.candidate)
        self._baseline = models.served or models.base
        # The base model is a copy, and its records lie beside the original.
        original = models.served or (models.base and model_path(models.init_from or models.base))
        self._seen = corpus_record(original, SEEN_FILE) if original else None
        self._judged = [name for name in sets if name != "test"]
        self._remembered = registry.passed_sets(models.init_from)
        self._earlier = [s for s in self._remembered if s.name not in settings.retired_sets]
        earlier = [pair for each in self._earlier for pair in each.pairs]
        judged = [pair for name in self._judged for pair in sets[name]]
        todays = {source for source, _ in judged}
        unseen = {source: reference for source, reference in earlier if source not in todays}
        self.sets = {**sets, EARLIER: list(unseen.items())}
        self._language, self._new_spans = data.target, corrections.spans if corrections else []
        if corrections and self._baseline:
            pairs = corrections.pairs
            self.sets[NEW_SPANS] = heapq.nsmallest(
                SAMPLE_PAIRS, pairs, lambda p: sentence_hash(p[0])
            )
        self._for_candidate = [*sets, EARLIER]
        references = (reference for _, reference in sets["validation"])
        self._metrics = task.metrics(MetricChoice.of(settings, data), references)
        self._find_faults = task.fault_finder([*judged, *earlier], data.target)

    def work(self) -> list[tuple[str, Path, list[str]]]:
        """Each model's name and folder, and which of `sets` it must translate."""
        candidate = self._models.candidate
        work = [(CANDIDATE, candidate, self._for_candidate)]
        if self._manifest.ctranslate2:
            work.append((CONVERTED, extra_asset(candidate, CTRANSLATE2_FOLDER), ["validation"]))
        if self._manifest.quantization:
            work.append((UNQUANTIZED, candidate, ["validation"]))
        if self._baseline:  # Its old scores may be from other sentences.
            measured = [NEW_SPANS] if self.sets.get(NEW_SPANS) else []
            work.append((SERVED, self._baseline, [*self._judged, *measured]))
        return work

    def judge(
        self, read: Callable[[str, str], list[ScoredRow]], origins: Mapping[str, str]
    ) -> Judgement:
        """`read` gives a model's rows for a set, and `origins` has `PassedSet.origin` for each."""
        ours = {name: self._scored(read(CANDIDATE, name)) for name in self._for_candidate}
        theirs = {
            name: self._of_baseline(read(SERVED, name), ours[name])
            for name in self._judged
            if self._baseline
        }
        by_source = {row.source: row for each in ours.values() for row in each.rows}
        withdrawal = self._registry.withdrawal_of(self._manifest)
        forms = {
            name: self._scored(read(name, "validation"))
            for name, _, _ in self.work()
            if name in (CONVERTED, UNQUANTIZED)
        }
        evidence = Evidence(
            candidate={name: ours[name] for name in self._judged},
            baseline=theirs,
            is_served=self._models.served is not None,
            earlier={
                each.name: self._compare_with_best_earlier(each, by_source)
                for each in self._earlier
            },
            converted=forms.get(CONVERTED),
            unquantized=forms.get(UNQUANTIZED),
            withdrawn_as=withdrawal.version if withdrawal else None,
            is_fine_tuned=self._models.base is not None,
        )
        settings, served = self._settings, self._models.served
        if served and read_manifest(served).model_id == self._manifest.model_id:
            # A new export of the served model cannot gain on it.
            settings = settings.model_copy(update={"require_gain": False})
        gate = Gate(evidence, settings, self._metrics)
        del ours[EARLIER]
        scores = self._scores(ours, evidence, gate)
        if self.sets.get(NEW_SPANS):
            rows = read(SERVED, NEW_SPANS)
            outputs, corrected = [row.translation for row in rows], [row.reference for row in rows]
            ter = edit_rate(outputs, corrected, self._language)
            scores.editing = Editing(spans=self._new_spans, sentences=len(rows), ter=ter)
        return Judgement(gate.judge(), scores, self._to_remember(evidence, origins))

    def _scored(self, rows: Sequence[ScoredRow]) -> ScoredSet:
        return ScoredSet(rows, self._find_faults)

    def _of_baseline(self, rows: Sequence[ScoredRow], ours: ScoredSet) -> ScoredSet:
        sources = [row.source for row in rows]
        seen = are_seen(sources, self._seen) if self._seen else [False] * len(rows)
        return self._scored(
            [
                row._replace(is_untranslated=_has_failed(row, other), was_trained_on=is_seen)
                for row, other, is_seen in zip(rows, ours.rows, seen, strict=True)
            ]
        )

    def _compare_with_best_earlier(
        self, passed: PassedSet, by_source: Mapping[str, ScoredRow]
    ) -> Comparison:
        rows = [by_source[source]._replace(reference=target) for source, target in passed.pairs]
        ours = self._scored(rows)
        comparisons = (Comparison(ours, self._scored(r.rows), r.author) for r in passed.results)
        fewest, metric = self._settings.min_sentences, self._metrics[0]
        return max(comparisons, key=lambda each: each.comparable(fewest).score_drop(metric))

    def _to_remember(self, evidence: Evidence, origins: Mapping[str, str]) -> list[PassedSet]:
        identity = Identity.of(self._manifest)
        return self._remembered + [
            PassedSet.sample(name, scored.rows, origins[name], identity)
            for name, scored in evidence.candidate.items()
            if scored.distinct_sources >= self._settings.min_sentences
        ]

    def _scores(self, ours: Mapping[str, ScoredSet], evidence: Evidence, gate: Gate) -> Scores:
        """On every sentence, those with mandated terms too."""
        metrics = self._metrics
        scores: dict[str, Any] = {
            **{m.key: {name: each.score(m) for name, each in ours.items()} for m in metrics},
            "untranslated": {name: each.untranslated for name, each in ours.items()},
            "faults": _faults(ours["validation"]),
            "signature": metrics[0].signature(),
            "signatures": {metric.key: metric.signature() for metric in metrics},
            "set_aside": {n: len(ours[n]) - len(gate.comparable[n].ours) for n in self._judged},
            "served": None,
        }
        if self._baseline:
            served, theirs = self._models.served, evidence.baseline["validation"]
            seen = sum(row.was_trained_on for row in theirs.rows)
            scores["served"] = self._on_validation(theirs) | {
                "version": int(served.name) if served else 0,
                "p_value": gate.p_values[metrics[0].key],
                "p_values": gate.p_values,
                "validation_seen": seen if self._seen else None,
            }
        if evidence.converted:
            weights = {"weights": self._manifest.ctranslate2}
            scores["ctranslate2"] = weights | self._on_validation(evidence.converted)
        if evidence.unquantized:
            scores["float32"] = self._on_validation(evidence.unquantized)
        return Scores.model_validate(scores)

    def _on_validation(self, scored: ScoredSet) -> dict[str, Any]:
        return {**{m.key: scored.score(m) for m in self._metrics}, "faults": _faults(scored)}


def _faults(scored: ScoredSet) -> dict[str, int]:
    counts = scored.fault_counts
    return {fault: counts[fault] for fault in FAULTS}


def _has_failed(row: ScoredRow, candidates: ScoredRow) -> bool | None:
    """An export before format 3 has no warnings, so a copy of the source counts as failed."""
    if row.is_untranslated is not None:
        return row.is_untranslated
    if row.translation == candidates.translation:
        return candidates.is_untranslated
    return is_copy(row.source, row.translation) and not is_copy(row.source, row.reference)
