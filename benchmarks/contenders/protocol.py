"""A contender's side of a race. It needs NumPy alone, so that it runs in any environment."""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def compete(prepare: Callable[..., Callable[[], float]]) -> None:
    """`prepare` gets the JSON arguments. It gives a round, which returns how much work it did."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever libraries print goes to the log.
    one_round = prepare(**json.loads(sys.argv[1]))
    for _ in sys.stdin:
        began = time.perf_counter()
        rate = one_round() / (time.perf_counter() - began)
        print(json.dumps([rate, peak_megabytes()]), file=answers, flush=True)


def peak_megabytes() -> float:
    # Not getrusage, whose peak starts at the parent's.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def load_batches(path: str) -> tuple[list[Any], int]:
    """The batches, as ((source, shifted target), labels), and their real target tokens."""
    arrays = list(np.load(path).values())
    labels = arrays[2::3]
    inputs = zip(arrays[0::3], arrays[1::3], strict=True)
    return list(zip(inputs, labels, strict=True)), sum(map(np.count_nonzero, labels))
