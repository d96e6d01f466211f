"""What TFX's cache cannot see for itself: code, the content of files, and the time."""

import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from keras_transformer.config.tf_config import current_worker
from keras_transformer.registry.buckets import model_path
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.stages.job import Job
from keras_transformer.storage import mirror
from keras_transformer.storage.checksums import files_fingerprint, fingerprint
from keras_transformer.storage.files import is_remote
from keras_transformer.storage.object_store import is_address
from keras_transformer.synthesis.corpus import synthetic_corpora
from pipeline.code_fingerprint import code_fingerprint
from pipeline.metadata import artifacts_folder


class CacheKeys(NamedTuple):
    """The defaults are for a pipeline that has no cache."""

    artifacts: str = ""  # Changes when the artifacts are moved or deleted.
    corpus: str = ""
    files: Mapping[str, str] = {}  # Of the other models and texts, by setting.
    this_run: str = "none"
    has_workers: bool = False

    @classmethod
    def of(cls, job: Job) -> "CacheKeys":
        files = {"train.init_from": _model_key(job.config.train.init_from)}
        files["candidate"] = _model_key(mirror.location_of(job.candidate or ""))
        for corpus in synthetic_corpora(job.config):
            files[f"{corpus.name}.text"] = fingerprint(corpus.checksums())
            files[f"{corpus.name}.model"] = _model_key(job.config.synthetic[corpus.name].model)
        checksums = job.files.checksums()
        return cls(
            artifacts=_folder_id(artifacts_folder(job.workdir).resolve()),
            corpus=fingerprint(checksums, job.held_out.content(checksums, job.config.data)),
            files=files,
            this_run=uuid.uuid4().hex,
            has_workers=current_worker().machines > 1,
        )

    def code(self, component: Callable[..., object], *contents: str) -> str:
        """Changes with the code that this component can run, and with the files that it reads."""
        if not self.artifacts:
            return "none"
        return fingerprint(code_fingerprint(component.__module__), self.artifacts, contents)


def _model_key(name: str | None) -> str:
    if name and is_address(name):  # A version's manifest has the checksums of its files.
        return fingerprint(read_manifest(model_path(name)).stored())
    # A model on the Hub is named by its commit. A clone's .git holds the weights once more.
    paths = Path(name).rglob("*") if name and not is_remote(name) else ()
    return files_fingerprint(sorted(p for p in paths if p.is_file() and ".git" not in p.parts))


def _folder_id(artifacts: Path) -> str:
    folder_id = artifacts / "folder-id"
    if not mirror.file_exists(folder_id):
        mirror.write_file(folder_id, uuid.uuid4().hex.encode())
    return fingerprint(mirror.location_of(folder_id), mirror.read_file(folder_id).decode())
