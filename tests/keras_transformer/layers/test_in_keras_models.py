"""The layers as parts of someone else's model."""

import subprocess
import sys

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_transformer import layers


def classifier():
    ids = keras.Input((None,), dtype="int32")
    x = layers.SinusoidalPositions()(keras.layers.Embedding(20, 16, mask_zero=True)(ids))
    x = layers.EncoderLayer(heads=2, d_ff=24, dropout=0.1)(x)
    x = layers.AddAndNorm(0.0)(x, layers.FeedForward(24)(x))
    x = layers.MultiHeadAttention(heads=2)(x, x)
    return keras.Model(ids, keras.layers.Dense(2)(keras.layers.GlobalAveragePooling1D()(x)))


def translator(keras_masks):
    source, target = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="int32")
    embed = (
        keras.layers.Embedding(20, 16, mask_zero=True)
        if keras_masks
        else layers.TiedEmbedding(20, 16)
    )
    positions = layers.LearnedPositions(12)
    visible = None if keras_masks else layers.padding_mask(source)
    memory = layers.EncoderLayer(2, 24)(positions(embed(source)), visible)
    x = layers.DecoderLayer(2, 24)(positions(embed(target)), memory, visible)
    return keras.Model([source, target], keras.layers.Dense(20)(x))


def padded(ids):
    return np.pad(ids, [(0, 0), (0, 3)])


@pytest.mark.filterwarnings("error:.*mask")
def test_a_classifier_learns_and_ignores_what_keras_masks(source, tmp_path):
    keras.utils.set_random_seed(0)
    model = classifier()
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(True))
    model.fit(source, np.array([0, 1]), epochs=15, verbose=0)
    model.save(tmp_path / "classifier.keras")

    assert np.argmax(model(source), axis=1).tolist() == [0, 1]
    loaded = keras.saving.load_model(tmp_path / "classifier.keras")
    assert_allclose(loaded(padded(source)), model(source), atol=1e-5)


@pytest.mark.parametrize("keras_masks", [True, False])
def test_a_functional_encoder_and_decoder_hide_padding_and_the_future(
    keras_masks, source, target, tmp_path
):
    model = translator(keras_masks)
    model.save(tmp_path / "translator.keras")
    loaded = keras.saving.load_model(tmp_path / "translator.keras")
    assert_allclose(
        loaded([padded(source), target[:, :3]]), model([source, target])[:, :3], atol=1e-5
    )


def test_the_classes_are_there_and_registered_whichever_import_came_first():
    program = (
        "import keras_transformer as kt; kt.layers.EncoderLayer; import keras; "
        "print(keras.saving.get_registered_object('keras_transformer>Transformer').__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "Transformer\n"
