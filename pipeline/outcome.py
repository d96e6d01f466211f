"""The end of a run's screen: the scores, a few translations, and the verdict."""

import itertools
import json
from pathlib import Path
from typing import Any

from components.score_model import CANDIDATE, read_translations
from keras_transformer.cli.exits import REFUSED
from keras_transformer.cli.job import Job
from keras_transformer.cli.next_steps import show_next_steps
from keras_transformer.cli.screen import Screen
from pipeline.history import RunHistory
from pipeline.runner import is_refusal
from serving.history import read_history

SAMPLES = 3


def show_outcome(job: Job, history: RunHistory, screen: Screen) -> int:
    """Returns the exit status."""
    evaluator = history.execution("BleuEvaluator").outputs
    blessings = [evaluator["blessing"], history.execution("ServingValidator").outputs["blessing"]]
    refusals = [
        each.get_string_custom_property("summary") for each in blessings if is_refusal(each)
    ]
    versions = {release.version: release for release in read_history(job.workdir.versions)}
    served = max(versions, default=None)
    serving = "Nothing is served." if served is None else f"Version {served} stays served."

    screen.say()
    if earlier := evaluator["blessing"].get_int_custom_property("released_as"):
        if scores := versions[earlier].manifest.get("scores"):
            _show_scores(job, scores, screen, f"{job.task.metric.name} at its release:")
        withdrawn = ", and withdrawn" if versions[earlier].state == "withdrawn" else ""
        verdict = f"This model was already released, as version {earlier}{withdrawn}. {serving}"
    else:
        scores = json.loads(evaluator["blessing"].get_string_custom_property("scores"))
        _show_scores(job, scores, screen, job.task.metric.name)
        _warn_of_leaks(scores["served"], screen)
        _show_samples(job, Path(evaluator["evaluation"].uri, CANDIDATE), screen)
        verdict = f"Released version {served} in {job.workdir.versions}."
    if refusals:
        verdict = f"Refused: {'; '.join(refusals)}. {serving}"
    screen.say(verdict, "bold red" if refusals else "bold green")
    show_next_steps(screen, job.workdir, job.workdir.root if versions else None)
    return REFUSED if refusals else 0


def _show_scores(job: Job, scores: dict[str, Any], screen: Screen, heading: str) -> None:
    figures = ", ".join(
        f"{score:.2f} on {split}" for split, score in scores[job.task.metric.key].items()
    )
    synthetic = job.config.data.dataset == "demo" and job.config.data.dir is None
    synthetic &= not job.config.gate.sets
    screen.say(f"{heading} {figures}{' (synthetic corpus)' if synthetic else ''}", "bold")
    screen.say(scores["signature"], "dim")
    for split, count in scores["untranslated"].items():
        if count:
            screen.say(f"Too long to decode, and scored as empty: {count:,} in {split}", "yellow")
    screen.say()


def _warn_of_leaks(served: dict[str, Any] | None, screen: Screen) -> None:
    if served and served["validation_seen"]:
        screen.warn(
            f"Version {served['version']} was trained on {served['validation_seen']:,} "
            "of today's validation sentences, which flatters its score."
        )
        screen.say()


def _show_samples(job: Job, folder: Path, screen: Screen) -> None:
    for row in itertools.islice(read_translations(folder, "validation"), SAMPLES):
        screen.say(f"  {job.config.data.source}  {row.source}", "dim")
        screen.say(f"  {job.config.data.target}  {row.translation}")
    screen.say()
