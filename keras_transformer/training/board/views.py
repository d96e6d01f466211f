"""What is not a number: sample translations, attention, and the embeddings."""

import io
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf
from tensorboard.plugins import projector

from keras_transformer.evaluation.attention import easiest_to_draw, read_attention
from keras_transformer.evaluation.tally import Scored
from keras_transformer.model import Transformer
from keras_transformer.text.printable import printable
from keras_transformer.text.tokenizer import Tokenizer

# The projector draws no more. SentencePiece numbers its commonest merges first.
MAX_PROJECTED_PIECES = 10_000
_LABELS = "pieces.tsv"


def write_samples(samples: Sequence[Scored]) -> None:
    """TensorBoard reads text as Markdown, and leaves an indented block as it is."""
    lines = [
        line
        for row in samples
        for line in (
            f"    source     {printable(row.source)}",
            f"    reference  {printable(row.reference)}",
            f"    output     {printable(row.translation)}",
            "",
        )
    ]
    tf.summary.text("samples", "\n".join(lines))


def write_attention(model: Transformer, tokenizer: Tokenizer, samples: Sequence[Scored]) -> None:
    """Over the reference, so that the axes stay the same from step to step."""
    row = easiest_to_draw(samples, tokenizer)
    figure = read_attention(model, tokenizer, row.source, row.reference).plot()
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    tf.summary.image("attention", tf.io.decode_png(picture.getvalue(), 3)[None])


def write_embeddings(model: Transformer, tokenizer: Tokenizer, folder: Path, step: int) -> None:
    """Only the latest are kept."""
    pieces = tokenizer.pieces()[:MAX_PROJECTED_PIECES]
    # The projector skips a line that is only white space.
    labels = (printable(piece).replace("\xa0", "\\xa0") for piece in pieces)
    (folder / _LABELS).write_text("".join(f"{label}\n" for label in labels), "utf-8")
    config = projector.ProjectorConfig()
    config.embeddings.add(tensor_name="embedding/.ATTRIBUTES/VARIABLE_VALUE", metadata_path=_LABELS)
    projector.visualize_embeddings(str(folder), config)
    table = tf.Variable(model.embedding.table.numpy()[: len(pieces)])
    checkpoint = tf.train.Checkpoint(embedding=table)
    tf.train.CheckpointManager(checkpoint, folder, 1, checkpoint_name="embedding").save(step)
