"""What a run deletes as it ends: old checkpoints and translations, which it could make again."""

from collections.abc import Callable, Sequence
from pathlib import Path

from keras_transformer.storage.atomic import remove_unfinished
from keras_transformer.storage.mirror import outline, push
from keras_transformer.storage.ownership import own_files, remove_own
from keras_transformer.storage.workdir import HASHED, Workdir
from keras_transformer.synthesis.translations import TRANSLATION_FILES
from keras_transformer.training.checkpoints import CHECKPOINT_FILES, has_ended


def prune_workdir(workdir: Workdir, keep_runs: int) -> None:
    """A training that was interrupted stays, since it has made no model yet."""
    for checkpoints in (workdir.checkpoints, workdir.reverse.checkpoints):
        _prune(checkpoints, CHECKPOINT_FILES, keep_runs, has_ended)
    # A run may back-translate and distil.
    _prune(workdir.translations, TRANSLATION_FILES, 2 * keep_runs, Path.is_dir)


def _prune(parent: Path, own: Sequence[str], keep: int, may_go: Callable[[Path], bool]) -> None:
    remove_unfinished(outline(parent))
    folders = [each for each in parent.glob(HASHED) if own_files(each, own) and may_go(each)]
    for folder in sorted(folders, key=lambda folder: folder.stat().st_mtime_ns)[:-keep]:
        remove_own(folder, own)
    push(parent)
