"""Imports and exports, against `transformers` in an environment of its own: `make test-peers`."""

import gzip
import json
import pickle
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from more_itertools import chunked
from numpy.testing import assert_allclose

import keras_transformer as kt
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.decoding.beam_search import BeamSearch
from keras_transformer.inference.dynamic_search import dynamic_beam_search
from keras_transformer.pretrained.exporting import export_huggingface
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.t5 import T5

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared/data"
GREEDY_SENTENCES, GREEDY_TOKENS = 500, 64
PREFIX = "translate English to German: "


@pytest.fixture
def transformers(tmp_path):
    """Runs functions of with_transformers.py, each given as its name and its arguments."""

    def run(*calls):
        script = Path(__file__).with_name("with_transformers.py")
        command = [ROOT / ".venv-peers/bin/python", script, tmp_path / "answers"]
        subprocess.run(command, input=json.dumps(calls, default=str), text=True, check=True)
        return pickle.loads((tmp_path / "answers").read_bytes())

    return run


def lines(name):
    if not DATA.exists():
        pytest.skip("the real corpora are not in ../shared/data")
    with gzip.open(DATA / f"{name}.gz", "rt", encoding="utf-8", newline="\n") as file:
        return [line.strip() for line in file]


def padded(rows, pad_id):
    return keras.utils.pad_sequences(rows, padding="post", value=pad_id)


def greedy(model, sources):
    """The bare network's, which may write the unknown piece as `transformers` lets it."""
    ids, one = model.config.special_ids, tf.constant(1)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)], autograph=False)
    def search(source):
        limits = tf.fill(tf.shape(source)[:1], GREEDY_TOKENS)
        return dynamic_beam_search(BeamSearch(model), source, limits, one, one).ids[:, 0]

    found = (search(padded(rows, ids.pad)).numpy().tolist() for rows in chunked(sources, 50))
    return [row[: row.index(ids.end)] for rows in found for row in rows]


def compare(transformers, pretrained, sources, targets, prefix=""):
    model, tokenizer, folder = (
        pretrained.model(),
        pretrained.tokenizer(),
        pretrained.repository.folder,
    )
    ids = tokenizer.special_ids
    source_ids, target_ids = tokenizer.source.encode(sources), tokenizer.target.encode(targets)
    # The first row is several sentences, so that it has distances in every bucket.
    source = padded([np.concatenate(source_ids[:14])[:140], *source_ids[:2]], ids.pad)
    target = padded([np.concatenate(target_ids[:14])[:140], *target_ids[:2]], ids.pad)
    shifted = np.pad(target[:, :-1], [(0, 0), (1, 0)], constant_values=ids.start)
    some = sorted(sources[:GREEDY_SENTENCES], key=len)

    their_ids, their_logits, (their_greedy, _) = transformers(
        (
            "token_ids",
            {"folder": folder, "sources": [prefix + s for s in sources], "targets": targets},
        ),
        ("logits", {"folder": folder, "source": source.tolist(), "target": shifted.tolist()}),
        (
            "greedy",
            {
                "folder": folder,
                "sources": [prefix + s for s in some],
                "max_new_tokens": GREEDY_TOKENS,
            },
        ),
    )
    gaps = np.abs(
        model((source, shifted)) - np.array(their_logits)[..., : tokenizer.vocabulary_size]
    )
    ours = greedy(model, tokenizer.source.encode(some))
    same = sum(a == b[: GREEDY_TOKENS - 1] for a, b in zip(ours, their_greedy, strict=True))
    print(f"logits within {gaps[target != ids.pad].max():.1e}, {same} greedy outputs the same")

    # For T5, `tokenizers` breaks one tie otherwise than SentencePiece does: H mm m, or H m mm. For
    # Marian, it finds an id for one + that the source's own model lacks.
    for own, other in zip((source_ids, target_ids), their_ids, strict=True):
        assert sum(a != b for a, b in zip(own, other, strict=True)) <= 1
    assert gaps[target != ids.pad].max() < 1e-3
    assert same >= 0.99 * GREEDY_SENTENCES
    assert len(set(map(tuple, ours))) > GREEDY_SENTENCES / 5


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_t5_computes_the_same(transformers, name):
    news = lines("news/newstest2013.en"), lines("news/newstest2013.de")
    compare(transformers, Pretrained(f"hf://{name}", "en", "de"), *news, PREFIX)


def test_marian_computes_the_same(transformers, tmp_path):
    pairs = {
        "sources": lines("multi30k/train.fr")[:4000],
        "targets": lines("multi30k/train.en")[:4000],
    }
    folder, original = tmp_path / "marian", DATA / "opus-mt-tc-big-fr-en"
    transformers(("train_marian", {"folder": folder, "original": original, **pairs}))
    sources = lines("multi30k/val.fr") + lines("news/newstest2013.en")
    targets = lines("multi30k/val.en") + lines("news/newstest2013.en")
    compare(transformers, Pretrained(folder, "fr", "en"), sources, targets)


def assert_same_ids(transformers, folder, tokenizer, prefix=""):
    texts = lines("news/newstest2013.en") + lines("news/newstest2013.de") + lines("multi30k/val.fr")
    job = {"folder": folder, "sources": [prefix + text for text in texts], "targets": texts}
    ((sources, targets),) = transformers(("token_ids", job))
    for side, theirs in ((tokenizer.source, sources), (tokenizer.target, targets)):
        # Where theirs has the unknown piece, ours may have folded the punctuation.
        rows = zip(texts, side.encode(texts), theirs, strict=True)
        differing = [(text, other) for text, own, other in rows if own != other]
        unexplained = {text for text, ids in differing if tokenizer.special_ids.unknown not in ids}
        print(f"of {len(texts)} sentences, {len(differing)} differ: {unexplained} unexplained")
        assert all(text == "Hmmm." or "+" in text for text in unexplained)  # As in `compare`.


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_a_t5_that_transformers_saved_is_the_same_model(transformers, name, tmp_path):
    original, copy = Pretrained(f"hf://{name}", "en", "de"), tmp_path / "copy"
    before = original.model()
    transformers(("save_pretrained", {"folder": original.repository.folder, "copy": copy}))
    assert not (copy / "spiece.model").exists()
    saved = Pretrained(copy, "en", "de")
    assert all(map(np.array_equal, saved.model().get_weights(), before.get_weights()))
    texts = lines("news/newstest2013.de") + lines("multi30k/val.fr")
    assert saved.tokenizer().encode(texts) == original.tokenizer().encode(texts)
    assert_same_ids(transformers, copy, saved.tokenizer(), PREFIX)


def test_a_marian_that_transformers_saved_has_the_same_ids(transformers, tmp_path):
    lines("multi30k/val.fr")  # Skips without the data.
    job = {"original": DATA / "opus-mt-tc-big-fr-en", "copy": tmp_path / "copy", "d_model": 16}
    transformers(("narrow_copy", job))
    _, tokenizer = Pretrained(job["copy"], "fr", "en").load()
    assert_same_ids(transformers, job["copy"], tokenizer)


def test_an_exported_t5_translates_the_same(transformers, tmp_path):
    texts = ["The house is wonderful.", "He flew to Austria."]
    translator = kt.Translator.from_preset(
        "hf://google-t5/t5-small", source="en", target="de", beam_size=1
    )
    folder, decode = tmp_path / "exported", translator.engine.settings
    export_huggingface(
        translator.model,
        translator.tokenizer,
        decode,
        folder,
        source="en",
        target="de",
    )
    ((_, theirs),) = transformers(
        ("greedy", {"folder": folder, "sources": [PREFIX + t for t in texts]})
    )
    assert theirs[0] == translator.translate(texts)[0]
    # The bare model cannot restore a letter that it lacks, so it finds other words.
    assert "österreich" in theirs[1].lower()


@pytest.mark.parametrize(
    "changes",
    [{"activation": "swish"}, {**T5.fixed, "activation": "gated_gelu", "tied_output": False}],
    ids=["marian", "t5"],
)
def test_our_own_model_translates_the_same(transformers, corpus, tokenizer, changes, tmp_path):
    keras.utils.set_random_seed(0)
    sizes = {
        "layers": 2,
        "decoder_layers": 1,
        "d_model": 32,
        "heads": 2,
        "d_ff": 64,
        "dropout": 0.0,
    }
    model = kt.Transformer(kt.TransformerConfig(vocabulary_size=400, **sizes, **changes))
    model.compile(
        keras.optimizers.Adam(kt.WarmupSchedule(32, 20, 0.01)), kt.LabelSmoothedCrossentropy()
    )
    model.fit(kt.make_dataset(corpus.train, tokenizer, 600).take(200), verbose=0)
    texts, folder = [pair.source for pair in corpus.validation][:50], tmp_path / "exported"
    export_huggingface(model, tokenizer, DecodeSettings(), folder)

    ways = "pickle", "old pickle", "shards", "float16 pickle", "bfloat16"
    copies = {way: tmp_path / way for way in ways}
    (_, theirs), *_ = transformers(
        ("greedy", {"folder": folder, "sources": texts}),
        ("save_again", {"folder": folder, "copies": copies}),
        ("save_pretrained", {"folder": folder, "copy": tmp_path / "saved"}),
    )
    assert Pretrained(tmp_path / "saved", "en", "de").tokenizer().to_bytes() == tokenizer.to_bytes()
    ours = kt.Translator(model, tokenizer, beam_size=1).translate(texts)
    # Where so brief a training leaves a loop, ours ends at a limit that follows the source.
    assert [other[: len(own)] for own, other in zip(ours, theirs, strict=True)] == ours
    assert len(set(theirs) & set(ours)) > 20

    for way, copy in copies.items():
        imported = Pretrained(copy, "en", "de").model().named_weights()
        for name, weight in model.named_weights().items():
            rounding = 0.01 if "16" in way else 1e-6
            assert_allclose(imported[name].numpy(), weight.numpy(), rounding, 1e-6, err_msg=way)
