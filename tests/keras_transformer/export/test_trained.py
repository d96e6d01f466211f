import os
import shutil

import pytest

from keras_transformer.export.trained import add_ctranslate2
from keras_transformer.inference.loading import load_engine
from keras_transformer.registry.manifest import CTRANSLATE2_FOLDER, extra_asset, read_manifest
from keras_transformer.registry.registry import Registry
from publishing import publish


def converted(saved_model, folder, weights):
    add_ctranslate2(model := shutil.copytree(saved_model, folder / weights), weights)
    return model


def test_the_ctranslate2_model_within_a_saved_model_is_the_same_model(
    saved_model, translator, tmp_path
):
    exact, small = (
        extra_asset(converted(saved_model, tmp_path, weights), CTRANSLATE2_FOLDER)
        for weights in ("float32", "int8")
    )
    texts = ["A dog.", "The old woman sees a hungry cat."]
    rows = load_engine(exact).translate(texts, beam_size=1)
    expected = translator.engine.translate(texts, beam_size=1)
    assert [row.text for row in rows] == [row.text for row in expected]
    assert read_manifest(exact).model_id == read_manifest(saved_model).model_id
    assert (small / "model.bin").stat().st_size < 0.7 * (exact / "model.bin").stat().st_size


@pytest.mark.parametrize("name", ["model.bin", "vocabulary.model"])
def test_a_version_whose_ctranslate2_model_is_cut_off_is_broken(saved_model, tmp_path, name):
    version = publish(converted(saved_model, tmp_path, "int8"), tmp_path / "versions", 1)
    (release,) = Registry(version.parent).history()
    assert (release.state, release.manifest.ctranslate2) == ("served", "int8")
    os.truncate(extra_asset(version, CTRANSLATE2_FOLDER) / name, 100)
    assert name in Registry(version.parent).history()[0].damage
