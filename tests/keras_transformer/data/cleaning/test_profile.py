from pathlib import Path

import pytest

import keras_transformer as kt
from keras_transformer.data.cleaning.profile import Profile
from keras_transformer.data.reading.lines import read_lines

SHARED = Path(__file__).parents[5] / "shared/data"


def profile(pairs):
    pairs = list(pairs)
    return Profile.of(pairs, len(pairs))


def test_swapped_languages_are_refused_and_the_same_corpus_has_no_drift(corpus):
    training, validation = profile(corpus.train), profile(corpus.validation)
    training.require_unswapped(validation, "validation")
    assert list(training.drift_from(validation)) == []
    with pytest.raises(kt.InputError, match="look swapped"):
        profile(pair[::-1] for pair in corpus.train).require_unswapped(validation, "validation")


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
def test_news_drifts_from_captions_and_is_still_told_from_its_swap():
    captions = profile(kt.load_corpus("multi30k", SHARED / "multi30k").train)
    english, german, korean = (
        list(read_lines(SHARED / f"ntrex/newstest2019-{name}.txt"))
        for name in ("src.eng", "ref.deu", "ref.kor")
    )
    news = profile(zip(english, german, strict=True))
    news.require_unswapped(captions, "captions")
    assert [line.split()[2] for line in news.drift_from(captions)] == ["source", "target"]
    assert "letters are Hangul" in str(
        list(profile(zip(english, korean, strict=True)).drift_from(news))
    )
    with pytest.raises(kt.InputError, match="look swapped"):
        profile(zip(german, english, strict=True)).require_unswapped(captions, "captions")


def test_a_rhythm_in_the_corpus_does_not_bias_the_sample():
    assert profile([("a", "b"), *[("a" * 9, "b")] * 5] * 5000).source.characters == 9
