"""Token batches for training: from pairs in memory for `model.fit`, or from a run's stored ids."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import tensorflow as tf
from more_itertools import ilen

from keras_transformer.config.settings import AugmentSettings, TrainSettings
from keras_transformer.data import records
from keras_transformer.data.augmentation import Augmenter
from keras_transformer.data.batching import Batch, BatchStream, token_batches
from keras_transformer.data.mixing import Mixture
from keras_transformer.data.records import without_autotuning
from keras_transformer.errors import InputError
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.text.user_text import checked_pairs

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
    training: bool = True,
) -> tf.data.Dataset:
    """Batches of `((source, shifted target), labels)`, by length, shuffled anew for each epoch.

    Args:
        pairs: `(source, target)` sentences. Their token ids are held in memory.
        tokenizer: The model's.
        batch_tokens: Tokens a side in one batch, padding included.
        max_length: A pair with more tokens on a side is left out.
        placeholder_share: The share of pairs that teach the model to carry URLs and terms over.
        seed: For the placeholders and the order of batches.
        training: False for validation data, which gets no placeholders and the same batches in
            every pass.
    """
    encoded = [
        (np.array(source, np.int32), np.array(target, np.int32))
        for source, target in filter(None, tokenizer.encode_pairs(checked_pairs(pairs), max_length))
    ]
    if not encoded:
        raise InputError(f"There is no pair of at most {max_length} tokens to make batches from.")
    rng = np.random.default_rng(seed)
    if training:
        augmenter = Augmenter(encoded, tokenizer, placeholder_share, max_length)
        # Only once, so that all epochs have equal length.
        encoded = list(augmenter.apply(encoded, rng))
        # Batches are made within pools, and a pool of a sorted corpus would have one topic.
        encoded = [encoded[n] for n in np.random.default_rng([seed, 1]).permutation(len(encoded))]
    # On a GPU, `fit` compiles with XLA.
    few_shapes = bool(tf.config.get_visible_devices("GPU"))

    def epoch() -> Iterator[Batch]:
        order = rng if training else np.random.default_rng(seed)
        return token_batches(encoded, tokenizer.special_ids, batch_tokens, order, few_shapes)

    return as_dataset(epoch).apply(tf.data.experimental.assert_cardinality(ilen(epoch())))


def as_dataset(batches: Callable[[], Iterator[Batch]]) -> tf.data.Dataset:
    options = tf.data.Options()
    # There are no files to shard among workers, so each batch is split instead.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    dataset = tf.data.Dataset.from_generator(batches, output_signature=BATCH_SPEC)
    return without_autotuning(dataset.with_options(options).prefetch(2))


def training_stream(
    mixture: Mixture,
    tokenizer: Tokenizer,
    settings: TrainSettings,
    epoch_starts: Iterable[int] = (0,),
    few_shapes: bool = False,
    augment: AugmentSettings = AugmentSettings(),  # noqa: B008 (it is immutable)
) -> BatchStream:
    augmenter = Augmenter(
        records.read_id_pairs(mixture.parts),
        tokenizer,
        settings.placeholder_share,
        settings.max_length,
        augment,
    )
    return BatchStream(
        lambda epoch, rng: augmenter.apply(mixture.epoch(epoch), rng),
        tokenizer.special_ids,
        settings.batch_tokens,
        settings.seed,
        epoch_starts,
        few_shapes,
    )
