"""Deletes the artifacts that no recent run used. Their records stay in ML Metadata."""

from pathlib import Path

from keras_transformer.workdir import Workdir
from pipeline.history import RunHistory
from serving.versions import remove_unfinished


def prune_artifacts(workdir: Workdir, history: RunHistory, keep_runs: int) -> None:
    """TFX takes nothing from the cache whose folder is gone."""
    remove_unfinished(workdir.versions)
    used = {Path(uri).resolve() for uri in history.recent_artifacts(keep_runs)}
    for folder in workdir.artifacts.glob("*/[!.]*/[0-9]*"):  # component/output/execution
        if folder.resolve() not in used:
            workdir.discard(folder)
