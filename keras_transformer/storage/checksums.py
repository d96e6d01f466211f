"""Names for content, so that caches and checkpoints follow what changed and nothing else."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO


def fingerprint(*values: object) -> str:
    """A SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def stream_checksum(stream: BinaryIO) -> str:
    """What `sha256sum` prints."""
    digest = hashlib.sha256()
    while block := stream.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return stream_checksum(file)


def files_fingerprint(paths: Iterable[Path]) -> str:
    return fingerprint([file_checksum(path) for path in paths])
