import numpy as np
import pytest

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.config.loading import recipe_names
from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import write_manifest
from keras_transformer.stages.job import checked_config, load_config, read_config


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        path = tmp_path / "my.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, **options)

    return load


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_loads(name):
    assert load_config(name, data="corpus").data.target == ("trees" if "parsing" in name else "de")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("wmt14_base", (512, 0.1, 100_000, 5)), ("wmt14_big", (1024, 0.3, 300_000, 20))],
)
def test_the_wmt_recipes_are_the_papers_runs(name, expected):
    config = load_config(name, data="corpus")
    model, train = config.model, config.train
    assert (model.d_model, model.dropout, train.max_steps, train.average_checkpoints) == expected
    assert (train.batch_tokens, train.learning_rate, train.optimizer) == (25_000, None, "adam")


def test_the_defaults_are_the_papers(load):
    config = load('[data]\ndir = "corpus"')
    model, train, decode = config.model, config.train, config.decode
    assert (model.layers, model.d_model, model.heads, model.d_ff) == (6, 512, 8, 2048)
    assert (train.max_steps, train.batch_tokens, train.warmup_steps) == (100_000, 25_000, 4000)
    assert (train.adam_beta_2, train.adam_epsilon, train.label_smoothing) == (0.98, 1e-9, 0.1)
    assert (decode.beam_size, decode.length_penalty, decode.max_extra_tokens) == (4, 0.6, 50)


def test_later_sources_win_key_by_key(load):
    text = 'extends = "multi30k"\n[train]\nmax_steps = 7\nseed = 8\n[data]\ndir = "a"'
    config = load(text, changes=["train.seed=9", "model.positions=learned"], data="b")
    assert (config.train.max_steps, config.train.seed, config.data.dir) == (7, 9, "b")
    assert config.model.positions == "learned"
    assert config.train.batch_tokens == load_config("multi30k").train.batch_tokens


def test_a_preset_overrides_what_is_extended_but_not_its_neighbours(load):
    model = load('extends = "demo"\n[model]\nheads = 2\npreset = "base"').model
    assert (model.layers, model.d_model, model.heads, model.dropout) == (6, 512, 2, 0.1)


def test_paths_are_relative_to_their_file(load, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/shared.toml").write_text('[data]\ndir = "corpus"')
    assert load('extends = "base/shared.toml"').data.dir == str(tmp_path / "base/corpus")


def test_a_file_from_windows_reads_the_same(load):
    text = 'extends = "demo"\n[gate]\nmin_bleu = 5\n'
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[train]\nmax_step = 1",
            "line 3: unknown key train.max_step. Did you mean train.max_steps?",
        ),
        ("[train]\nbeam_size = 1", "line 3: unknown key train.beam_size. Did you mean decode.beam"),
        ("[modle]\nheads = 1", "line 2: unknown key modle. Did you mean model?"),
        ('[train]\nseed = "1"', "line 3: train.seed = '1': should be a valid integer"),
        ("train.warmup_steps = 0", "line 2: train.warmup_steps = 0: should be greater than 0"),
        ("[gate]\nmin_bleu = nan", "line 3: gate.min_bleu = nan"),
        ("[model]\nheads = 5", "line 3: model: 5 heads do not divide d_model = 64"),
        ('[model]\npreset = "huge"', "line 3: There is no preset 'huge'"),
        ('[data]\nencoding = "zip"', "line 3: data.encoding: Python knows no text encoding"),
        ('[model]\npositions = "learned"\nmax_positions = 9', "line 4: config: train.max_length"),
        ("model = 3", "line 2: model must be a table"),
        ("[train", "line 2: not valid TOML"),
        ("format_version = 2", "has format version 2"),
        ("#" * 200_000, "larger than a config may be"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError) as refusal:
        load(f'extends = "demo"\n{text}')
    assert "my.toml" in str(refusal.value)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "my.toml"', "leads back to this file"),
        ('extends = "multi30"', "Did you mean multi30k"),
        ("", "no corpus is named"),
        (b"\n# \xfc", "line 2: not UTF-8"),
    ],
)
def test_a_file_that_leads_nowhere_is_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    "change", ["max_steps=5", "train.max_steps", "train.max_steps=many", "extends.a=1"]
)
def test_a_bad_change_is_named(change):
    with pytest.raises(InputError, match=f"^--set {change}: "):
        load_config("demo", changes=[change])


def test_a_bad_item_of_a_list_is_blamed_on_what_set_the_list():
    with pytest.raises(InputError, match=r'^--set clean\.drop=\["nonsense"\]: '):
        load_config("demo", changes=['clean.drop=["nonsense"]'])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("terms.tsv", "dog\tHund\ncat, small\tKatze\n"),
        ("terms.csv", '\ufeffnote;de;en\r\n;Hund;dog\r\n\r\nx;Katze;"cat, small"\r\n'),
    ],
)
def test_a_glossary_can_be_a_file_that_merges_as_a_table_does(load, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    config = load(f'extends = "demo"\ndecode.glossary = "{name}"', changes=["decode.glossary.a=b"])
    assert config.decode.glossary == {"dog": "Hund", "cat, small": "Katze", "a": "b"}


def test_a_glossary_file_may_be_larger_than_a_config(load, tmp_path):
    terms = {f"term {n:05}": f"Ein sehr langer Begriff {n}" for n in range(4000)}
    (tmp_path / "terms.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in terms.items()))
    assert load('extends = "demo"\ndecode.glossary = "terms.tsv"').decode.glossary == terms


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("German\tEnglish\nHund\tdog\n", "line 1: this could be a header"),
        ("dog\tHund\ncat\n", "line 2: a row must have one source term and one target term"),
        ("dog\tHund\ndog\tKöter\n", "line 2: 'dog' is already to become 'Hund'"),
    ],
)
def test_a_bad_glossary_file_is_named_with_its_line(load, tmp_path, text, message):
    (tmp_path / "terms.tsv").write_text(text)
    with pytest.raises(InputError, match=f"terms.tsv, {message}"):
        load('extends = "demo"\ndecode.glossary = "terms.tsv"')


def test_a_contradiction_is_blamed_on_the_last_of_its_keys():
    with pytest.raises(InputError, match=r"^--set model\.heads=5: "):
        load_config("demo", changes=["model.heads=5", "model.layers=1"])


def test_a_change_means_what_was_typed(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    data = load_config("demo", changes=["data.test=2016", "data.dir=~/corpus"]).data
    assert (data.test, data.dir) == ("2016", "/home/me/corpus")
    assert load_config("demo", data="~/other").data.dir == "/home/me/other"


def test_a_numpy_number_is_a_number():
    assert TransformerConfig(vocabulary_size=np.int64(9)) == TransformerConfig(vocabulary_size=9)


def test_tables_in_tables_merge_and_their_paths_start_from_their_file(tmp_path):
    (tmp_path / "base.toml").write_text(
        'extends = "demo"\n[decode.glossary]\ndog = "Hund"\n[gate.sets.news]\npath = "n/val"\n'
    )
    changes = ["gate.sets.news.min_bleu=7", "decode.glossary.Node.js=Knoten"]
    config = load_config(tmp_path / "base.toml", changes=changes)
    assert config.decode.glossary == {"dog": "Hund", "Node.js": "Knoten"}
    assert config.gate.sets["news"].model_dump(exclude_unset=True) == {
        "path": str(tmp_path / "n/val"),
        "min_bleu": 7,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[decode.glossary]\ndog = ""', "line 3: decode.glossary: 'dog' = '' is empty"),
        ('[decode.glossary]\ndog = "a\\nb"', "has a control character"),
        ('[decode]\nglossary = "terms.tsv"', r"line 3: \S+terms\.tsv cannot be read"),
        ("[decode]\nglossary = 3", "line 3: decode.glossary must be a table"),
        ("[gate.sets.news]\nmin_bleu = 1", "line 2: gate.sets.news.path is missing"),
        ("[gate.sets.a]\nmin_blue = 1", "Did you mean gate.sets.a.min_bleu"),
        ('[gate.sets.test]\npath = "a"', "'test' cannot name a set"),
        ('[gate.sets."../a"]\npath = "a"', "cannot name a set"),
        ("[train]\nplaceholder_share = 0", "line 3: config: decode.protect_spans needs"),
    ],
)
def test_a_bad_glossary_or_set_is_named(tmp_path, text, message):
    (tmp_path / "my.toml").write_text(f'extends = "demo"\n{text}\n')
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "my.toml")


def test_layers_overrides_the_depths_that_an_earlier_config_set(tmp_path):
    def depths(*changes):
        model = load_config(tmp_path / "deep.toml", changes=changes).model
        return model.encoder_depth, model.decoder_depth

    (tmp_path / "deep.toml").write_text('extends = "demo"\nmodel.encoder_layers = 6')
    assert depths() == (6, 2)
    assert depths("model.layers=3") == (3, 3)
    assert depths("model.layers=3", "model.decoder_layers=1") == (3, 1)


def test_a_glossary_file_without_terms_is_refused(load, tmp_path):
    (tmp_path / "terms.tsv").write_text("en\tde\n")
    with pytest.raises(InputError, match=r"terms\.tsv has no terms"):
        load('extends = "demo"\ndecode.glossary = "terms.tsv"')


def test_a_base_model_must_have_the_same_shape_however_that_is_written(tmp_path):
    (tmp_path / "saved_model.pb").touch()
    described = load_config("demo").model.model_dump() | {"vocabulary_size": 9}
    write_manifest(tmp_path, model=described, decode={})

    def fine_tune(*changes):
        return checked_config(
            *read_config("demo", changes=[f"train.init_from={tmp_path}", *changes])
        )

    same = fine_tune("model.encoder_layers=2", "model.decoder_layers=2")
    assert same.train.init_from == str(tmp_path)
    with pytest.raises(InputError, match=r"heads = 4, and the config 2; model\.norm = post, and"):
        fine_tune("model.norm=pre", "model.heads=2")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(?<=a)b", "RE2 refuses"),
        (r"\Qa", "RE2 refuses"),
        ("a*", "the empty text"),
        (r"\C", "in two"),
    ],
)
def test_a_pattern_that_the_graph_cannot_use_is_refused(pattern, message):
    with pytest.raises(InputError, match=message):
        load_config("demo", changes=[f"decode.patterns=['{pattern}']"])


def test_a_later_file_of_terms_or_an_empty_table_replaces_the_earlier_one(tmp_path):
    (tmp_path / "new.tsv").write_text("cat\tKatze\n")
    (tmp_path / "a.toml").write_text(
        'extends = "demo"\ndecode.glossary.dog = "Hund"\ngate.sets.news.path = "news"\n'
        'data.encoding = { "*" = "cp1252" }'
    )
    (tmp_path / "b.toml").write_text(
        'extends = "a.toml"\ndecode.glossary = "new.tsv"\ngate.sets = {}\n'
        'data.encoding = { "val.de" = "utf-16" }'
    )
    config = load_config(tmp_path / "b.toml", changes=["decode.glossary.cow=Kuh"])
    assert (config.decode.glossary, config.gate.sets) == ({"cat": "Katze", "cow": "Kuh"}, {})
    assert list(map(config.data.encoding_of, ("val.de", "val.en"))) == ["utf-16", "cp1252"]
    whole = load_config(tmp_path / "a.toml", changes=['decode.glossary={ cow = "Kuh" }'])
    assert whole.decode.glossary == {"cow": "Kuh"}
