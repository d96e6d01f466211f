"""Names for content, so that caches and checkpoints follow what changed and nothing else."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

_LIBRARY = Path(__file__).parent
# The code that decides which checkpoints come from given token ids and settings.
_TRAINING_CODE = (
    "decoding/*.py",
    "layers/*.py",
    "training/*.py",
    "model.py",
    "special_ids.py",
    "data/batching.py",
    "data/dataset.py",
    "data/lexicon.py",
    "data/placeholder_pairs.py",
    "data/stream.py",
    "data/token_stream.py",
    "text/placeholders.py",
)
# That code's fingerprint, and the one under which a release with the same arithmetic kept its
# checkpoints. After an edit that leaves the arithmetic alone, put the new fingerprint on the left.
_SAME_ARITHMETIC = {
    "cd09dacce64b94f63db611ac707328cb1d9167e8811e49868c4567ebf5b8ba6d": (
        "b70897c4cd78622a120a49d13b52e0a314dd297692f57575ed5a5dd6745e1012"  # Format 1.
    ),
}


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


def code_fingerprint(package: Path = _LIBRARY) -> str:
    """Changes with any source file of the package: by default, this library."""
    return files_fingerprint(sorted(package.rglob("*.py")))


def training_code_fingerprint(library: Path = _LIBRARY) -> str:
    """Changes with the code that trains, unless that is known to compute what it did before."""
    own = files_fingerprint(path for each in _TRAINING_CODE for path in sorted(library.glob(each)))
    return _SAME_ARITHMETIC.get(own, own)
