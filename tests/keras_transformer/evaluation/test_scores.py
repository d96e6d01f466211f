from pathlib import Path

import pytest
import sacrebleu

from keras_transformer.data.lines import read_lines
from keras_transformer.evaluation.bleu import Bleu
from keras_transformer.evaluation.moses import moses_bleu


def test_counts_from_batches_add_up_to_sacrebleu(corpus):
    references = [pair.target for pair in corpus.validation]
    translations = [text.replace("hat ", "").replace("ein", "kein") for text in references]
    parts = [Bleu().count(translations[n : n + 7], references[n : n + 7]) for n in range(0, 200, 7)]
    metric = sacrebleu.BLEU()
    expected = metric.corpus_score(translations, [references]).score
    assert 20 < expected < 90
    assert Bleu().from_counts(list(map(sum, zip(*parts, strict=True)))) == expected
    assert Bleu().signature() == str(metric.get_signature())


def test_moses_bleu_ignores_case_and_the_style_of_quotes():
    score, signature = moses_bleu(
        ['ein "Hund" läuft, schnell.'], ["Ein „Hund“ läuft, schnell."], "de"
    )
    assert score == pytest.approx(100)
    assert signature.endswith("ref_len:8")


def test_the_moses_reference_of_multi30k_has_the_published_length():
    path = Path(__file__).parents[4] / "shared/data/multi30k/test_2016_flickr.de.gz"
    if not path.exists():
        pytest.skip("Multi30k is not in ../shared/data")
    references = list(read_lines(path))
    assert moses_bleu(references, references, "de")[1].endswith("ref_len:12103")
