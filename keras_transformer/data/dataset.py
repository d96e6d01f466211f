"""Token batches as a `tf.data.Dataset`, for `model.fit`."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import tensorflow as tf
from more_itertools import chunked, ilen

from keras_transformer.config.settings import TrainSettings
from keras_transformer.data.autotuning import without_autotuning
from keras_transformer.data.batching import Batch, token_batches
from keras_transformer.data.placeholder_pairs import PlaceholderPairs
from keras_transformer.errors import InputError
from keras_transformer.text.pairs import checked_pairs
from keras_transformer.text.tokenizer import Tokenizer

_IDS = tf.TensorSpec([None, None], tf.int32)
BATCH_SPEC = ((_IDS, _IDS), _IDS)


def make_dataset(
    pairs: Iterable[tuple[str, str]],
    tokenizer: Tokenizer,
    batch_tokens: int = 4096,
    *,
    max_length: int = 256,
    placeholder_share: float = TrainSettings().placeholder_share,
    seed: int = 1,
) -> tf.data.Dataset:
    """Batches of `((source, shifted target), labels)`, shuffled anew for each epoch.

    The token ids are held in memory. Pairs of more than `max_length` tokens a side are left out.
    """
    encoded = [
        (np.array(source, np.int32), np.array(target, np.int32))
        for chunk in chunked(checked_pairs(pairs), 1024)
        for source, target in tokenizer.encode_pairs(chunk)
        if max(len(source), len(target)) <= max_length
    ]
    if not encoded:
        raise InputError(f"There is no pair of at most {max_length} tokens to make batches from.")
    rng = np.random.default_rng(seed)
    placeholders = PlaceholderPairs(encoded, tokenizer.processor, placeholder_share, max_length)
    encoded = list(placeholders.mix(encoded, rng))  # Once, so that every epoch is as long.
    few_shapes = bool(tf.config.get_visible_devices("GPU"))  # There, `fit` compiles with XLA.

    def epoch() -> Iterator[Batch]:
        return token_batches(encoded, batch_tokens, rng, few_shapes)

    return as_dataset(epoch).apply(tf.data.experimental.assert_cardinality(ilen(epoch())))


def as_dataset(batches: Callable[[], Iterator[Batch]]) -> tf.data.Dataset:
    options = tf.data.Options()
    # There are no files to deal out among workers; each batch is divided instead.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    dataset = tf.data.Dataset.from_generator(batches, output_signature=BATCH_SPEC)
    return without_autotuning(dataset.with_options(options).prefetch(2))
