import keras
import pytest

import keras_transformer as kt
from keras_transformer.stages.job import load_config
from pipeline.sweep.grid import load_grid

BASE = {"N": 6, "d_model": 512, "d_ff": 2048, "h": 8, "d_k": 64, "d_v": 64}
REGULARIZATION = {"P_drop": 0.1, "e_ls": 0.1, "steps": 100_000, "positions": "sinusoidal"}
# Table 3, row by row, under its own headings.
TABLE_3 = [
    {},
    *({"h": h, "d_k": 512 // h, "d_v": 512 // h} for h in (1, 4, 16, 32)),
    *({"d_k": d_k} for d_k in (16, 32)),
    *({"N": n} for n in (2, 4, 8)),
    {"d_model": 256, "d_k": 32, "d_v": 32},
    {"d_model": 1024, "d_k": 128, "d_v": 128},
    *({"d_ff": d_ff} for d_ff in (1024, 4096)),
    *({"P_drop": rate} for rate in (0.0, 0.2)),
    *({"e_ls": rate} for rate in (0.0, 0.2)),
    {"positions": "learned"},
    {"d_model": 1024, "d_ff": 4096, "h": 16, "P_drop": 0.3, "steps": 300_000},
]


def formula(N, d_model, d_ff, h, d_k, d_v, positions, **_):
    attention = (d_model + 1) * h * (2 * d_k + d_v) + (h * d_v + 1) * d_model
    feed_forward = (d_model + 1) * d_ff + (d_ff + 1) * d_model
    layers = N * (3 * attention + 2 * feed_forward + 5 * 2 * d_model)
    return layers + (37_000 + 1024 * (positions == "learned")) * d_model


def test_table3_on_base_is_the_papers_table():
    variations = load_grid("table3", load_config("wmt14_base", data="wmt14"))
    for (name, _, config), changes in zip(variations, TABLE_3, strict=True):
        row = BASE | REGULARIZATION | changes
        with keras.StatelessScope(initialize_variables=False):  # Shapes, and no gigabytes.
            model = kt.Transformer(
                kt.TransformerConfig(vocabulary_size=37_000, **dict(config.model))
            )
        assert model.count_params() == formula(**row), name
        ours = config.model.heads, config.model.dropout, config.train.label_smoothing
        assert (*ours, config.train.max_steps) == (
            row["h"],
            row["P_drop"],
            row["e_ls"],
            row["steps"],
        )


def test_table3_follows_a_smaller_model():
    only = "c-layers-third", "b-d_k-quarter", "d-dropout-double"
    variations = load_grid("table3", load_config("multi30k"), only)
    changes = [{}, {"model.d_k": 8}, {"model.layers": 1}, {"model.dropout": 0.4}]
    assert [variation.changes for variation in variations] == changes


@pytest.mark.parametrize(
    ("variation", "message"),
    [
        ("a.set.model.hedas = 2", "unknown key model.hedas. Did you mean model.heads"),
        ("a.set.model.heads = 3", "model: 3 heads do not divide"),
        ("a.set.data.source = 'fr'", "variations.a.set.data: .* 'vocabulary', 'model'"),
        ("a.times.model.heads = -1", "variations.a.times.model.heads: .* greater than 0"),
        ("a.times.model.positions = 2", "model.positions has no number"),
        ("a = { set.model.d_ff = 8, times.model.d_ff = 2 }", "model.d_ff is under both"),
        ("a.set.train.init_from = 'b'", "a variation cannot change"),
        ("a = 3", "variations.a: must be a table"),
        ("a.times.model.d_ff = 1e308", ".* less than or equal to 1000"),
        ("baseline.set.model.heads = 2", "'baseline' cannot name a variation"),
    ],
)
def test_a_bad_variation_is_named_with_its_line(tmp_path, variation, message):
    (tmp_path / "grid.toml").write_text(f"[variations]\nfine.set.model.heads = 2\n{variation}\n")
    with pytest.raises(kt.InputError, match=f"grid.toml, line 3: {message}"):
        load_grid(str(tmp_path / "grid.toml"), load_config("demo"))


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(kt.InputError, match="Did you mean a-heads-one"):
        load_grid("table3", load_config("demo"), ("a-head-one",))
