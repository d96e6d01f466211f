"""What fine-tuning does with the model that it starts from: adds rows, and averages with it."""

from pathlib import Path

import numpy as np

from keras_transformer.config.settings import TrainSettings
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.model import VOCABULARY_WEIGHTS, Transformer
from keras_transformer.text.tokenizer import Tokenizer


class BaseModel:
    """A SavedModel's weights, with a row for each piece of `tokenizer`, which extends its own."""

    def __init__(self, path: Path, tokenizer: Tokenizer) -> None:
        model, own, decode = read_saved_model(path)
        self.weights = with_vocabulary(model, own, tokenizer).get_weights()
        self.max_sentence_tokens = decode.max_sentence_tokens or TrainSettings().max_length
        self.own_pieces = own.vocabulary_size

    def average_into(self, model: Transformer, share: float) -> None:
        """Moves `model` back by `share` of the way (Wortsman et al., 2022), but for new pieces."""
        for (name, weight), start in zip(model.named_weights().items(), self.weights, strict=True):
            tuned = np.array(weight.numpy())
            rows = slice(self.own_pieces if name in VOCABULARY_WEIGHTS else None)
            tuned[rows] += share * (start[rows] - tuned[rows])
            weight.assign(tuned)


def with_vocabulary(base: Transformer, own: Tokenizer, extended: Tokenizer) -> Transformer:
    """`base` with a row for each piece of `extended`, which adds to its `own` vocabulary.

    A new piece starts between the unknown piece, which stood wherever it belongs, and the piece
    for the same letter in the other case, if there is one.
    """
    if extended.vocabulary_size == own.vocabulary_size == base.config.vocabulary_size:
        return base
    ids, unknown = {piece: n for n, piece in enumerate(own.pieces())}, own.special_ids.unknown
    relatives = [
        ids.get(piece.swapcase(), unknown) for piece in extended.pieces()[len(own.pieces()) :]
    ]
    weights = base.named_weights()
    model = Transformer(
        base.config.model_copy(update={"vocabulary_size": extended.vocabulary_size})
    )
    for name, weight in model.named_weights().items():
        array = weights[name].numpy()
        if name in VOCABULARY_WEIGHTS:
            new_rows = (array[relatives] + array[unknown]) / 2
            array = np.concatenate([array[: own.vocabulary_size], new_rows])
        weight.assign(array)
    return model
