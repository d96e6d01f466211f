"""What TFX's cache cannot see for itself: code, the content of files, and the time."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from keras_transformer.config.tf_config import current_worker
from keras_transformer.fingerprint import code_fingerprint, files_fingerprint, fingerprint
from keras_transformer.job import Job


class CacheKeys(NamedTuple):
    """The defaults are for a pipeline that has no cache."""

    artifacts: str = ""  # Changes when the artifacts are moved or deleted.
    corpus: str = ""
    base_model: str = ""
    this_run: str = "none"
    has_workers: bool = False

    @classmethod
    def of(cls, job: Job) -> "CacheKeys":
        # A model on the Hub is named by its commit. A clone's .git holds the weights once more.
        paths = job.base_model.rglob("*") if job.base_model else ()
        base_files = sorted(path for path in paths if path.is_file() and ".git" not in path.parts)
        return cls(
            artifacts=_folder_id(job.workdir.artifacts.resolve()),
            corpus=fingerprint(job.files.checksums()),
            base_model=files_fingerprint(base_files),
            this_run=uuid.uuid4().hex,
            has_workers=current_worker().machines > 1,
        )

    def code(self, component: Callable[..., object], *contents: str) -> str:
        """Changes with the code that this component can run, and with the files that it reads."""
        if not self.artifacts:
            return "none"
        return fingerprint(code_fingerprint(component.__module__), self.artifacts, contents)


def _folder_id(artifacts: Path) -> str:
    folder_id = artifacts / "folder-id"
    if not folder_id.exists():
        artifacts.mkdir(exist_ok=True)
        folder_id.write_text(uuid.uuid4().hex)
    return fingerprint(str(folder_id), folder_id.read_text())
