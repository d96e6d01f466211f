from pathlib import Path

import pytest
import sacrebleu

from keras_transformer.data.reading.lines import read_lines
from keras_transformer.evaluation.metric import EvaluationSet
from keras_transformer.evaluation.translation_metrics import (
    Bleu,
    Chrf,
    choose_tokenizer,
    moses_bleu,
)


@pytest.mark.parametrize(
    ("ours", "theirs"), [(Bleu(), sacrebleu.BLEU()), (Chrf(), sacrebleu.CHRF())]
)
def test_counts_from_batches_add_up_to_sacrebleu(corpus, ours, theirs):
    pairs = list(corpus.validation)
    translations = [pair.target.replace("hat ", "").replace("ein", "kein") for pair in pairs]
    parts = [
        ours.count(translations[n : n + 7], EvaluationSet.of(pairs[n : n + 7]))
        for n in range(0, 200, 7)
    ]
    expected = theirs.corpus_score(translations, [[pair.target for pair in pairs]]).score
    assert 20 < expected < 95
    assert ours.from_counts(list(map(sum, zip(*parts, strict=True)))) == expected
    assert ours.signature() == str(theirs.get_signature())


@pytest.mark.parametrize(
    ("code", "reference", "tokenizer"),
    [
        ("de", "Der alte Hund sieht 猫 im Garten.", "13a"),
        ("ru", "Старая собака видит кошку.", "13a"),
        ("zh", "老狗在花园里看见了一只猫。", "zh"),
        ("ja", "年老いた犬が庭でiPhoneを見た。", "ja-mecab"),
        ("ko", "늙은 개가 정원에서 고양이를 보았다.", "ko-mecab"),
        ("th", "สุนัขแก่เห็นแมวในสวน", "char"),
        ("km", "ឆ្កែចាស់ឃើញឆ្មា", "char"),
    ],
)
def test_the_tokenizer_follows_the_language_or_else_the_script(code, reference, tokenizer):
    assert {choose_tokenizer(each, [reference]) for each in (code, "tgt", None)} == {tokenizer}
    data = EvaluationSet.of([("source", reference)])
    assert Bleu(tokenizer).score([reference], data) == pytest.approx(100)
    assert 0 < Bleu(tokenizer).score([reference[3:]], data) < 99
    if tokenizer != "char":
        theirs = sacrebleu.BLEU(trg_lang=code, references=[[reference]])
        assert Bleu(tokenizer).signature() == str(theirs.get_signature())


@pytest.mark.parametrize(("code", "tokenizer"), [("zh-CN", "zh"), ("jpn_Jpan", "ja-mecab")])
def test_a_code_may_have_a_region_or_three_letters(code, tokenizer):
    assert choose_tokenizer(code, []) == tokenizer


def test_moses_bleu_ignores_case_and_the_style_of_quotes():
    score, signature = moses_bleu(
        ['ein "Hund" läuft, schnell.'], [["Ein „Hund“ läuft, schnell."]], "de"
    )
    assert score == pytest.approx(100)
    assert signature.endswith("ref_len:8")


def test_the_moses_reference_of_multi30k_has_the_published_length():
    path = Path(__file__).parents[4] / "shared/data/multi30k/test_2016_flickr.de.gz"
    if not path.exists():
        pytest.skip("Multi30k is not in ../shared/data")
    references = list(read_lines(path))
    assert moses_bleu(references, [references], "de")[1].endswith("ref_len:12103")
