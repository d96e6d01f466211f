"""What is known of a model's training text. It is kept outside the model, which users share.

Whoever has these files can test whether a sentence was in the corpus.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from keras_transformer.data.cleaning.overlap import SEEN_FILE
from keras_transformer.data.cleaning.profile import PROFILE_FILE
from keras_transformer.registry.manifest import Manifest, extra_asset, read_manifest
from keras_transformer.registry.versions import Release, records_folder, versions_of
from keras_transformer.storage.atomic import write_atomically
from keras_transformer.storage.checksums import fingerprint
from keras_transformer.storage.mirror import fetch
from keras_transformer.storage.ownership import remove_own
from keras_transformer.storage.workdir import HASHED

STATISTICS_FILE = "corpus_statistics.pb"
_FILES = SEEN_FILE, PROFILE_FILE, STATISTICS_FILE


def corpus_record(model: Path, name: str) -> Path | None:
    """One of those files, for a version, a canary, or the export that `train` wrote."""
    places = (
        _folder(versions_of(model), read_manifest(model)) / name,
        extra_asset(model, name),  # Before format 3, until its registry has moved it.
        model.parent / name,
    )
    return next(map(fetch, filter(Path.exists, places)), None)


def store_corpus_records(versions: Path, manifest: Manifest, files: Iterable[Path]) -> None:
    for path in files:
        (folder := _folder(versions, manifest)).mkdir(parents=True, exist_ok=True)
        write_atomically(folder / path.name, path.read_bytes())


def move_corpus_records(versions: Path, release: Release) -> None:
    """Out of a version of an earlier format, which held them."""
    for path in filter(Path.exists, (extra_asset(release.path, name) for name in _FILES)):
        (folder := _folder(versions, release.manifest)).mkdir(parents=True, exist_ok=True)
        shutil.move(fetch(path), folder / path.name)


def prune_corpus_records(versions: Path, kept: Iterable[Release]) -> None:
    needed = {_folder(versions, each.manifest) for each in kept}
    for folder in set(records_folder(versions).glob(HASHED)) - needed:
        remove_own(folder, _FILES)


def _folder(versions: Path, manifest: Manifest) -> Path:
    """A rollback's or a promotion's copy has the same one."""
    return records_folder(versions) / fingerprint(manifest.model_id, manifest.run_id)[:12]
