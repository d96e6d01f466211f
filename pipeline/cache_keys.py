"""What TFX's cache cannot see for itself: code, the content of files, and the time."""

import uuid
from pathlib import Path
from typing import NamedTuple

import components
import serving
from keras_transformer.cli.job import Job
from keras_transformer.config.tf_config import find_place
from keras_transformer.export.description import weights_fingerprint
from keras_transformer.fingerprint import code_fingerprint, fingerprint


class CacheKeys(NamedTuple):
    """The defaults are for a pipeline that has no cache."""

    code: str = "none"
    corpus: str = "none"
    vocabulary: str = "none"
    training: str = "none"
    this_run: str = "none"

    @classmethod
    def of(cls, job: Job) -> "CacheKeys":
        code, this_run = _code_key(job.workdir.artifacts.resolve()), uuid.uuid4().hex
        base = job.config.train.init_from
        return cls(
            code=code,
            corpus=fingerprint(code, job.files.checksums()),
            # Another model may have come to lie at the same path.
            vocabulary=fingerprint(code, base and weights_fingerprint(Path(base))),
            # Other machines wait for the Trainer, if only to hear that training has ended.
            training=this_run if find_place().machines > 1 else code,
            this_run=this_run,
        )


def _code_key(artifacts: Path) -> str:
    """Changes with this project's code, and when the artifacts are moved or deleted."""
    folder_id = artifacts / "folder-id"
    if not folder_id.exists():
        artifacts.mkdir(exist_ok=True)
        folder_id.write_text(uuid.uuid4().hex)
    code = [code_fingerprint(Path(package.__path__[0])) for package in (components, serving)]
    return fingerprint(code_fingerprint(), code, str(folder_id), folder_id.read_text())
