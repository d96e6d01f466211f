"""Each input is checked by itself, by every command that reads it."""

import itertools
import os
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

import keras_transformer as kt
from commands import COMMANDS
from keras_transformer.cli.main import main
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.data.reading.corpus_files import Input
from keras_transformer.data.reading.lines import read_lines

SHARED = Path(__file__).parents[5] / "shared/data"
JOBS = [
    name for name, each in COMMANDS.items() if "--no-cache" in str([p.opts for p in each.params])
]
ROLES = "data.dir", "data.validation", "data.test", "data.corpora.more.path", "gate.sets.more.path"


def shuffled(pairs):
    targets = random.Random(0).sample([target for _, target in pairs], len(pairs))
    return [(source, target) for (source, _), target in zip(pairs, targets, strict=True)]


def slipped(pairs, start=100, end=None):
    sources, targets = map(list, zip(*pairs, strict=True))
    targets.insert(end or len(targets), targets.pop(start))
    return list(zip(sources, targets, strict=True))


SPOILED = {
    "must be in en, and 100% of a sample is not": lambda pairs: [p[::-1] for p in pairs[:100]],
    "out of step at line 10": slipped,
    "do not translate each other": shuffled,
}


@pytest.fixture(scope="module")
def pairs(corpus):
    return list(itertools.islice(corpus.train, 800))


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, pairs, header="en\tde\n"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(header + "".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")

    return write


def invoke(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.mark.parametrize("message", SPOILED)
@pytest.mark.parametrize("role", ROLES)
def test_a_wrong_file_is_refused_whatever_its_header_says(write, pairs, saved_model, role, message):
    write("good.tsv", pairs)
    write("bad.tsv", SPOILED[message](pairs))
    assert sorted(JOBS) == ["check", "release", "run", "sweep", "train"]
    for name in JOBS:
        own = {"sweep": "--grid=table3", "release": f"--model={saved_model}"}.get(name, "")
        result = invoke(f"{name} {own} --set=data.dir=good.tsv --set={role}=bad.tsv")
        assert (result.exit_code, message in result.stderr) == (2, True), result.output
        assert "bad.tsv" in result.stderr
    assert not Path("runs").exists()


def test_python_checks_its_corpus_too(write, pairs):
    write("bad.tsv", [pair[::-1] for pair in pairs])
    with pytest.raises(kt.InputError, match="must be in en"):
        kt.load_corpus("demo", "bad.tsv")


@pytest.mark.parametrize("names", [("src", "tgt"), ("in", "out")])
def test_sides_that_name_no_language_are_not_checked(write, pairs, names):
    write("a.tsv", [pair[::-1] for pair in pairs], "\t".join(names) + "\n")
    changes = f"--set=data.source={names[0]} --set=data.target={names[1]}"
    assert invoke(f"check --data=a.tsv {changes}").exit_code == 0


def test_a_header_that_is_not_understood_is_no_pair(write, pairs):
    Path("a.csv").write_text("tgt.de,src.en\nHund,dog\n")
    assert "'tgt.de,src.en' could be a header" in invoke("check --data=a.csv").stderr
    assert "this could be a header" in invoke("check --set=decode.glossary=a.csv").stderr


def test_noise_may_stay_if_it_is_little_or_is_filtered(write, pairs, corpus):
    def check(pairs, *drop):
        write("a.tsv", pairs)
        return check_input(Input("train", ("a.tsv",), DataSettings(dir=".")), "translation", drop)

    mixed = [pair[::-1] if number % 5 < 2 else pair for number, pair in enumerate(pairs)]
    with pytest.raises(kt.InputError, match='add "language"'):
        check(mixed)
    assert check(mixed, "language") == []
    with pytest.raises(kt.InputError, match='add "misaligned"'):
        check(slipped(pairs, 100, 200))
    assert "out of step" in check(slipped(pairs, 100, 200), "misaligned")[0]
    assert "out of step" in check(slipped(list(corpus.train), 100, 190))[0]


@pytest.mark.parametrize(("kept", "message"), [(0, "gives no pair"), (5, "95 of 100 dropped")])
def test_a_small_corpus_that_loses_its_pairs_is_refused(write, pairs, kept, message):
    write("good.tsv", pairs)
    write("more.tsv", [*pairs[:kept], *((source, source) for source, _ in pairs[kept:100])])
    result = invoke("check --data=good.tsv --set=data.corpora.more.path=more.tsv")
    assert (result.exit_code, "data.corpora.more" in result.stderr) == (2, True)
    assert message in result.stderr


@pytest.mark.parametrize("role", ["data.train", *ROLES[3:]])
def test_nothing_under_a_pattern_is_passed_over_in_silence(write, pairs, role, monkeypatch):
    write("data/train.tsv", pairs)
    write("parts/a.tsv", pairs[:200])
    line = f"check --data=data --set={role}={Path('parts/*').absolute()}"
    Path("parts/b.txt").touch()
    Path("parts/more").mkdir()
    (warning,) = (each for each in invoke(line).stdout.splitlines() if "are not read" in each)
    assert ("b.txt" in warning, "more/" in warning, "a.tsv" in warning) == (True, True, False)

    Path("parts/c.tsv").symlink_to("gone.tsv")
    assert "c.tsv is a link to gone.tsv, which does not exist" in invoke(line).stderr

    def listdir(folder, usual=os.listdir):  # The tests may run as root, who can read any.
        if folder.endswith("parts"):
            raise PermissionError(13, "Permission denied", folder)
        return usual(folder)

    monkeypatch.setattr(os, "listdir", listdir)
    assert "parts cannot be read: Permission denied" in invoke(line).stderr


def test_an_optional_split_that_is_a_dangling_link_is_named(write, pairs):
    write("data/train.tsv", pairs)
    Path("data/val.en").symlink_to("gone.en")
    assert "val.en is a link to gone.en" in invoke("check --data=data").stderr


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
@pytest.mark.parametrize("target", ["de", "fr"])
def test_real_text_passes_in_its_own_direction_and_language_alone(write, target):
    paths = tuple(str(SHARED / f"multi30k/val.{code}.gz") for code in ("en", target))

    def check(paths, target):
        return check_input(
            Input("test", paths, DataSettings(dir=".", target=target)), "translation"
        )

    assert check(paths, target) == []
    for wrong in ((paths[::-1], target), (paths, {"de": "fr", "fr": "de"}[target])):
        with pytest.raises(kt.InputError, match="must be in"):
            check(*wrong)
    write("a.tsv", shuffled(list(zip(*map(read_lines, paths), strict=True))), f"en\t{target}\n")
    with pytest.raises(kt.InputError, match="do not translate each other"):
        check(("a.tsv",), target)
