"""A checkpoint is imported only if our model then computes what its own would."""

import math
import re

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import keras_transformer as kt
from keras_transformer.pretrained.importing import Pretrained

SHARED = {"marian": "model.shared.weight", "t5": "shared.weight"}
POSITIONS = "model.encoder.embed_positions.weight"


def stored(folder):
    return load_file(folder / "model.safetensors")


def store(folder, tensors):
    save_file(stored(folder) | tensors, folder / "model.safetensors")


def assert_refused(folder, message):
    with pytest.raises(kt.InputError, match=re.escape(message)) as refusal:
        Pretrained(folder, "en", "de").model()
    assert str(folder) in str(refusal.value)


@pytest.mark.parametrize(
    ("family", "values", "message"),
    [
        ("marian", {"decoder_layers": 1}, "have model.decoder.layers.1."),
        ("marian", {"encoder_layers": 1}, "have model.encoder.layers.1."),
        ("marian", {"add_final_layer_norm": True}, "add_final_layer_norm = True"),
        ("marian", {"static_position_embeddings": False}, "static_position_embeddings = False"),
        ("marian", {"forced_bos_token_id": 5}, "forced_bos_token_id = 5"),
        ("t5", {"num_decoder_layers": 1}, "have decoder.block.1."),
        ("t5", {"dense_act_fn": "gelu"}, "config.json has dense_act_fn = 'gelu'"),
        ("t5", {"is_gated_act": True}, "is_gated_act = True"),
        ("t5", {"model_type": "umt5"}, "model_type = 'umt5'"),
    ],
)
def test_a_config_for_another_computation_is_refused(checkpoint, change, family, values, message):
    folder = checkpoint(family)
    change(folder / "config.json", **values)
    assert_refused(folder, message)


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_a_value_that_is_not_finite_in_float32_is_refused(checkpoint, value):
    folder, name = checkpoint("marian"), "model.decoder.layers.1.fc1.bias"
    store(folder, {name: np.array([value, *stored(folder)[name][1:]], np.float64)})
    assert_refused(folder, f"{name} has values that are NaN or infinite")


@pytest.mark.parametrize(
    ("family", "name"),
    [
        ("marian", "lm_head.weight"),
        ("marian", "model.decoder.embed_tokens.weight"),
        ("t5", "lm_head.weight"),
        ("t5", "encoder.embed_tokens.weight"),
    ],
)
def test_a_tied_table_may_have_copies_that_are_equal(checkpoint, family, name):
    folder = checkpoint(family)
    before, table = Pretrained(folder, "en", "de").model(), stored(folder)[SHARED[family]]
    store(folder, {name: table + 1})
    assert_refused(folder, f"{name} differs from {SHARED[family]}")
    store(folder, {name: table})
    Pretrained(folder, "en", "de").model()

    only_copy = {key: array for key, array in stored(folder).items() if key != SHARED[family]}
    save_file(only_copy, folder / "model.safetensors")
    after = Pretrained(folder, "en", "de").model()
    assert np.array_equal(after.embedding.table, before.embedding.table)


def test_marians_positions_may_be_stored_unless_they_were_trained(checkpoint):
    folder, waves = checkpoint("marian"), (math.sin, math.cos)
    rows = [[wave(p / 10_000 ** (n / 8)) for wave in waves for n in range(8)] for p in range(512)]
    store(folder, {POSITIONS: np.array(rows, np.float16)})
    Pretrained(folder, "en", "de").model()
    store(folder, {POSITIONS: np.array(rows) + 0.1})
    assert_refused(folder, f"have {POSITIONS}, which")


def test_t5_may_have_only_the_one_bias_that_is_never_read(checkpoint):
    folder, bias = checkpoint("t5"), np.ones((32, 2), np.float32)
    store(folder, {"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight": bias})
    Pretrained(folder, "en", "de").model()
    store(folder, {"encoder.block.1.layer.0.SelfAttention.relative_attention_bias.weight": bias})
    assert_refused(folder, "have encoder.block.1.layer.0.SelfAttention.relative_attention_bias")


@pytest.mark.parametrize("values", [{"scale_decoder_outputs": False}, {"model_type": "mt5"}])
def test_an_untied_model_that_transformers_5_calls_tied_is_untied(checkpoint, change, values):
    folder = checkpoint("t5", tied_output=False, activation="gated_gelu")
    change(folder / "config.json", tie_word_embeddings=True, transformers_version="5.0.0", **values)
    model = Pretrained(folder, "en", "de").model()
    assert np.array_equal(model.output_table, stored(folder)["lm_head.weight"])
