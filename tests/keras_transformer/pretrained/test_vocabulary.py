"""Punctuation that a vocabulary lacks, and a vocabulary in `tokenizer.json`."""

import base64
import json
import re
from pathlib import Path

import pytest
from sentencepiece import SentencePieceProcessor

import keras_transformer as kt
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.sentencepiece_model import Model
from keras_transformer.text.masking import MaskedText
from keras_transformer.text.new_pieces import with_pieces_for
from keras_transformer.text.spans import mask_unreadable

OPUS_MT = Path(__file__).parents[4] / "shared/data/opus-mt-tc-big-fr-en"
FOLDED = {
    "don’t": "don't",
    "don´t": "don't",
    "“the dog”": '"the dog"',
    "«\u00a0the dog\u202f»": '"the dog"',
    "1–2": "1-2",
    "dog—cat": "dog - cat",
    "dog\ufe58cat": "dog - cat",  # The vocabulary's own rule makes that an em dash.
    "dog\u2011cat": "dog-cat",
}


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_punctuation_that_it_lacks_is_read_in_its_plain_form(checkpoint, unigram, family):
    import tensorflow as tf

    tokenizer = Pretrained(checkpoint(family), "en", "de").tokenizer()
    plain = kt.Tokenizer(unigram).encode([*FOLDED.values()])
    assert tokenizer.encode([*FOLDED]) == plain
    assert tokenizer.source.encode_tensor([*FOLDED]).to_list() == plain
    masked = mask_unreadable(MaskedText.plain(tf.constant([*FOLDED, "don’t see ř"])), tokenizer)
    assert masked.spans.numpy().tolist() == ["ř".encode()]
    unchanged = ["„the dog", "ｄog…"]
    assert tokenizer.encode(unchanged) == kt.Tokenizer(unigram).encode(unchanged)


def test_fine_tuning_can_still_teach_it_to_write_such_punctuation(checkpoint):
    base = Pretrained(checkpoint("marian"), "en", "de").tokenizer()
    tuned = with_pieces_for(base, [("don’t", "geht’s")] * 60)
    assert tuned.decode(tuned.target.encode(["geht’s"])) == ["geht’s"]
    assert tuned.encode(["don’t"]) == base.encode(["don't"])


@pytest.mark.skipif(not OPUS_MT.exists(), reason="the real vocabulary is not in ../shared/data")
def test_a_real_vocabulary_keeps_the_punctuation_that_it_has():
    source = Pretrained(OPUS_MT, "fr", "en").tokenizer().source
    texts = ["L’eau « bleue » – ici", "1914–1918", "„oui—non"]
    read = [source.decode(ids) for ids in source.encode(texts)]
    assert read == [texts[0], "1914-1918", '"oui - non']


@pytest.fixture
def saved_again(checkpoint, unigram):
    """A T5 with its vocabulary as `transformers` 5 saves it."""
    folder, model = checkpoint("t5"), SentencePieceProcessor(model_proto=unigram)
    pieces = [[model.id_to_piece(n), model.get_score(n)] for n in range(len(model))]
    pieces += [["<extra_id_1>", 0.0], ["<extra_id_0>", 0.0]]
    charsmap = base64.b64encode(Model.FromString(unigram).normalizer_spec.precompiled_charsmap)
    marking = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    stored = {
        "added_tokens": [{"content": p, "special": True} for p, _ in (*pieces[:3], *pieces[-2:])],
        "normalizer": {"type": "Precompiled", "precompiled_charsmap": charsmap.decode()},
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [{"type": "WhitespaceSplit"}, marking],
        },
        "model": {"type": "Unigram", "unk_id": 2, "vocab": pieces, "byte_fallback": False},
    }
    (folder / "tokenizer.json").write_text(json.dumps(stored))
    (folder / "spiece.model").unlink()
    return folder


def test_tokenizer_json_gives_the_ids_of_the_model_that_it_came_from(saved_again, unigram, corpus):
    texts = [pair.target for pair in corpus.validation] + [" ｄog…\u00a0 řř </s> cat ", ""]
    original, tokenizer = kt.Tokenizer(unigram), Pretrained(saved_again, "en", "de").tokenizer()
    ids = original.encode(texts)
    assert tokenizer.pieces() == original.pieces()
    assert tokenizer.encode(texts) == tokenizer.source.encode_tensor(texts).to_list() == ids
    assert tokenizer.decode(ids) == original.decode(ids)


def test_without_a_normalizer_it_only_splits_at_white_space(saved_again, change):
    change(saved_again / "tokenizer.json", normalizer=None)
    spaced, plain, wide = (
        Pretrained(saved_again, "en", "de")
        .tokenizer()
        .encode(["the\t\u00a0dog", "the dog", "the ｄog"])
    )
    assert spaced == plain != wide


@pytest.mark.parametrize(
    ("file", "values", "message"),
    [
        ("tokenizer.json", {"model": {"type": "BPE"}}, "has type = 'BPE'"),
        ("tokenizer.json", {"model": {"vocab": []}}, "cannot be read"),
        ("tokenizer.json", {"model": {"vocab": [["a", 0]], "unk_id": None}}, "cannot be read"),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "has normalizer = 'Lowercase'"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "ByteLevel"}}, "has pre_tokenizer = ['Byte"),
        (
            "tokenizer.json",
            {"added_tokens": [{"content": "Ö", "special": False}]},
            "has the added token 'Ö'",
        ),
        (
            "tokenizer_config.json",
            {"added_tokens_decoder": {"122": {"content": "Ö", "special": False}}},
            "has the added token 'Ö'",
        ),
        ("tokenizer_config.json", {"separate_vocabs": True}, "has separate_vocabs = True"),
        ("tokenizer_config.json", {"keras_transformer": {"stand_ins": 1}}, "cannot be read"),
    ],
)
def test_a_tokenizer_that_would_cut_otherwise_is_refused(
    saved_again, change, file, values, message
):
    change(saved_again / file, **values)
    with pytest.raises(kt.InputError, match=re.escape(f"{saved_again / file} {message}")):
        Pretrained(saved_again, "en", "de")


def test_a_t5_without_a_vocabulary_is_refused(saved_again):
    (saved_again / "tokenizer.json").unlink()
    with pytest.raises(kt.InputError, match=r"has no spiece\.model and no tokenizer\.json"):
        Pretrained(saved_again, "en", "de")
