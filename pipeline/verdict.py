"""How a run ended and why, and the end of its screen: scores, a few translations, the verdict."""

import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from components.artifacts import is_refusal, read_summary
from components.score_model import CANDIDATE, read_translations
from keras_transformer.job import Job
from keras_transformer.screen import Screen, program, sample_lines, show_next_steps
from keras_transformer.workdir import Workdir
from pipeline.history import Execution, RunHistory
from serving.manifest import read_manifest
from serving.versions import canary_folder, list_versions, read_history

SAMPLES = 3


class Verdict(NamedTuple):
    outcome: Literal["released", "canary", "refused", "unchanged", "stopped"]
    reasons: list[str]
    version: int | None  # The one that holds this run's model.
    served: int | None  # When the run ended.
    canary: int | None = None  # The one that holds this run's model, and waits for `promote`.

    @property
    def serving(self) -> str:
        if self.served is None:
            return "Nothing is served."
        verb = "is now" if self.outcome == "released" else "stays"
        return f"Version {self.served} {verb} served."

    def earlier_release(self, workdir: Workdir) -> Path | None:
        """The version or canary that already held this run's model, so that the gate skipped it."""
        if self.outcome in ("released", "canary") or not (self.version or self.canary):
            return None
        folder = canary_folder(workdir.versions) if self.canary else workdir.versions
        return folder / str(self.canary or self.version)


def finished_verdict(executions: Mapping[str, Execution], workdir: Workdir) -> Verdict:
    gate, validator = (
        executions[name].outputs["blessing"] for name in ("BleuEvaluator", "ServingValidator")
    )
    states = {release.version: release.state for release in read_history(workdir.versions)}
    served, earlier = max(states, default=None), gate.get_int_custom_property("released_as") or None
    if refusals := [read_summary(each) for each in (gate, validator) if is_refusal(each)]:
        return Verdict("refused", "; ".join(refusals).split("; "), earlier, served)
    if earlier:
        withdrawn = ", and withdrawn" if states[earlier] == "withdrawn" else ""
        reason = f"This model was already released, as version {earlier}{withdrawn}"
        return Verdict("unchanged", [reason], earlier, served)
    if canary := gate.get_int_custom_property("waiting_as"):
        reason = f"This model is already canary {canary}, which waits for `promote`"
        return Verdict("unchanged", [reason], None, served, canary)
    reasons = [read_summary(gate), f"the SavedModel {read_summary(validator)}"]
    if canary := executions["Pusher"].outputs["pushed_model"].get_int_custom_property("canary"):
        return Verdict("canary", reasons, None, served, canary)
    return Verdict("released", reasons, served, served)


def stopped_verdict(cause: str, workdir: Workdir) -> Verdict:
    served = max(list_versions(workdir.versions), default=None)
    return Verdict("stopped", [cause.rstrip(".")], None, served)


def show_outcome(job: Job, history: RunHistory, verdict: Verdict, screen: Screen) -> None:
    screen.say()
    if earlier := verdict.earlier_release(job.workdir):
        if scores := read_manifest(earlier).get("scores"):
            _show_scores(job, scores, screen, " at its release:")
    else:
        gate = history.executions()["BleuEvaluator"].outputs
        scores = json.loads(gate["blessing"].get_string_custom_property("scores"))
        _show_scores(job, scores, screen)
        _warn_of_leaks(scores["served"], screen)
        _show_samples(job, Path(gate["evaluation"].uri, CANDIDATE), screen)

    why = f"{'; '.join(verdict.reasons)}. {verdict.serving}"
    if verdict.outcome == "refused":
        screen.say(f"Refused: {why}", "bold red")
    elif verdict.outcome == "released":
        screen.say(f"Released version {verdict.version} in {job.workdir.versions}.", "bold green")
    elif verdict.outcome == "canary":
        where = f"canary {verdict.canary} in {canary_folder(job.workdir.versions)}"
        screen.say(f"Published {where}. {verdict.serving}", "bold green")
    else:
        screen.say(why, "bold green")
    screen.say()
    screen.show_command(
        "Report", program("keras-transformer"), "report", "--workdir", job.workdir.root
    )
    show_next_steps(screen, job.workdir, job.workdir.root if verdict.served else None)
    if verdict.canary:
        _show_canary_steps(job.workdir, verdict, screen)


def _show_canary_steps(workdir: Workdir, verdict: Verdict, screen: Screen) -> None:
    command, canary = program("keras-transformer"), canary_folder(workdir.versions)
    if verdict.served:
        models = "--model", workdir.root, "--model", canary
        screen.show_command("Compare", command, "compare", *models)
    else:
        screen.show_command("Translate", command, "translate", "--model", canary)
    screen.show_command("Promote", command, "promote", "--model", workdir.root)


def _show_scores(job: Job, scores: dict[str, Any], screen: Screen, when: str = "") -> None:
    synthetic = job.config.data.dataset == "demo" and job.config.data.dir is None
    note = " (synthetic corpus)" if synthetic and not job.config.gate.sets else ""
    for metric in job.task.metrics(job.metric_choice):
        if by_split := scores.get(metric.key):  # A version of format 1 has no chrF.
            figures = ", ".join(f"{score:.2f} on {split}" for split, score in by_split.items())
            if converted := scores.get("ctranslate2"):
                engine = f"CTranslate2 {converted['weights']}"
                figures += f"; in {engine}, {converted[metric.key]:.2f} on validation"
            screen.say(f"{metric.name}{when} {figures}{note}", "bold")
            screen.say(scores["signatures"][metric.key], "dim")
    for split, count in scores["untranslated"].items():
        if count:
            screen.say(f"Too long to decode, and scored as empty: {count:,} in {split}", "yellow")
    screen.say()


def _warn_of_leaks(served: dict[str, Any] | None, screen: Screen) -> None:
    if served and served["validation_seen"]:
        model = f"Version {served['version']}" if served["version"] else "The base model"
        screen.warn(
            f"{model} was trained on {served['validation_seen']:,} "
            "of today's validation sentences, which flatters its score."
        )
        screen.say()


def _show_samples(job: Job, folder: Path, screen: Screen) -> None:
    for row in itertools.islice(read_translations(folder, "validation"), SAMPLES):
        source, target = sample_lines(job.config.data, row.source, row.translation)
        screen.say(source, "dim")
        screen.say(target)
    screen.say()
