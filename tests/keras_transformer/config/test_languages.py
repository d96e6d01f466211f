import pytest

from keras_transformer.config.languages import Languages, same_language
from keras_transformer.errors import InputError


@pytest.mark.parametrize(
    "codes",
    [
        "de deu ger DE de-AT de_AT de_AT.UTF-8",
        "es es-419 spa",
        "no nb nob",
        "zh cmn zh-CN zh-Hans cmn_Hans",
        "sr sr@latin srp",
        "trees Trees",
    ],
)
def test_a_language_is_the_same_in_any_notation(codes):
    assert all(same_language(one, other) for one in codes.split() for other in codes.split())


@pytest.mark.parametrize(
    "codes", ["de nl", "pt-BR pt-PT", "zh-Hans zh-TW", "sr-Latn sr-Cyrl", "nb nn", "src tgt"]
)
def test_these_are_two_languages(codes):
    assert not same_language(*codes.split())


@pytest.mark.parametrize(
    "pair", ["en de", "zh-cn en", "en-us de-de", "en es-419", "de-DE fr", "en pt_BR", "src tgt"]
)
def test_a_pair_is_cut_between_its_codes(pair):
    assert Languages.parse(pair.replace(" ", "-")) == tuple(pair.split())


@pytest.mark.parametrize("text", ["en", "en-", "de-de-fr", "en de-fr"])
def test_a_pair_that_cannot_be_cut_in_one_way_is_refused(text):
    with pytest.raises(InputError, match="write two codes"):
        Languages.parse(text)
