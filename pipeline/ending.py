"""How a run ended and why, and the end of its screen: scores, a few translations, the ending."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from components.artifacts import is_refusal, read_summary
from components.judgement import read_judgement, read_verdict
from components.score_model import read_translations
from components.trainer import read_result
from keras_transformer.cli.screen import Screen, program, sample_lines, show_next_steps
from keras_transformer.registry.buckets import model_path
from keras_transformer.registry.manifest import Scores, read_manifest
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import canary_folder, list_versions
from keras_transformer.stages.gate import CANDIDATE
from keras_transformer.stages.job import Job
from keras_transformer.storage.mirror import fetch_folder
from keras_transformer.storage.workdir import Workdir
from keras_transformer.training.tensorboard_runs import log_gate
from keras_transformer.training.validation import fault_rates
from pipeline.history import Execution, RunHistory

SAMPLES = 3


class Ending(NamedTuple):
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
        return model_path(folder / str(self.canary or self.version))


def finished_ending(executions: Mapping[str, Execution], workdir: Workdir) -> Ending:
    gate, validator = (
        executions[name].outputs["blessing"] for name in ("BleuEvaluator", "ServingValidator")
    )
    states = {each.number: each.state for each in Registry(workdir.versions).history()}
    served, earlier = max(states, default=None), gate.get_int_custom_property("released_as") or None
    if is_refusal(gate):
        return Ending("refused", [r.message for r in read_verdict(gate).reasons], None, served)
    if is_refusal(validator):
        return Ending("refused", [read_summary(validator)], None, served)
    required = executions["Pusher"].inputs.get("required_blessing")
    if required and is_refusal(required):
        # The model may have been released before this check was added.
        waiting = gate.get_int_custom_property("waiting_as") or None
        return Ending("refused", [read_summary(required)], earlier, served, waiting)
    if earlier:
        # Only a withdrawal outlives its folder.
        withdrawn = "" if states.get(earlier) in ("served", "replaced") else ", and withdrawn"
        reason = f"This model was already released, as version {earlier}{withdrawn}"
        return Ending("unchanged", [reason], earlier, served)
    if canary := gate.get_int_custom_property("waiting_as"):
        reason = f"This model is already canary {canary}, which waits for `promote`"
        return Ending("unchanged", [reason], None, served, canary)
    reasons = [read_summary(gate), f"the SavedModel {read_summary(validator)}"]
    if canary := executions["Pusher"].outputs["pushed_model"].get_int_custom_property("canary"):
        return Ending("canary", reasons, None, served, canary)
    return Ending("released", reasons, served, served)


def stopped_ending(cause: str, workdir: Workdir) -> Ending:
    served = max(list_versions(workdir.versions), default=None)
    return Ending("stopped", [cause.rstrip(".")], None, served)


def log_ending(workdir: Workdir, history: RunHistory, ending: Ending) -> None:
    """Shows the gate's scores and the verdict in TensorBoard, beside the training's curves."""
    executions = history.executions()
    if ending.outcome == "stopped" or "Trainer" not in executions:
        return
    gate = executions["BleuEvaluator"].outputs
    if (judgement := read_judgement(gate["blessing"])) is None:
        return
    scores, rows = (
        judgement.scores,
        read_translations(fetch_folder(gate["evaluation"].uri) / CANDIDATE),
    )
    figures = {"gate/released": float(ending.outcome != "refused")}
    figures |= fault_rates(scores.faults, len(rows))
    for metric in scores.signatures:
        figures[metric] = scores.of(metric)["validation"]  # In the chart of training's own scores.
        figures |= {f"gate/{name}_{metric}": score for name, score in scores.of(metric).items()}
        if scores.served and (theirs := scores.served.of(metric)) is not None:
            figures[f"gate/baseline_{metric}"] = theirs
    result = read_result(fetch_folder(executions["Trainer"].outputs["model_run"].uri))
    verdict = f"{ending.outcome.capitalize()}: {'; '.join(ending.reasons)}. {ending.serving}"
    log_gate(workdir.tensorboard / result.name, result.steps, figures, verdict)


def show_outcome(job: Job, history: RunHistory, ending: Ending, screen: Screen) -> None:
    screen.say()
    if earlier := ending.earlier_release(job.workdir):
        if scores := read_manifest(earlier).scores:
            _show_scores(job, scores, screen, " at its release:")
    else:
        gate = history.executions()["BleuEvaluator"].outputs
        scores = Scores.model_validate_json(gate["blessing"].get_string_custom_property("scores"))
        _show_scores(job, scores, screen)
        _show_samples(job, fetch_folder(gate["evaluation"].uri) / CANDIDATE, screen)

    why = f"{'; '.join(ending.reasons)}. {ending.serving}"
    if ending.outcome == "refused":
        screen.say(f"Refused: {why}", "bold red")
    elif ending.outcome == "released":
        screen.say(f"Released version {ending.version} in {job.workdir.versions}.", "bold green")
    elif ending.outcome == "canary":
        where = f"canary {ending.canary} in {canary_folder(job.workdir.versions)}"
        screen.say(f"Published {where}. {ending.serving}", "bold green")
    else:
        screen.say(why, "bold green")
    screen.say()
    screen.show_command(
        "Report", program("keras-transformer"), "report", "--workdir", job.workdir.root
    )
    show_next_steps(screen, job.workdir, job.workdir.root if ending.served else None)
    if ending.canary and ending.outcome != "refused":
        _show_canary_steps(job.workdir, ending, screen)


def _show_canary_steps(workdir: Workdir, ending: Ending, screen: Screen) -> None:
    command, canary = program("keras-transformer"), canary_folder(workdir.versions)
    if ending.served:
        models = "--model", workdir.root, "--model", canary
        screen.show_command("Compare", command, "compare", *models)
    else:
        screen.show_command("Translate", command, "translate", "--model", canary)
    screen.show_command("Promote", command, "promote", "--model", workdir.root)


def _show_scores(job: Job, scores: Scores, screen: Screen, when: str = "") -> None:
    synthetic = job.config.data.dataset == "demo" and job.config.data.dir is None
    note = " (synthetic corpus)" if synthetic and not job.config.gate.sets else ""
    for metric in job.task.metrics(job.metric_choice):
        if by_split := scores.of(metric.key):  # A version of format 1 has no chrF.
            figures = ", ".join(f"{score:.2f} on {split}" for split, score in by_split.items())
            if converted := scores.ctranslate2:
                engine = f"CTranslate2 {converted.weights}"
                figures += f"; in {engine}, {converted.of(metric.key):.2f} on validation"
            screen.say(f"{metric.name}{when} {figures}{note}", "bold")
            screen.say(scores.signatures[metric.key], "dim")
    for split, count in scores.untranslated.items():
        if count:
            screen.say(f"Not translated, and scored as empty: {count:,} in {split}", "yellow")
    screen.say()


def _show_samples(job: Job, folder: Path, screen: Screen) -> None:
    for row in read_translations(folder)[:SAMPLES]:
        source, target = sample_lines(job.config.data, row.source, row.translation)
        screen.say(source, "dim")
        screen.say(target)
    screen.say()
