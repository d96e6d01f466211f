"""How long a source a model has seen. Beyond that it drops words, so the export cuts there."""

import itertools
import json
from collections.abc import Iterable
from pathlib import Path

from keras_transformer.data.batching import POOL_SIZE, IdPair

FILE = "training.json"
AT_LEAST = 32


def write_longest_source(trained: Path, pairs: Iterable[IdPair], inherited: int) -> None:
    """`inherited` is that of the model that training started from."""
    longest = max(len(source) for source, _ in itertools.islice(pairs, POOL_SIZE))
    (trained / FILE).write_text(
        json.dumps({"format_version": 1, "longest_source": max(longest, inherited)})
    )


def read_longest_source(trained: Path) -> int:
    return max(int(json.loads((trained / FILE).read_bytes())["longest_source"]), AT_LEAST)
