import gzip
import shutil

import pytest

from keras_transformer.errors import InputError
from keras_transformer.pretrained.named_models import with_models
from keras_transformer.registry.manifest import write_manifest
from keras_transformer.stages.export import ExportPlan
from keras_transformer.stages.job import checked_config, load_config, open_job, read_config
from keras_transformer.synthesis.corpus import reverse_config, synthetic_corpora


def text_paths(config):
    return [text.paths[0] for each in synthetic_corpora(config) for text in each.text_files()]


def test_text_is_found_beside_the_config_and_otherwise_in_the_corpus(write_corpus, tmp_path):
    folder = write_corpus(news_de=b"Eins\n", more_de=b"Zwei\n")
    (tmp_path / "news.de").write_text("Drei\n")
    path = tmp_path / "run.toml"
    path.write_text('data.dir = "corpus"\nback_translation.text = ["news.*", "more.de", "m*.de"]')
    assert text_paths(load_config(path)) == [str(tmp_path / "news.de"), str(folder / "more.de")]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["back_translation.model=x"], "no effect without back_translation.text"),
        (["distillation.text=x"], "no effect without distillation.teacher"),
        (["distillation.model=x"], "Did you mean distillation.teacher"),
        (["back_translation.wieght=1.0"], "Did you mean back_translation.weight"),
        (["back_translation.text=3"], "back_translation.text = 3: should be a valid string"),
        (["back_translation.text=x", "train.init_from=y"], "Set back_translation.model"),
        (["distillation.teacher=x", "data.corpora.distillation.path=y"], "Rename data.corpora"),
        (["distillation.teacher=x", "train.init_from=y", "train.max_steps=0"], "no effect while"),
    ],
)
def test_a_table_that_cannot_work_is_refused_where_it_was_set(changes, message):
    with pytest.raises(InputError, match=f"^--set .*{message}"):
        checked_config(*read_config("demo", changes=changes))


def test_a_parser_is_not_distilled():
    with pytest.raises(InputError, match="teacher has no effect for task = 'parsing'"):
        checked_config(*read_config("gum_parsing", "gum", ["distillation.teacher=x"]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.de", b"Eins\n", r"no file fits .*corpus/text\.\*, nor text\.\* beside the config"),
        ("text.de", b"\n \n", r"text\.de has no text"),
        ("text.de", b"Eins\nzw\xf6lf\n", r"text\.de, line 2: not utf-8 text. Set data.encoding"),
        ("text.de.gz", gzip.compress(b"Eins\n", mtime=0)[:-5], r"text\.de\.gz cannot be read"),
        ("text.tsv", b"One\tEins\n", "is a file of pairs. Save its de side"),
    ],
)
def test_bad_text_is_refused_before_any_work(write_corpus, tmp_path, name, content, message):
    folder = write_corpus(**{name: content})
    config = load_config("demo", data=folder, changes=["back_translation.text=text.*"])
    with pytest.raises(InputError, match=message), open_job("run", config, tmp_path / "work"):
        pass
    assert not (tmp_path / "work").exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "The dataset multi30k comes without such text. Pass --data"),
        ("nowhere", "nowhere is not a folder"),
        ("corpus", "Put the text there"),
    ],
)
def test_missing_text_is_traced_to_its_cause(write_corpus, tmp_path, monkeypatch, data, message):
    write_corpus()
    monkeypatch.chdir(tmp_path)
    config = load_config("multi30k", data=data, changes=["back_translation.text=text.de"])
    with pytest.raises(InputError, match=message), open_job("run", config, tmp_path / "work"):
        pass


def test_a_student_says_which_recipe_makes_its_teacher(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"does not exist\. .*run --config multi30k_t5` releases"):
        with_models(load_config("multi30k_student"))
    with pytest.raises(InputError, match=r"runs/mine does not exist\.$"):
        with_models(load_config("multi30k_student", changes=["distillation.teacher=runs/mine"]))


def test_text_in_the_other_language_is_refused(write_corpus, tmp_path):
    def warnings(sentence):
        folder = write_corpus(mono_txt=f"{sentence}\n".encode() * 30)
        config = load_config("demo", data=folder, changes=["back_translation.text=mono.txt"])
        with open_job("run", config, tmp_path / "work") as job:
            return job.warnings

    assert warnings("Die alte Frau hilft heute einem kleinen Hund über die Straße.") == []
    with pytest.raises(InputError, match=r"mono\.txt, in back_translation\.text, must be in de"):
        warnings("The old woman is helping a small dog across the street today.")
    with pytest.raises(InputError, match="have tabs, as pairs do"):
        warnings("A dog.\tEin Hund.")


def test_each_model_must_translate_its_own_way(saved_model, tmp_path):
    model = shutil.copytree(saved_model, tmp_path / "model")
    write_manifest(model, source="eng", target="deu")
    taught = with_models(load_config("demo", changes=[f"distillation.teacher={model}/../model"]))
    assert taught.distillation.teacher == str(model)

    changes = ["back_translation.text=x", f"back_translation.model={model}"]
    with pytest.raises(
        InputError, match=r"eng-deu, and back_translation\.model must translate de-en"
    ):
        with_models(load_config("demo", changes=changes))


def test_a_model_from_train_must_read_the_right_language(saved_model, tmp_path):
    model = shutil.copytree(saved_model, tmp_path / "model")
    write_manifest(model, decode={"source_language": "de"})
    with pytest.raises(
        InputError, match=r"from de, and distillation\.teacher must translate en-de"
    ):
        with_models(load_config("demo", changes=[f"distillation.teacher={model}"]))


def test_a_config_turns_off_the_tables_that_it_inherits(tmp_path):
    (tmp_path / "on.toml").write_text(
        'extends = "demo"\nback_translation = { text = "a", model = "b" }\n'
        'distillation = { text = "c", teacher = "d" }'
    )
    (tmp_path / "off.toml").write_text(
        'extends = "on.toml"\nback_translation.text = []\ndistillation.teacher = ""'
    )
    assert with_models(load_config(tmp_path / "off.toml")).synthetic == {}


def test_the_reverse_model_takes_nothing_that_belongs_to_the_other_direction():
    changes = [
        "back_translation.text=x",
        "back_translation.reverse_steps=7",
        "decode.glossary.dog=Hund",
        "decode.source_language=en",
        "gate.tokenizer=char",
    ]
    reverse = reverse_config(load_config("demo", changes=changes))
    assert (reverse.data.languages, reverse.train.max_steps) == (("de", "en"), 7)
    assert ExportPlan.of(reverse).decode.source_language == "de"
    assert (reverse.decode.glossary, reverse.gate.tokenizer, reverse.synthetic) == ({}, None, {})


def test_only_the_tables_in_use_weigh_in():
    changes = ["back_translation.text=x", "back_translation.weight=2.0", "distillation.weight=3.0"]
    assert load_config("demo", changes=changes).corpus_weights == {"back_translation": 2.0}
