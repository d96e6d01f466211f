import itertools
import re

import numpy as np
import pytest

from keras_transformer.config.settings import AugmentSettings
from keras_transformer.data.augmentation import Augmenter, Lexicon
from keras_transformer.text.tokenizer import PLACEHOLDERS


@pytest.fixture(scope="module")
def pairs(corpus, tokenizer):
    encoded = tokenizer.encode_pairs(list(itertools.islice(corpus.train, 1000)))
    return [(np.array(source), np.array(target)) for source, target in encoded]


def test_the_lexicon_aligns_translations_and_copies_but_no_repeated_word(corpus):
    aligned = Lexicon(corpus.train).align("Ada: cat, dog, cow, cow", "Kuh, Hund, Katze: ADA")
    assert [(one[0], other[0]) for one, other in aligned] == [
        ("Ada", "ADA"),
        ("cat", "Katze"),
        ("dog", "Hund"),
    ]


def test_a_share_of_pairs_gets_the_same_placeholders_on_both_sides(pairs, tokenizer):
    mixer = Augmenter(pairs, tokenizer, 0.2, max_length=256)
    mixed = list(mixer.apply(pairs, np.random.default_rng(0)))
    marks = [
        [sorted(filter(PLACEHOLDERS.__contains__, tokenizer.source.decode(s.tolist()))) for s in p]
        for p in mixed
    ]
    assert len(mixed) == len(pairs)
    assert all(source == target == sorted(set(source)) for source, target in marks)
    assert 150 < sum(bool(source) for source, _ in marks) < 250
    assert {mark for source, _ in marks for mark in source} == set(PLACEHOLDERS)


def test_a_share_of_none_changes_neither_the_pairs_nor_their_order(pairs, tokenizer):
    rng = np.random.default_rng(0)
    mixed = Augmenter(pairs, tokenizer, 0, max_length=256).apply(pairs, rng)
    assert all(after is before for after, before in zip(mixed, pairs, strict=True))
    assert rng.random() == np.random.default_rng(0).random()


@pytest.mark.parametrize(
    ("change", "holds"),
    [
        ("upper_case", lambda old, new: new == [side.upper() for side in old]),
        ("title_case", lambda old, new: new == [old[0].title(), old[1]]),
        ("typos", lambda old, new: new[1] == old[1] and abs(len(new[0]) - len(old[0])) <= 1),
        (
            "single_words",
            lambda old, new: " " not in "".join(new) and new[1].lower() in old[1].lower(),
        ),
        (
            "terms",
            lambda old, new: (
                new[1] == old[1]
                and all(word in " ".join(old) for word in re.findall(r"\w+", new[0]))
            ),
        ),
    ],
)
def test_each_change_takes_its_share_of_the_pairs(pairs, tokenizer, change, holds):
    mixer = Augmenter(pairs, tokenizer, 0, 256, AugmentSettings(**{change: 0.1}))
    before, after = (
        [[tokenizer.source.decode(side.tolist()) for side in pair] for pair in each]
        for each in (pairs, mixer.apply(pairs, np.random.default_rng(0)))
    )
    changed = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
    assert 60 < len(changed) < 130
    assert all(itertools.starmap(holds, changed))
