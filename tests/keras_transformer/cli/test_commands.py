import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.registry.manifest import read_manifest, write_manifest

# Runs the command, then fails loudly if it paid for a heavy import.
WITHOUT_TENSORFLOW = """
import atexit, sys
from keras_transformer.cli.main import main
atexit.register(lambda: {"tensorflow", "keras", "tfx"} & set(sys.modules) and print("HEAVY"))
main()
"""


def run_light(folder, *arguments):
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False)
    assert "HEAVY" not in result.stdout
    return result


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def test_help_lists_the_commands_without_tensorflow(tmp_path):
    listing = run_light(tmp_path, "--help").stdout.partition("Commands:\n")[2]
    names = [line.split()[0] for line in listing.splitlines()]
    assert names == [
        "bulk",
        "check",
        "compare",
        "compile",
        "evaluate",
        "export",
        "follow",
        "import",
        "promote",
        "prune",
        "release",
        "report",
        "rollback",
        "run",
        "serve",
        "sweep",
        "train",
        "translate",
        "versions",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --set train.max_step=1", "Did you mean train.max_steps?"),
        ("train --config nothing.toml", "nothing.toml is neither a file nor a recipe"),
        ("run --data nowhere", "nowhere is not a folder"),
        ("run --data corpus", "corpus/val.en has 12 lines and corpus/val.de has 1."),
        ("train --workdir corpus/val.de", "corpus/val.de"),
        ("run --workdir try[1]", "read as a wildcard"),
        ("translate --model corpus", "neither a SavedModel nor a work folder"),
        ("translate", "Pass --model PATH, or --server HOST:PORT"),
        ("rollback --model corpus", "neither a SavedModel nor a work folder"),
        ("promote --model corpus", "neither a SavedModel nor a work folder"),
        ("run --set export.ctranslate2=int4", "should be 'int8' or 'float32'"),
        ("run --set export.ctranslate2=int8 --set model.d_k=8", "d_k = 8 and d_v = 16. Leave"),
        ("train --config gum_parsing --data x --set export.ctranslate2=int8", "well-formed trees"),
        ("run --set gate.sets.news.path=news", "news.en does not exist"),
        ("report --workdir nowhere", "nowhere does not exist"),
        ("serve --model nowhere", "nowhere does not exist"),
    ],
)
def test_bad_input_is_one_line_before_any_work(write_corpus, tmp_path, arguments, message):
    write_corpus(val_de=b"one\n")
    result = run_light(tmp_path, *arguments.split())
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert message in line
    assert not (tmp_path / "runs").exists()


def test_evaluate_scores_the_highest_version_of_a_work_folder(translator, saved_model, tmp_path):
    (tmp_path / "serving/translator/9").mkdir(parents=True)
    shutil.copytree(saved_model, tmp_path / "serving/translator/10")
    sources = ["A dog.", "The old woman sees a hungry cat."]
    (tmp_path / "en").write_text("\n".join(sources))
    (tmp_path / "de").write_text("\n".join(translator.translate(sources)))
    files = ("--source", tmp_path / "en", "--reference", tmp_path / "de")
    report = json.loads(invoke("evaluate", "--model", tmp_path, *files, "--json").stdout)
    assert (report["sentences"], report["chrf"]) == (2, 100)

    moses = ("evaluate", "--model", tmp_path, *files, "--moses-lowercase")
    assert "tok:moses-de" in invoke(*moses, "--language", "de").stdout
    assert "does not record its languages" in invoke(*moses).stderr
    assert "no rules for 'tgt'" in invoke(*moses, "--language", "tgt").stderr


def test_evaluate_takes_several_references_in_wmts_sgml(translator, saved_model, tmp_path):
    sources = ["A dog & a cat.", "The old woman sees a hungry cat."]
    outputs = translator.translate(sources)
    files = {"src": sources, "one": [outputs[0], "Nein."], "two": ["Nein.", outputs[1]]}
    for name, lines in files.items():
        segments = "".join(f'<seg id="{n}">{line}</seg>\n' for n, line in enumerate(lines))
        (tmp_path / f"{name}.sgm").write_text(f'<refset setid="x">\n<doc>\n{segments}</doc>\n')
    command = "evaluate", "--model", saved_model, "--source", tmp_path / "src.sgm", "--json"
    one, two = (("--reference", tmp_path / f"{name}.sgm") for name in ("one", "two"))
    report = json.loads(invoke(*command, *one, *two, "--tokenizer", "char").stdout)
    assert (report["sentences"], report["chrf"], round(report["bleu"])) == (2, 100, 100)
    assert report["bleu_signature"].startswith("nrefs:2|case:mixed|eff:no|tok:char")

    (tmp_path / "two.sgm").write_text("<refset>\n<seg>Ein\nHund.</seg>\n")
    assert "two.sgm, line 2: a <seg> must be alone" in invoke(*command, *two).stderr
    (tmp_path / "two.sgm").write_text('<?xml version="1.0"?>\n<dataset/>\n')
    assert "two.sgm is XML" in invoke(*command, *two).stderr


def test_an_option_that_is_repeated_in_vain_is_named(write_corpus, tmp_path):
    write_corpus()
    result = run_light(tmp_path, "check", "--workdir=a", "--workdir=b", "--data=corpus")
    assert result.stderr == "Warning: --workdir is given 2 times, and only the last counts.\n"


def test_evaluate_reads_one_file_as_the_models_corpus_was_read(translator, saved_model, tmp_path):
    source = "The old woman sees a hungry cat."
    table = tmp_path / "pairs.jsonl"
    table.write_text(json.dumps({"a": translator.translate([source])[0], "q": source}))
    model = shutil.copytree(saved_model, tmp_path / "model")
    command = "evaluate", "--model", model, "--reference", table, "--json"
    assert "does not record its languages. Pass --source" in invoke(*command).stderr
    data = {"source_column": "q", "target_column": "a", "encoding": "utf-16"}
    write_manifest(model, source="en", target="de", config={"data": data})
    assert json.loads(invoke(*command).stdout)["chrf"] == 100


def test_a_damaged_model_is_one_line(saved_model, tmp_path):
    shutil.copytree(saved_model, tmp_path / "model")
    shutil.rmtree(tmp_path / "model/variables")
    result = invoke("translate", "--model", tmp_path / "model", stdin="A dog.")
    assert result.exit_code == 2
    assert "does not load as a SavedModel" in result.stderr


def test_check_shows_the_corpus_without_tensorflow(write_corpus, tmp_path):
    write_corpus(train_de=b"Hund\n" * 11 + b"dog train 11\n")
    result = run_light(tmp_path, "check", "--data", "corpus")
    assert "11 training, 12 validation pairs; 1 of 24 dropped (1 copy)" in result.stdout
    assert "  en  dog train 0\n  de  Hund\n" in result.stdout
    assert "validation\n  en  dog val 0\n" in result.stdout
    assert '"copy","corpus/train.en",12,' in (tmp_path / "runs/demo/rejects.csv").read_text()
    refused = run_light(tmp_path, "check", "--data", "corpus", "--set", "clean.max_dropped_share=0")
    assert (refused.returncode, "rejects.csv lists them" in refused.stderr) == (2, True)


def test_a_malformed_row_is_counted_and_listed(write_corpus, tmp_path):
    write_corpus(val_en=b"dog\n" * 11 + b"d\xf6g\n")
    result = run_light(tmp_path, "check", "--data=corpus", "--set=data.skip_malformed=true")
    assert "1 of 24 dropped (1 malformed)" in result.stdout
    listed = '"malformed","corpus/val.en",12,"d\ufffdg\tHund val 11"'
    assert listed in (tmp_path / "runs/demo/rejects.csv").read_text()


def test_a_base_model_of_another_shape_is_refused_before_any_work(saved_model, tmp_path):
    result = run_light(
        tmp_path, "run", "--set=model.layers=2", "--set", f"train.init_from={saved_model}"
    )
    assert (result.returncode, "model.encoder_layers = 1, and the config 2" in result.stderr) == (
        2,
        True,
    )


def test_a_base_model_that_cannot_be_converted_is_refused_before_any_work(saved_model, tmp_path):
    base = shutil.copytree(saved_model, tmp_path / "base")
    write_manifest(base, model=read_manifest(base).stored()["model"] | {"d_k": 4})
    changes = f"--set=train.init_from={base}", "--set=export.ctranslate2=int8"
    result = run_light(tmp_path, "run", "--config=finetune", "--data=corpus", *changes)
    assert (result.returncode, "d_k = 4 and d_v = 8" in result.stderr) == (2, True)


def test_a_missing_ctranslate2_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    result = invoke("train", "--set=export.ctranslate2=int8", "--workdir", tmp_path / "run")
    assert (result.exit_code, "keras-transformer-tfx[ctranslate2]" in result.stderr) == (2, True)
    assert not (tmp_path / "run").exists()
