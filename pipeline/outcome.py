"""The end of a run's screen: the scores, a few translations, and the verdict."""

import itertools
import json
from pathlib import Path
from typing import Any

from components.score_model import CANDIDATE, read_translations
from keras_transformer.cli.job import Job
from keras_transformer.cli.next_steps import program, show_next_steps
from keras_transformer.cli.samples import sample_lines
from keras_transformer.cli.screen import Screen
from pipeline.history import RunHistory
from pipeline.verdict import Verdict
from serving.manifest import read_manifest

SAMPLES = 3


def show_outcome(job: Job, history: RunHistory, verdict: Verdict, screen: Screen) -> None:
    screen.say()
    if verdict.version and verdict.outcome != "released":
        if scores := read_manifest(job.workdir.versions / str(verdict.version)).get("scores"):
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
    else:
        screen.say(why, "bold green")
    screen.say()
    screen.show_command(
        "Report", program("keras-transformer"), "report", "--workdir", job.workdir.root
    )
    show_next_steps(screen, job.workdir, job.workdir.root if verdict.served else None)


def _show_scores(job: Job, scores: dict[str, Any], screen: Screen, when: str = "") -> None:
    synthetic = job.config.data.dataset == "demo" and job.config.data.dir is None
    note = " (synthetic corpus)" if synthetic and not job.config.gate.sets else ""
    for metric in job.task.metrics(job.metric_choice):
        if by_split := scores.get(metric.key):  # A version of format 1 has no chrF.
            figures = ", ".join(f"{score:.2f} on {split}" for split, score in by_split.items())
            screen.say(f"{metric.name}{when} {figures}{note}", "bold")
            screen.say(scores["signatures"][metric.key], "dim")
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
        source, target = sample_lines(job.config.data, row.source, row.translation)
        screen.say(source, "dim")
        screen.say(target)
    screen.say()
