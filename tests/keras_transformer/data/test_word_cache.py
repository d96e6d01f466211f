import io
import itertools
import random

import pytest
import sentencepiece

import keras_transformer as kt
from keras_transformer.data import word_cache
from keras_transformer.data.example_bytes import pack
from keras_transformer.data.reading.rows import Row


@pytest.mark.parametrize(
    "options",
    [
        None,
        {"normalization_rule_name": "nmt_nfkc"},
        {"split_by_whitespace": False},
        {"add_dummy_prefix": False},
        {"remove_extra_whitespaces": True},
    ],
)
def test_words_looked_up_give_the_ids_of_the_whole_sentence(
    corpus, tokenizer, options, monkeypatch
):
    monkeypatch.setattr(word_cache, "MAX_WORDS", 30)
    pairs = list(itertools.islice(corpus.train, 200))
    if options:  # A model from elsewhere.
        alike = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=itertools.chain(*pairs),
            model_writer=(proto := io.BytesIO()),
            model_type="bpe",
            vocab_size=400,
            byte_fallback=True,
            minloglevel=2,
            **alike | options,
        )
        tokenizer = kt.Tokenizer(proto.getvalue())
    rng, bits = random.Random(0), [*" " * 4, *"▁\t\xa0\x01犬😀ﬁ", *pairs[0].source.split()]
    pairs += [("".join(rng.choices(bits, k=n % 12)), "x" * n) for n in range(200)]

    encoder = word_cache.PackedEncoder(tokenizer)
    expected = [tuple(map(pack, pair)) for pair in tokenizer.encode_pairs(pairs)]
    assert list(encoder.encode([Row(*pair, 1) for pair in pairs])) == expected
    assert list(encoder.encode([Row(*pair, 1) for pair in pairs[:1]])) == expected[:1]
    assert options or len(encoder._cache.known) == 30
