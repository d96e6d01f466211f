"""Runs a SavedModel the way TF Serving does: in a `Session`, with none of the Python that made it.

`tf.saved_model.load` accepts models that fail there, so this is the nearest test short of the
real server.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from serving.errors import ServingError
from serving.signature import DEFAULT_SIGNATURE, Translation, to_translations


def translate_in_bare_session(model: Path, texts: Sequence[str]) -> list[Translation]:
    """Starts a fresh process, which imports TensorFlow and tensorflow-text and nothing else."""
    process = subprocess.run(
        [sys.executable, "-m", __name__, str(model.resolve())],
        input=json.dumps(texts),
        capture_output=True,
        text=True,
        cwd=Path(__file__).parent.parent,
        check=False,
    )
    answer = process.stdout.strip().rpartition("\n")[2]
    if process.returncode:
        cause = answer or f"the process ended with status {process.returncode}"
        raise ServingError(f"the model does not run in a bare Session: {cause}")
    return [Translation(*row) for row in json.loads(answer)]


def _translate(model: str, texts: list[str]) -> list[Translation]:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401 (registers the SentencePiece ops)

    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph = tf.compat.v1.saved_model.loader.load(session, [tf.saved_model.SERVING], model)
        signature = graph.signature_def[DEFAULT_SIGNATURE]
        fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
        return to_translations(session.run(fetches, {signature.inputs["text"].name: texts}))


if __name__ == "__main__":
    try:
        print(json.dumps(_translate(sys.argv[1], json.load(sys.stdin))))
    except Exception as error:  # Whatever went wrong is the parent's reason to refuse the model.
        print(" ".join(str(error).split())[:300])
        sys.exit(1)
