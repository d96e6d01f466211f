"""What fine-tuning does with the model that it starts from: adds rows, and averages with it."""

import unicodedata
from pathlib import Path

import numpy as np

from keras_transformer.config.settings import TrainSettings
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.model import VOCABULARY_WEIGHTS, Transformer
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.optimizers import FusedAdam

# How far a new piece starts from the mean of all pieces, towards the one that stood for it.
NEW_PIECE_LIKENESS = 0.5
# The rate of its row, in units of the table's own size. It has far to go in a short fine-tuning.
NEW_PIECE_SPEED = 20.0


class BaseModel:
    """A SavedModel's weights, with a row for each piece of `tokenizer`, which extends its own."""

    def __init__(self, path: Path, tokenizer: Tokenizer) -> None:
        model, own, decode = read_saved_model(path)
        self.weights = with_vocabulary(model, own, tokenizer).get_weights()
        self.max_sentence_tokens = decode.max_sentence_tokens or TrainSettings().max_length
        self.own_pieces = own.vocabulary_size

    def speed_up_new_pieces(self, model: Transformer, optimizer: FusedAdam) -> None:
        for (name, weight), start in zip(model.named_weights().items(), self.weights, strict=True):
            if name in VOCABULARY_WEIGHTS and len(start) > self.own_pieces:
                factor = max(NEW_PIECE_SPEED * float(start.std()), 1.0)
                optimizer.speed_up(weight, self.own_pieces, factor)

    def average_into(self, model: Transformer, share: float) -> None:
        """Moves `model` back by `share` of the way (Wortsman et al., 2022), but for new pieces."""
        for (name, weight), start in zip(model.named_weights().items(), self.weights, strict=True):
            tuned = np.array(weight.numpy())
            rows = slice(self.own_pieces if name in VOCABULARY_WEIGHTS else None)
            tuned[rows] += share * (start[rows] - tuned[rows])
            weight.assign(tuned)


def with_vocabulary(base: Transformer, own: Tokenizer, extended: Tokenizer) -> Transformer:
    """`base` with a row for each piece of `extended`, which adds to its `own` vocabulary.

    A new piece starts between the piece that has stood for it so far and the mean of all pieces.
    So does its logit, and so it is never the likeliest piece until it has been trained.
    """
    if extended.vocabulary_size == own.vocabulary_size == base.config.vocabulary_size:
        return base
    ids, unknown = {piece: n for n, piece in enumerate(own.pieces())}, own.special_ids.unknown
    # SentencePiece read a no-break space as a space, and a character that it lacked as unknown.
    read_as = [
        ids.get(unicodedata.normalize("NFKC", piece).replace(" ", "▁"), unknown)
        for piece in extended.pieces()[own.vocabulary_size :]
    ]
    # The model may want a piece that it must not write, and the new one would win in its place.
    shares = np.where(np.isin(read_as, own.unwritable_ids()), 0, NEW_PIECE_LIKENESS)
    weights = base.named_weights()
    model = Transformer(
        base.config.model_copy(update={"vocabulary_size": extended.vocabulary_size})
    )
    for name, weight in model.named_weights().items():
        array = weights[name].numpy()
        if name in VOCABULARY_WEIGHTS:
            array = array[: own.vocabulary_size]
            mean = array.mean(axis=0)
            new_rows = mean + (shares * (array[read_as] - mean).T).T
            array = np.concatenate([array, new_rows.astype(array.dtype)])
        weight.assign(array)
    return model
