"""Deletes the artifacts that no recent run used. Their records stay in ML Metadata."""

from keras_transformer.workdir import Workdir
from pipeline.history import RunHistory, place_of
from serving.versions import remove_unfinished


def prune_artifacts(workdir: Workdir, history: RunHistory, keep_runs: int) -> None:
    """TFX takes nothing from the cache whose folder is gone."""
    remove_unfinished(workdir.versions)
    used = set(map(place_of, history.recent_artifacts(keep_runs)))
    for folder in workdir.artifacts.glob("*/[!.]*/[0-9]*"):  # component/output/execution
        if folder.relative_to(workdir.root) not in used:
            workdir.discard(folder)
