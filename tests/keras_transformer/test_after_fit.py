"""What a Keras user does next."""

import shutil

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_transformer as kt
from keras_transformer.data import batching
from keras_transformer.registry.manifest import read_manifest, write_manifest
from keras_transformer.storage.workdir import Workdir
from publishing import publish


@pytest.mark.parametrize(
    "changes",
    [{}, {"positions": "learned", "norm": "pre"}, {"positions": "relative", "norm_type": "rms"}],
)
def test_summary_works_after_a_call(make_model, source, target, changes):
    model, lines = make_model(dropout=0.1, **changes), []
    model((source, target), training=True)
    model.summary(expand_nested=True, print_fn=lambda text, **_: lines.append(text))
    assert f"Total params: {model.count_params():,}" in "".join(lines)


def test_a_keras_file_keeps_its_optimizer_and_what_is_frozen(make_model, uneven_batch, tmp_path):
    model = make_model(layers=1)
    model.embedding.trainable = model.decoder.trainable = False
    model.get_layer("decoder_0").feed_forward.trainable = True
    model.compile(keras.optimizers.Adam(0.01), kt.LabelSmoothedCrossentropy())
    model.train_on_batch(*uneven_batch)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")

    assert not loaded.embedding.trainable
    for each in (model, loaded):
        each.train_on_batch(*uneven_batch)
    assert int(loaded.optimizer.iterations) == 2
    for ours, theirs in zip(model.weights, loaded.weights, strict=True):
        assert ours.trainable == theirs.trainable
        assert_allclose(ours, theirs, atol=1e-6)


def test_validation_data_gives_the_same_loss_twice(make_model, corpus, tokenizer):
    model = make_model(vocabulary_size=400, layers=1)
    model.compile(loss=kt.LabelSmoothedCrossentropy())
    dataset = kt.make_dataset(corpus.validation, tokenizer, 300, training=False)
    assert model.evaluate(dataset, verbose=0) == model.evaluate(dataset, verbose=0)
    rows = [
        row[row > 0].tolist() for (sources, _), _ in dataset.as_numpy_iterator() for row in sources
    ]
    assert sorted(rows) == sorted(tokenizer.encode([source for source, _ in corpus.validation]))


def test_a_corpus_that_is_sorted_by_topic_is_mixed(tokenizer, monkeypatch):
    monkeypatch.setattr(batching, "POOL_SIZE", 50)
    pairs = [("dog", "Hund")] * 100 + [("cat", "Katze")] * 100
    (sources, _), _ = next(iter(kt.make_dataset(pairs, tokenizer, placeholder_share=0)))
    assert len(np.unique(sources, axis=0)) == 2


def test_from_preset_takes_a_version_or_a_work_folder(translator, saved_model, tmp_path):
    model = shutil.copytree(saved_model, tmp_path / "model")
    write_manifest(model, source="en", target="de")
    publish(model, Workdir(tmp_path / "work").versions, 1)
    for name in ("work", "work/serving/translator/1"):
        loaded = kt.Translator.from_preset(tmp_path / name, beam_size=2)
        assert_allclose(loaded.model.get_weights()[0], translator.model.get_weights()[0])
        assert (loaded.engine.settings.beam_size, loaded.engine.settings.max_extra_tokens) == (2, 3)
    assert read_manifest(model).source == loaded._manifest["source"]
    with pytest.raises(kt.InputError, match="translates en-de, and not en-fr"):
        kt.Translator.from_preset(tmp_path / "work", target="fr")


@pytest.mark.parametrize("factor", [1, -1])
def test_a_subclass_must_decode_as_it_trains(translator, factor):
    class Scaled(kt.Transformer):
        def call(self, inputs, training=False):
            return factor * super().call(inputs, training)

    model = Scaled(translator.model.config)
    assert model.decodes_as_it_trains() == (factor == 1)
    if factor == -1:
        with pytest.raises(kt.InputError, match=r"Scaled\.call gives other predictions"):
            kt.Translator(model, translator.tokenizer)
