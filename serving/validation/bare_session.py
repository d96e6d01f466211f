"""Runs a SavedModel the way TF Serving does: in a `Session`, with none of the Python that made it.

`tf.saved_model.load` accepts models that fail there, and so may the process that exported one.
"""

import os
import subprocess
import sys
from pathlib import Path

import serving
from serving.errors import ServingError


def check_in_bare_session(model: Path) -> None:
    """Starts a fresh process, which loads the model and replays its warm-up requests."""
    process = subprocess.run(
        [sys.executable, "-m", __name__, str(model.resolve())],
        capture_output=True,
        text=True,
        cwd=Path(serving.__path__[0]).parent,
        # It imports from its working folder, and leaves the GPU to the process that trained.
        env=os.environ | {"PYTHONSAFEPATH": "", "CUDA_VISIBLE_DEVICES": ""},
        check=False,
    )
    if process.returncode:
        said = process.stdout.strip().rpartition("\n")[2]
        cause = said or f"the process ended with status {process.returncode}"
        raise ServingError(f"the model does not run in a bare Session: {cause}")


def _check(path: Path) -> None:
    from serving.loaded_model import LoadedModel
    from serving.warmup import read_warmup

    model, requests = LoadedModel(path), read_warmup(path)
    if not requests:
        raise ServingError("it has no warm-up requests")
    model.warm_up(requests)


if __name__ == "__main__":
    try:
        _check(Path(sys.argv[1]))
    except Exception as error:  # Whatever went wrong is the parent's reason to refuse the model.
        print(" ".join(str(error).split())[:400])
        sys.exit(1)
