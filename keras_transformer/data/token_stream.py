"""The batches of a training run, from its stored token ids."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from keras_transformer.config.settings import TrainSettings
from keras_transformer.data import records
from keras_transformer.data.placeholder_pairs import PlaceholderPairs
from keras_transformer.data.stream import BatchStream
from keras_transformer.text.tokenizer import Tokenizer


def stream_from_parts(
    parts: Sequence[Path],
    tokenizer: Tokenizer,
    settings: TrainSettings,
    epoch_starts: Iterable[int] = (0,),
    few_shapes: bool = False,
) -> BatchStream:
    placeholders = PlaceholderPairs(
        records.read_id_pairs(parts),
        tokenizer.processor,
        settings.placeholder_share,
        settings.max_length,
    )
    return BatchStream(
        lambda rng: placeholders.mix(records.read_id_pairs(parts), rng),
        settings.batch_tokens,
        settings.seed,
        epoch_starts,
        few_shapes,
    )
