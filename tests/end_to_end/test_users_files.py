"""Every command works in one folder, in which a user has left files and secrets."""

import os
from pathlib import Path

import pytest

from commands import COMMANDS
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import list_versions
from keras_transformer.storage.workdir import Workdir
from processes import Command

# They write nothing but standard output.
READERS = {"translate", "evaluate", "compare", "serve", "versions"}
# What each artifact must not give away, as the table in docs/reference/saved_model.md has it.
SENTENCE, PASSWORD, TERM, FOLDER = "Qzxsentence", "qzxpassword", "Qzxterm", "qzxfolder"
CORPUS_RECORDS = "training_sources", "corpus_profile", "corpus_statistics"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp(FOLDER)


@pytest.fixture(scope="module")
def life(home, small):
    """Gives each note that was left, and what each command printed."""
    workdir, notes, printed = Workdir(home / "work"), [], []
    (home / "more.tsv").write_text(f"en\tde\nThe {SENTENCE} sleeps.\tDer {SENTENCE} schläft.\n")
    (home / "text.txt").write_text("A dog.\n")
    (home / "grid.toml").write_text("[variations]\ngreedy = { set.decode.beam_size = 1 }")
    job = *small, "--workdir", workdir.root, f"--set=decode.glossary.cow={TERM}"
    job += (f"--set=data.corpora.more.path={home}/more.tsv",)
    run = *job, "--set=gate.max_drop=100", "--set=pipeline.keep_runs=1"
    run += (f'--set=pipeline.beam_options=["--job_name={PASSWORD}"]',)
    own = *run, f"--set=train.init_from={workdir.root}", "--set=release.canary=true"
    model, exported = ("--model", workdir.root), workdir.trained / "ctranslate2"
    for words in (
        ("run", *run, "--set=export.ctranslate2=int8"),
        ("train", *job),
        ("export", *model, "--format=ctranslate2", "--output", exported),
        ("export", *model, "--format=huggingface", "--output", home / "huggingface"),
        ("import", home / "huggingface", "--source=en", "--target=de", "--output", home / "import"),
        ("train", *job, "--no-cache"),
        ("sweep", *job, "--grid", home / "grid.toml"),
        ("run", *own),
        ("promote", *model),
        ("run", *own),
        ("rollback", *model),
        ("prune", *model, "--keep=1"),
        ("report", *model, "--rebuild", "--no-open"),
        ("check", *job),
        ("bulk", *model, "--input", home / "text.txt", "--output", workdir.root / "parts"),
        ("bulk", *model, "--input", home / "text.txt", "--output", workdir.root / "parts"),
        ("follow", "--model", workdir.versions, "--output", home / "copies", "--once"),
        ("release", *small, *model, "--workdir", workdir.root),
        ("compile", "--image=a", "--workdir=/gcs/a", "--output", home / "spec.yaml"),
        ("compile", "--image=b", "--workdir=/gcs/a", "--output", home / "spec.yaml"),
    ):
        printed.append((words[0], Command(*words).succeed()))
        for folder, inner, _ in os.walk(workdir.root):
            # TFX reads every file of a split or a schema. The hidden folders are ours alone.
            inner[:] = [n for n in inner if not n.startswith(("Split-", "schema", "."))]
            notes.append(Path(folder, "notes.txt"))
            assert notes[-1].exists() or notes[-1] not in notes[:-1], (words[0], folder)
            notes[-1].write_text("Mine.")
    return notes, printed


def test_what_a_user_left_in_any_folder_stays(life, home):
    notes, printed = life
    assert {name for name, _ in printed} | READERS == set(COMMANDS)
    # The rollback has withdrawn the canary, which is renamed for that.
    moved = (str(path).replace("canary/1/", "canary/retired-1/") for path in notes)
    assert [path for path in moved if not os.path.exists(path)] == []
    assert (home / "work/trained/ctranslate2/model.bin").exists()
    assert "Version 2 holds assets/notes.txt, which no run wrote" in dict(printed)["prune"]


def test_a_run_that_starts_from_its_own_folder_changes_nothing_the_second_time(life, home):
    assert "already released, as version 2" in dict(life[1])["run"]
    versions = list_versions(Workdir(home / "work").versions)
    assert read_manifest(versions[2]).base_model_id == read_manifest(versions[1]).model_id


@pytest.mark.parametrize(
    ("artifact", "held"),
    [
        ("work/serving/translator/1", {TERM, FOLDER}),
        ("work/serving/translator/3", {TERM, FOLDER}),
        ("work/serving/translator-canary/retired-1", {TERM, FOLDER}),
        ("work/serving/translator/1/assets.extra/ctranslate2", {TERM}),
        ("work/trained/saved_model", {TERM}),
        ("work/trained/ctranslate2", {TERM}),
        ("huggingface", set()),
        ("import", set()),
    ],
)
def test_an_artifact_holds_only_the_secrets_that_it_needs(life, home, artifact, held):
    files = [path for path in (home / artifact).rglob("*") if path.is_file()]
    content = b"".join(path.name.encode() + path.read_bytes() for path in files)
    secrets = [SENTENCE, PASSWORD, TERM, FOLDER, *CORPUS_RECORDS]
    secrets.append(str(Path(__file__).parents[2] / "keras_transformer"))
    assert {each for each in secrets if each.encode() in content} == held
    assert (b"max_steps" in content) == (FOLDER in held)
