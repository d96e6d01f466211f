"""The model that fine-tuning starts from: extending its vocabulary, and averaging with it."""

import unicodedata
from pathlib import Path

import numpy as np

from keras_transformer.config.settings import TrainSettings
from keras_transformer.export.saved_model import read_saved_model
from keras_transformer.model import VOCABULARY_WEIGHTS, Transformer
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.optimizers import FusedAdam

# A new piece's row starts this far from the mean row towards the piece that the base reads it as.
NEW_PIECE_SIMILARITY = 0.5
# Times the table's standard deviation, this is the learning-rate factor of new rows, which must
# move far in a short fine-tuning.
NEW_PIECE_RATE_SCALE = 20.0


class FineTuningBase:
    """A SavedModel's weights, with added rows for the pieces that `tokenizer` adds."""

    def __init__(self, path: Path, tokenizer: Tokenizer) -> None:
        model, original, decode = read_saved_model(path)
        self.weights = with_vocabulary(model, original, tokenizer).get_weights()
        self.max_sentence_tokens = decode.max_sentence_tokens or TrainSettings().max_length
        self.original_vocabulary_size = original.vocabulary_size

    def speed_up_new_pieces(self, model: Transformer, optimizer: FusedAdam) -> None:
        for (name, weight), start in zip(model.named_weights().items(), self.weights, strict=True):
            if name in VOCABULARY_WEIGHTS and len(start) > self.original_vocabulary_size:
                factor = max(NEW_PIECE_RATE_SCALE * float(start.std()), 1.0)
                optimizer.scale_row_rates(weight, self.original_vocabulary_size, factor)

    def average_into(self, model: Transformer, share: float) -> None:
        """Moves `model` back towards these weights by `share` (Wortsman et al., 2022).

        The rows of new pieces keep their trained values.
        """
        for (name, weight), start in zip(model.named_weights().items(), self.weights, strict=True):
            tuned = np.array(weight.numpy())
            rows = slice(self.original_vocabulary_size if name in VOCABULARY_WEIGHTS else None)
            tuned[rows] += share * (start[rows] - tuned[rows])
            weight.assign(tuned)


def with_vocabulary(base: Transformer, original: Tokenizer, extended: Tokenizer) -> Transformer:
    """`base` with a row for each piece of `extended`, which extends its `original` vocabulary.

    A new row starts between the mean row and that of the piece that `base` reads it as. Its
    logit then lies between theirs, so it is never the likeliest piece until it has been trained.
    """
    if extended.vocabulary_size == original.vocabulary_size == base.config.vocabulary_size:
        return base
    ids, unknown = (
        {piece: n for n, piece in enumerate(original.pieces())},
        original.special_ids.unknown,
    )
    # SentencePiece used to read a no-break space as a space, and a missing character as unknown.
    read_as = [
        ids.get(unicodedata.normalize("NFKC", piece).replace(" ", "▁"), unknown)
        for piece in extended.pieces()[original.vocabulary_size :]
    ]
    # A banned piece may have the highest logit, and a new piece near it would then win.
    shares = np.where(np.isin(read_as, original.unwritable_ids()), 0, NEW_PIECE_SIMILARITY)
    weights = base.named_weights()
    model = Transformer(
        base.config.model_copy(update={"vocabulary_size": extended.vocabulary_size})
    )
    for name, weight in model.named_weights().items():
        array = weights[name].numpy()
        if name in VOCABULARY_WEIGHTS:
            array = array[: original.vocabulary_size]
            mean = array.mean(axis=0)
            new_rows = mean + (shares * (array[read_as] - mean).T).T
            array = np.concatenate([array, new_rows.astype(array.dtype)])
        weight.assign(array)
    return model
