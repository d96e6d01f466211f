"""The end of a run's screen: the scores, a few translations, and the verdict."""

import itertools
import json
from pathlib import Path
from typing import Any

from components.bleu_evaluator import CANDIDATE
from components.score_model import translations_path
from keras_transformer.cli.exits import REFUSED
from keras_transformer.cli.job import Job
from keras_transformer.cli.next_steps import show_next_steps
from keras_transformer.cli.screen import Screen
from pipeline.history import RunHistory
from pipeline.runner import is_refusal
from serving.manifest import read_manifest
from serving.versions import list_versions

SAMPLES = 3


def show_outcome(job: Job, history: RunHistory, screen: Screen) -> int:
    """Returns the exit status."""
    evaluator = history.execution("BleuEvaluator").outputs
    blessings = [evaluator["blessing"], history.execution("ServingValidator").outputs["blessing"]]
    refusals = [
        each.get_string_custom_property("summary") for each in blessings if is_refusal(each)
    ]
    versions = list_versions(job.workdir.versions)
    served = max(versions, default=None)
    serving = "Nothing is served." if served is None else f"Version {served} stays served."

    screen.say()
    if earlier := evaluator["blessing"].get_int_custom_property("released_as"):
        if scores := read_manifest(versions[earlier]).get("scores"):
            _show_scores(job, scores, screen, "BLEU at its release:")
        verdict = f"This model was already released, as version {earlier}. {serving}"
    else:
        scores = json.loads(evaluator["blessing"].get_string_custom_property("scores"))
        _show_scores(job, scores, screen, "BLEU")
        _show_samples(job, Path(evaluator["evaluation"].uri, CANDIDATE), screen)
        verdict = f"Released version {served} in {job.workdir.versions}."
    if refusals:
        verdict = f"Refused: {'; '.join(refusals)}. {serving}"
    screen.say(verdict, "bold red" if refusals else "bold green")
    show_next_steps(screen, job.workdir, job.workdir.root if versions else None)
    return REFUSED if refusals else 0


def _show_scores(job: Job, scores: dict[str, Any], screen: Screen, heading: str) -> None:
    figures = ", ".join(f"{bleu:.2f} on {split}" for split, bleu in scores["bleu"].items())
    synthetic = job.config.data.dataset == "demo" and job.config.data.dir is None
    screen.say(f"{heading} {figures}{' (synthetic corpus)' if synthetic else ''}", "bold")
    screen.say(scores["signature"], "dim")
    for split, count in scores["untranslated"].items():
        if count:
            screen.say(
                f"Too long to translate, and scored as empty: {count:,} in {split}", "yellow"
            )
    screen.say()


def _show_samples(job: Job, folder: Path, screen: Screen) -> None:
    with translations_path(folder, "validation").open() as file:
        for row in map(json.loads, itertools.islice(file, SAMPLES)):
            screen.say(f"  {job.config.data.source}  {row['source']}", "dim")
            screen.say(f"  {job.config.data.target}  {row['translation']}")
    screen.say()
