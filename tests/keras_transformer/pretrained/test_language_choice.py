"""Which pairs a model's files allow, and which piece asks for the target."""

import json

import pytest

import keras_transformer as kt
from keras_transformer.pretrained.languages import source_prefix
from keras_transformer.pretrained.repository import Repository

# In the layout of the cards of opus-mt-mul-en and of the later tc-big models.
GROUP_CARD = """---
language: [de, no, en, mul]
---
* source group: Multiple languages
* source language(s): ceb cmn_Hant deu kaz_Cyrl pes srp_Latn swh
* target language(s): eng
"""
LATER_CARD = "- **Language(s):**\n  - Source Language(s): dan nob\n  - Target Language(s): eng\n"


@pytest.fixture
def repository(tmp_path):
    def write(source=None, target=None, card=""):
        (tmp_path / "config.json").write_text("{}")
        stated = {"source_lang": source, "target_lang": target}
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(stated))
        (tmp_path / "README.md").write_text(card)
        return Repository(tmp_path)

    return write


def marks(codes):
    return [f">>{code}<<" for code in codes.split()]


@pytest.mark.parametrize(
    ("offered", "wanted", "chosen"),
    [
        ("mol ron", "ro", "ron"),
        ("mol ron", "ro-RO", "ron"),
        ("mol ron", "mol", "mol"),
        ("cmn cmn_Hans cmn_Hant yue_Hans", "zh", "cmn_Hans"),
        ("cmn cmn_Hans cmn_Hant", "zh-CN", "cmn_Hans"),
        ("cmn cmn_Hans cmn_Hant", "zh-TW", "cmn_Hant"),
        ("cmn cmn_Hans cmn_Hant", "cmn", "cmn"),
        ("zh_cn zh_tw", "zh", "zh_cn"),
        ("pob por", "pt-BR", "pob"),
        ("pob por", "pt-PT", "por"),
        ("pob por", "pt", "por"),
        ("pt pt_br pt_BR pt_PT", "pt-BR", "pt_BR"),
        ("es es_AR es_ES", "es-MX", "es"),
        ("nno nob nob_Hebr", "no", "nob"),
        ("nno nob nor", "nb", "nob"),
        ("nno nob nor", "nn", "nno"),
        ("bul bul_Latn", "bg", "bul"),
        ("hbs srp_Cyrl srp_Latn", "sr-Latn", "srp_Latn"),
        ("srp_Latn", "sr", "srp_Latn"),
    ],
)
def test_the_closest_target_is_chosen(repository, offered, wanted, chosen):
    for pieces in (marks(offered), marks(offered)[::-1]):
        assert source_prefix(repository(), pieces, "en", wanted) == f">>{chosen}<<"


def test_a_tie_lists_the_choices_and_its_advice_works(repository):
    pieces = marks("fr pt_PT pt_BR")
    with pytest.raises(kt.InputError, match=r"for pt: pt_BR, pt_PT\. .* --target pt_BR\.$"):
        source_prefix(repository(), pieces, "en", "pt")
    assert source_prefix(repository(), pieces, "en", "pt_BR") == ">>pt_BR<<"


def test_another_script_is_no_substitute(repository):
    with pytest.raises(kt.InputError, match="to cmn_Hans, deu, and not en-zh-TW"):
        source_prefix(repository(), marks("cmn_Hans deu"), "en", "zh-TW")


@pytest.mark.parametrize(
    ("group", "card", "known", "unknown"),
    [
        ("mul", GROUP_CARD, "ceb de fa kk nb no sr sw zh", "en ko"),
        ("gmq", LATER_CARD, "da nb no", "de nn"),
        ("nob", "", "nb no", "nn sv"),
        ("mul", "", "de ko", ""),
    ],
)
def test_a_groups_sources_are_those_of_its_card(repository, group, card, known, unknown):
    model = repository(group, "eng", card)
    for source in known.split():
        assert source_prefix(model, [], source, "en") == ""
    for source in unknown.split():
        with pytest.raises(kt.InputError, match=f"and not {source}-en"):
            source_prefix(model, [], source, "en")
