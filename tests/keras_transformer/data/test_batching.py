import itertools
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import keras_transformer as kt
from keras_transformer.config.architecture import SpecialIds
from keras_transformer.data import batching
from keras_transformer.data.batching import BatchStream, token_batches, with_equal_shares

IDS = SpecialIds()


def make_pairs(lengths):
    """Every token of pair n is n + 4."""
    return [
        (np.full(source, n + 4, "int32"), np.full(target, n + 4, "int32"))
        for n, (source, target) in enumerate(lengths)
    ]


def names(batches):
    return [labels[:, 0].tolist() for _, labels in batches]


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30))), st.integers(1, 100))
def test_each_pair_comes_once_whole_and_within_the_budget(lengths, batch_tokens):
    seen = Counter()
    for (source, _), labels in token_batches(
        make_pairs(lengths), IDS, batch_tokens, np.random.default_rng(0)
    ):
        assert max(source.size, labels.size) <= batch_tokens or len(labels) == 1
        for source_row, label_row in zip(source, labels, strict=True):
            assert source_row[0] == label_row[0]
            seen[label_row[0] - 4, (np.count_nonzero(source_row), np.count_nonzero(label_row))] += 1
    assert seen == Counter(enumerate(lengths))


def test_few_shapes_gives_one_shape_for_each_of_twenty_lengths_and_loses_nothing():
    lengths = np.random.default_rng(0).integers(1, 257, (2000, 2)).tolist()
    lengths += [(n, n) for n in range(1, 257)]
    batches = list(token_batches(make_pairs(lengths), IDS, 1000, np.random.default_rng(0), True))
    shapes = {(source.shape, labels.shape) for (source, _), labels in batches}
    assert 10 < len(shapes) <= 20
    assert all(source == labels and np.prod(source) <= 1000 for source, labels in shapes)
    tokens = Counter(np.concatenate([labels[labels > 0] for _, labels in batches]))
    assert tokens == {n + 4: target for n, (_, target) in enumerate(lengths)}


def test_the_decoder_reads_the_labels_one_step_late():
    pairs = [(np.array([4, 3]), np.array([5, 6, 3])), (np.array([4, 3]), np.array([7, 3]))]
    (((_, shifted), labels),) = token_batches(pairs, IDS, 100, np.random.default_rng(0))
    assert labels.tolist() == [[7, 3, 0], [5, 6, 3]]
    assert shifted.tolist() == [[IDS.start, 7, 0], [IDS.start, 5, 6]]


def test_batching_reads_no_further_than_one_pool(monkeypatch):
    monkeypatch.setattr(batching, "POOL_SIZE", 10)
    pairs = iter(make_pairs([(3, 3)] * 100))
    next(token_batches(pairs, IDS, 6, np.random.default_rng(0)))
    assert len(list(pairs)) == 90


def test_a_dataset_has_little_padding_and_a_new_order_each_epoch(corpus, tokenizer):
    dataset = kt.make_dataset(corpus.train, tokenizer, batch_tokens=1000)
    first, second = ([labels for _, labels in dataset.as_numpy_iterator()] for _ in range(2))
    assert len(first) == len(second) == len(dataset)
    assert sum(map(np.count_nonzero, first)) / sum(labels.size for labels in first) > 0.9
    assert [labels.shape for labels in first] != [labels.shape for labels in second]


def test_an_epoch_has_no_autotuner_to_wait_for(corpus, tokenizer):
    assert kt.make_dataset(corpus.validation, tokenizer).options().autotune.enabled is False


@given(st.integers(0, 25))
def test_a_stream_can_start_at_any_step(step):
    pairs = make_pairs([(n % 5 + 1, n % 3 + 1) for n in range(20)])
    unbroken = BatchStream(lambda *_: pairs, IDS, 12, seed=1)
    expected = names(itertools.islice(unbroken.from_step(0), 30))[step:]
    known_then = [start for start in unbroken.epoch_starts if start <= step]
    resumed = BatchStream(lambda *_: pairs, IDS, 12, seed=1, epoch_starts=known_then)
    assert names(itertools.islice(resumed.from_step(step), 30 - step)) == expected


def test_few_shapes_are_full_and_stay_few_on_eight_replicas():
    """The lengths are about those of WMT's sentences."""
    rng = np.random.default_rng(0)
    lengths = np.clip(rng.lognormal(3.3, 0.55, 200_000), 2, 256).astype(int)
    pairs = [(np.ones(n, "int32"),) * 2 for n in lengths]
    batches = list(token_batches(pairs, SpecialIds(), 25_000, rng, few_shapes=True))
    assert lengths.sum() / len(batches) > 0.9 * 25_000
    shared = [with_equal_shares(batch, 8, pad_id=0)[1] for batch in batches]
    assert sum(map(np.count_nonzero, shared)) == lengths.sum()
    assert len({part.shape for labels in shared for part in np.split(labels, 8)}) <= 20
