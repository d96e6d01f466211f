"""Every key of the config takes effect, or is refused by name."""

import pytest
from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.config.loading import recipe_names
from keras_transformer.config.settings import Config
from keras_transformer.errors import InputError
from keras_transformer.stages.job import checked_config, open_job, read_config
from keras_transformer.stages.unused_settings import unused_in_config, without_unused

BASE, NO_STEPS = "train.init_from=base", "train.init_from=base train.max_steps=0"
# A value for each key that can be without effect, and the settings with which it is.
UNUSED = {
    "data.dataset=multi30k": "",
    "data.train=other": "data.dir=pairs.tmx",
    "data.encoding=cp1252": "data.dir=pairs.tmx",
    "data.source_column=a": "",
    "data.target_column=a": "",
    "data.header=true": "",
    "data.delimiter=;": "",
    "data.quoted=true": "",
    "data.skip_malformed=true": "data.dir=pairs.po",
    "data.held_out_share=0.1": "",
    "data.corpora.more.header=true": "data.corpora.more.path=pairs.tmx",
    'clean.drop=["misaligned"]': "",
    "clean.max_length_ratio=2.0": "clean.drop=[]",
    "vocabulary.size=37000": BASE,
    "model.layers=3": "model.encoder_layers=1 model.decoder_layers=2",
    "model.max_positions=300": "",
    "model.dropout=0.2": NO_STEPS,
    "train.base_share=0.1": "",
    "train.freeze_embeddings=true": "",
    "train.consistency=1.0": "",
    "train.incremental=true": "",
    **dict.fromkeys(
        f"train.{each}"
        for each in (
            *("batch_tokens=9", "device_tokens=9", "warmup_steps=9", "checkpoint_steps=9"),
            *("average_checkpoints=9", "patience=9", "seed=9", "learning_rate=0.2", "cooldown=0.2"),
            *("weight_decay=0.2", "label_smoothing=0.2", "placeholder_share=0.2", "clip_norm=0.2"),
            *("adam_beta_1=0.2", "adam_beta_2=0.2", "adam_epsilon=0.2"),
            *("optimizer=muon", "precision=float32", "xla=on", "callbacks=checks:callbacks"),
        )
    ),
    **dict.fromkeys(
        f"augment.{key}=0.1"
        for key in ("upper_case", "title_case", "typos", "single_words", "terms")
    ),
    "back_translation.text=corpus/train.de": f"{NO_STEPS} back_translation.model=base",
    "back_translation.model=base": "",
    "back_translation.reverse_steps=9": "back_translation.text=a back_translation.model=base",
    "back_translation.beam_size=2": "",
    "back_translation.weight=2.0": "",
    "distillation.teacher=base": NO_STEPS,
    "distillation.text=a": "",
    "distillation.beam_size=2": "",
    "distillation.weight=2.0": "",
    "decode.source_language=en": "decode.split_sentences=false decode.protect_spans=false",
    "gate.min_f1=9.0": "",
    "gate.max_ctranslate2_drop=9.0": "",
    "gate.max_quantization_drop=9.0": "",
    'pipeline.component_beam_options.Distiller=["--a"]': "",
}
UNUSED = {change: NO_STEPS if others is None else others for change, others in UNUSED.items()}
# These count in every translation run. With `train.init_from`, `[model]` must be that model's.
ALWAYS = """
data.dir data.source data.target data.validation data.test clean.max_characters
clean.max_dropped_share model.encoder_layers model.decoder_layers model.d_model model.heads
model.d_ff model.d_k model.d_v model.positions model.norm model.norm_type
model.activation model.bias model.tied_output model.output_bias train.init_from train.max_steps
train.max_length decode.beam_size decode.length_penalty decode.max_extra_tokens
decode.max_input_bytes decode.max_sentence_tokens decode.split_sentences decode.protect_spans
decode.patterns decode.glossary export.ctranslate2 export.quantize
gate.min_bleu gate.min_chrf gate.metric
gate.tokenizer gate.max_drop gate.require_gain gate.max_regression gate.retired_sets
gate.min_sentences gate.max_fault_rise gate.sets release.canary pipeline.keep_runs
release.directory pipeline.root pipeline.metadata
pipeline.beam_options pipeline.customize decode.target_language
"""


@pytest.fixture
def opened(write_corpus, saved_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus()
    (tmp_path / "base").symlink_to(saved_model)
    unit = (
        '<tu><tuv xml:lang="en"><seg>dog</seg></tuv><tuv xml:lang="de"><seg>Hund</seg></tuv></tu>'
    )
    (tmp_path / "pairs.tmx").write_text(f"<tmx><body>{unit}</body></tmx>")
    (tmp_path / "pairs.po").write_text('msgid "dog"\nmsgstr "Hund"\n')

    def opened(changes, name="demo"):
        config, sources = read_config(name, changes=["data.dir=corpus", *changes.split()])
        with open_job("run", config, tmp_path / "work", sources=sources) as job:
            return job

    return opened


def key_of(change):
    return ".".join(change.partition("=")[0].split(".")[:2])


def test_each_key_is_known_to_count_always_or_has_a_case_where_it_does_not():
    tables = Config(data={"dir": "a"}).model_dump().items()
    keys = [f"{name}.{key}" for name, table in tables if isinstance(table, dict) for key in table]
    assert sorted(keys) == sorted([*map(key_of, UNUSED), *ALWAYS.split()])


@pytest.mark.parametrize("change", UNUSED)
def test_what_the_user_wrote_in_vain_is_refused(opened, change):
    with pytest.raises(InputError, match="has no effect") as refusal:
        opened(f"{change} {UNUSED[change]}")
    assert str(refusal.value).startswith("--set ")
    assert key_of(change) in str(refusal.value).partition(": ")[2]


@pytest.mark.parametrize(
    "change",
    [
        *("d_model=32", "heads=4", "d_ff=8", "d_k=2", "d_v=2", "encoder_layers=3", "layers=3"),
        *("decoder_layers=3", "positions=relative", "norm=pre", "norm_type=rms", "bias=false"),
        *("activation=gelu", "tied_output=false", "output_bias=true", "preset=tiny"),
    ],
)
def test_a_size_that_the_base_model_lacks_is_refused(opened, change):
    with pytest.raises(InputError, match="Only dropout may differ"):
        opened(f"{BASE} model.{change}")


def test_what_a_recipe_has_in_vain_is_dropped(opened):
    config = opened(NO_STEPS, "multi30k_student").config
    assert (config.model.d_model, config.vocabulary.size) == (16, 450)
    assert (config.train.learning_rate, config.synthetic, config.data.dataset) == (None, {}, None)
    assert "misaligned" not in config.clean.drop


@pytest.mark.parametrize("recipe", recipe_names())
def test_no_recipe_loses_a_setting_of_its_own(recipe):
    config, sources = read_config(recipe, "corpus")
    own = sources[-2]._replace(is_recipe=False)
    kept = without_unused(config, [*sources[:-2], own, sources[-1]], unused_in_config(config))
    assert (kept.model, kept.train, kept.decode) == (config.model, config.train, config.decode)


def test_a_file_is_refused_at_its_line_unless_a_later_setting_turned_that_off(opened, tmp_path):
    text = 'extends = "demo"\n[train]\ninit_from = "base"\nlearning_rate = 0.1\n'
    (tmp_path / "my.toml").write_text(text)
    assert opened("train.max_steps=0", "my.toml").config.train.learning_rate is None
    (tmp_path / "my.toml").write_text(f"{text}max_steps = 0")
    with pytest.raises(InputError, match=r"my\.toml, line 4: train\.learning_rate has no effect"):
        opened("", "my.toml")


def test_a_config_fine_tunes_its_own_model_and_no_larger_one(opened, tmp_path):
    (tmp_path / "my.toml").write_text('extends = "demo"\nvocabulary.size = 500')
    assert opened(BASE, "my.toml").config.vocabulary.size == 450
    (tmp_path / "my.toml").write_text('extends = "demo"\nvocabulary.size = 400')
    with pytest.raises(InputError, match="brings its own 450 pieces"):
        opened(BASE, "my.toml")


def test_a_setting_of_the_other_task_is_refused_or_dropped(tmp_path):
    with pytest.raises(InputError, match="min_bleu has no effect for task = 'parsing'"):
        checked_config(*read_config("gum_parsing", "gum", ["gate.min_bleu=5.0"]))
    (tmp_path / "my.toml").write_text('extends = "demo"\ntask = "parsing"')
    config = checked_config(*read_config(tmp_path / "my.toml", "gum"))
    assert config.gate.min_bleu == config.train.placeholder_share == 0


def test_an_encoding_for_no_file_is_refused(opened):
    with pytest.raises(InputError, match=r"'trian\.de' in data\.encoding has no effect"):
        opened("data.encoding.train.en=ascii data.encoding.trian.de=ascii")


def test_one_file_has_the_splits_that_the_user_names_and_none_of_a_recipe(opened):
    job = opened("data.dir=pairs.tmx data.validation=pairs.po")
    assert ([text.split for text in job.files.inputs], job.files.cut) == (
        ["train", "validation"],
        (),
    )
    assert opened("data.dir=pairs.tmx", "wmt14_base").files.cut == ("validation", "test")
    for name in ("validation=dev.tsv", "validation=val", "test=test_2016_flickr"):
        with pytest.raises(InputError, match="does not exist"):
            opened(f"data.dir=pairs.tmx data.{name}")


@pytest.mark.parametrize(
    "line",
    [
        "train --set=gate.min_bleu=90",
        "train --set=release.canary=true",
        "sweep --grid=table3 --set=export.ctranslate2=int8",
        "compile --image=a --workdir=/gcs/a --set=pipeline.keep_runs=2",
    ],
)
def test_an_option_for_a_stage_that_the_command_lacks_is_refused(opened, line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert (result.exit_code, f"no effect on `{line.split()[0]}`" in result.stderr) == (2, True)


def test_a_sweep_tables_no_variation_that_changes_nothing(opened, tmp_path):
    (tmp_path / "grid.toml").write_text("[variations]\nmore = { set.vocabulary.size = 5000 }")
    line = f"sweep --data=corpus --set={BASE} --grid=grid.toml"
    error = CliRunner().invoke(main, line.split(), catch_exceptions=False).stderr
    assert "grid.toml, line 2: vocabulary.size has no effect" in error
